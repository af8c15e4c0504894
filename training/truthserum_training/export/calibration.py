"""The calibrators of a CalibratedClassifierCV. skl2onnx converts none around a frozen or a boosted model."""

from typing import Any

import numpy as np

from truthserum_training.export.builder import GraphBuilder, floats, integers

_FLOOR = 1e-12
"""What scikit-learn adds to a probability before it takes the logarithm."""


def write_calibrated(graph: GraphBuilder, pair: Any, responses: str) -> str:
    """Class probabilities of one of the `calibrated_classifiers_`.

    `responses` is (rows, classes): its estimator's decision function if it has one, or else probabilities.
    Of two classes, only the second's decision counts.
    """
    binary = len(pair.classes) == 2
    if pair.method == "temperature":
        if not hasattr(pair.estimator, "decision_function"):
            responses = graph.op("Log", graph.op("Add", responses, floats(_FLOOR)))
        elif binary:
            responses = graph.affine(responses, [[0, 0], [-1, 1]], [0, 0])
        return graph.op("Softmax", graph.op("Mul", responses, floats(pair.calibrators[0].beta_)))
    write = _write_isotonic if pair.method == "isotonic" else _write_sigmoid
    parts = [
        write(graph, calibrator, graph.op("Gather", responses, integers([column]), axis=1))
        for column, calibrator in enumerate(pair.calibrators, start=binary)
    ]
    chances = graph.op("Concat", *parts, axis=1)
    if binary:
        return graph.affine(chances, [[-1, 1]], [1, 0])
    # Where every class gets nothing, they share evenly.
    chances = graph.op("Add", chances, floats(1e-30))
    return graph.op("Div", chances, graph.op("ReduceSum", chances, integers([1])))


def _write_sigmoid(graph: GraphBuilder, calibrator: Any, response: str) -> str:
    """Not the Sigmoid operator, which rounds small chances to zero before they are scaled to add up to 1."""
    odds_against = graph.op("Exp", graph.affine(response, [[calibrator.a_]], [calibrator.b_]))
    return graph.op("Reciprocal", graph.op("Add", odds_against, floats(1)))


def _write_isotonic(graph: GraphBuilder, calibrator: Any, response: str) -> str:
    """A line through the thresholds that is level beyond them: a sum of ramps."""
    knots, heights = calibrator.X_thresholds_, calibrator.y_thresholds_
    widths, rises = np.append(np.diff(knots), 1), np.append(np.diff(heights), 0)
    climbed = graph.op("Div", graph.op("Sub", response, floats(knots)), floats(widths))
    return graph.affine(graph.op("Clip", climbed, floats(0), floats(1)), rises[:, None], heights[:1])
