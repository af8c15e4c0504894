"""Support vector machines as matrix products, which run many times faster than the stock operator."""

from typing import Any

import numpy as np

from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.panel.families import duels


def write_svm(graph: GraphBuilder, svm: Any, features: str) -> tuple[str, str]:
    """Each class's narrowest margin over an opponent, and a score whose largest is libsvm's vote."""
    kernel = _write_kernel(graph, svm, features)
    classes = len(svm.classes_)
    if classes == 2:
        scores = graph.affine(kernel, svm.dual_coef_.T * [-1, 1], svm.intercept_ * [-1, 1])
        return scores, scores
    # A class's support vectors have one coefficient for each opponent, so a duel has a half from each side.
    blocks = graph.op_with_results(classes, "Split", kernel, integers(svm.n_support_), axis=1)
    coefficients = np.split(floats(svm.dual_coef_.T), np.cumsum(svm.n_support_)[:-1])
    products = [graph.op("MatMul", *operands) for operands in zip(blocks, coefficients, strict=True)]
    halves = graph.op("Concat", *products, axis=1)
    pair, sign = duels(classes)
    sides = np.argsort(pair.ravel(), kind="stable").reshape(-1, 2)
    first, second = (graph.op("Gather", halves, integers(side[pair]), axis=1) for side in sides.T)
    margins = graph.op("Mul", graph.op("Sum", first, second, floats(svm.intercept_[pair])), sign)
    won = graph.cast(graph.op("Greater", margins, floats(0)), np.float32)
    ranking = graph.op("ReduceSum", won, integers([2]), keepdims=0)
    if svm.break_ties:
        bounded = graph.op("Softsign", graph.op("ReduceSum", margins, integers([2]), keepdims=0))
        ranking = graph.op("Add", ranking, graph.op("Div", bounded, floats(3)))
    return graph.op("ReduceMin", margins, integers([2]), keepdims=0), ranking


def _write_kernel(graph: GraphBuilder, svm: Any, features: str) -> str:
    vectors, gamma = svm.support_vectors_, svm._gamma
    match svm.kernel:
        case "rbf":
            # A squared distance is linear in a row, its squared length and 1.
            terms = graph.op("Concat", features, graph.op("ReduceSumSquare", features, integers([1])), axis=1)
            weights = np.vstack([-2 * vectors.T, np.ones(len(vectors)), np.square(vectors).sum(axis=1)])
            return graph.op(
                "Exp", graph.op("MatMul", graph.with_ones(terms, np.float32), floats(-gamma * weights))
            )
        case "linear":
            return graph.op("MatMul", features, floats(vectors.T))
        case "poly":
            return graph.op("Pow", graph.affine(features, gamma * vectors.T, [svm.coef0]), floats(svm.degree))
        case "sigmoid":
            return graph.op("Tanh", graph.affine(features, gamma * vectors.T, [svm.coef0]))
    raise ExportError("its kernel is none of rbf, linear, poly and sigmoid")
