"""Nearest neighbours as a matrix product: `truthserum.inference.neighbours.nearest`, in operators."""

from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum.errors import ExportError
from truthserum.inference.neighbours import ranking_offsets
from truthserum_training.export.builder import GraphBuilder, floats, integers

_TOUCHING = 1e-20
"""Stands in for a distance of zero, whose neighbour then takes all the weight."""


def write_nearest(graph: GraphBuilder, rows: str, reference: Floats, count: int) -> tuple[str, str]:
    """Distances to the nearest reference rows and their positions, both (rows, count)."""
    stored = graph.constant(floats(reference))
    # Ranked in float64, where the tie-break outweighs rounding. The runtime makes `weights` as it loads.
    doubled = graph.op("Mul", graph.cast(stored, np.float64), np.array(-2.0))
    weights = graph.op("Concat", doubled, ranking_offsets(floats(reference))[:, None], axis=1)
    # In float64 the runtime copies the second operand on each run, so that is the small one.
    extended = graph.with_ones(graph.cast(rows, np.float64), np.float64)
    ranks = graph.op("Transpose", graph.op("Gemm", weights, extended, transB=1))
    _, positions = graph.op_with_results(2, "TopK", ranks, integers([count]), largest=0)
    gaps = graph.op("Sub", graph.op("Gather", stored, positions), graph.op("Unsqueeze", rows, integers([1])))
    return graph.op("ReduceL2", gaps, integers([2]), keepdims=0), positions


def write_knn(graph: GraphBuilder, knn: Any, features: str) -> str:
    """Class probabilities. The stock converter ignores `weights="distance"`."""
    if knn.effective_metric_ != "euclidean" or callable(knn.weights):
        raise ExportError("only the Euclidean metric, with uniform or distance weights, is supported")
    distances, positions = write_nearest(graph, features, knn._fit_X, knn.n_neighbors)
    held = graph.op(
        "Gather", floats(np.eye(len(knn.classes_))), graph.op("Gather", integers(knn._y), positions)
    )
    if knn.weights == "distance":
        apart = graph.op("Max", distances, floats(_TOUCHING))
        held = graph.op("Div", held, graph.op("Unsqueeze", apart, integers([2])))
    totals = graph.op("ReduceSum", held, integers([1]), keepdims=0)
    return graph.op("Div", totals, graph.op("ReduceSum", totals, integers([1])))
