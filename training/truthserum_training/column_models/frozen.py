"""The network of a column whose pretrained encoder stays as it is: only a linear head is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from scipy.special import softmax

from truthserum.arrays import Floats, Integers
from truthserum.inference.graphs import Graph
from truthserum_training.column_models.linear import fit_head, principal_axes
from truthserum_training.column_models.network import ColumnNetwork, Embedded
from truthserum_training.export.builder import GraphBuilder, floats
from truthserum_training.panel.folds import Split

_SAMPLED_ROWS = 4000
_INVERSE_PENALTY = 10.0


@dataclass(frozen=True)
class FrozenEncoder:
    graph: bytes  # turns one `cell` into its embedding, `encoded`
    files: dict[str, bytes] = field(default_factory=dict)


def fit_frozen_column(
    encoder: FrozenEncoder,
    cells: Sequence[NDArray[Any]],
    labels: Integers,
    *,
    classes: int,
    folds: Sequence[Split],
    on_cell: Callable[[int, int], None],
) -> ColumnNetwork:
    """`cells` are those of the labelled rows, and then the others. Each part is in random order."""
    graph = Graph(encoder.graph)
    found: list[Floats] = []
    for cell in cells:
        on_cell(len(found), len(cells))
        found.append(graph.run(["encoded"], {"cell": cell})[0])
    embeddings = np.array(found)
    centre = embeddings.mean(axis=0)
    length = max(float(embeddings.var(axis=0).sum()), 1e-6) ** 0.5
    labelled = (embeddings[: len(labels)] - centre) / length

    held_out = np.full((len(labels), classes), 1 / classes)
    for training, test in folds:
        weights, offsets = fit_head(labelled[training], labels[training], classes, _INVERSE_PENALTY)
        held_out[test] = softmax(labelled[test] @ weights + offsets, axis=1)
    weights, offsets = fit_head(labelled, labels, classes, _INVERSE_PENALTY)
    maps = centre, principal_axes(embeddings[:_SAMPLED_ROWS] - centre), weights / length, offsets

    head, whole = GraphBuilder(), GraphBuilder()
    _write_head(head, head.input("cell", np.float32, [len(centre)]), *maps)
    taken = whole.input("cell", cells[0].dtype, [None] if cells[0].ndim == 1 else cells[0].shape)
    _write_head(whole, whole.include(onnx.load_from_string(encoder.graph), taken)[0], *maps)
    embedded = Embedded(found, head.serialise())
    return ColumnNetwork(whole.serialise(), held_out, files=encoder.files, embedded=embedded)


def _write_head(
    graph: GraphBuilder, embedding: str, centre: Floats, axes: Floats, weights: Floats, offsets: Floats
) -> None:
    centred = graph.op("Sub", embedding, floats(centre))
    graph.output("features", graph.op("MatMul", centred, floats(axes)), np.float32, [axes.shape[1]])
    logits = graph.op("Add", graph.op("MatMul", centred, floats(weights)), floats(offsets))
    graph.output("probabilities", graph.op("Softmax", logits, axis=0), np.float32, [len(offsets)])
