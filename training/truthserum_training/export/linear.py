"""Voters that are matrix products: linear models, multilayer perceptrons and naive Bayes."""

from typing import Any

import numpy as np

from truthserum.arrays import Floats
from truthserum_training.export.builder import GraphBuilder, integers

_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}


def write_logits(graph: GraphBuilder, value: str, weights: Floats, offsets: Floats) -> str:
    """(rows, classes), from `value @ weights + offsets`. A lone logit is the second class's."""
    if weights.shape[1] == 1:
        weights, offsets = weights * [0, 1], offsets * [0, 1]
    return graph.affine(value, weights, offsets)


def write_linear_scores(graph: GraphBuilder, model: Any, features: str) -> str:
    """A score for each class; for two, the decision function and its negative."""
    weights, offsets = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)
    if len(model.classes_) == 2:
        weights, offsets = weights * [-1, 1], offsets * [-1, 1]
    return graph.affine(features, weights, offsets)


def write_logistic(graph: GraphBuilder, model: Any, features: str) -> str:
    return write_logits(graph, features, model.coef_.T, model.intercept_)


def write_perceptrons(graph: GraphBuilder, network: Any, features: str) -> str:
    *hidden, last = zip(network.coefs_, network.intercepts_, strict=True)
    for weights, offsets in hidden:
        features = graph.op(_ACTIVATIONS[network.activation], graph.affine(features, weights, offsets))
    return write_logits(graph, features, *last)


def write_naive_bayes(graph: GraphBuilder, model: Any, features: str) -> str:
    """In float64: a feature that is constant in a class has a variance near 1e-9."""
    rows = graph.op("Unsqueeze", graph.cast(features, np.float64), integers([1]))
    spread = np.sqrt(2 * model.var_.astype(np.float64))
    deviations = graph.op("Div", graph.op("Sub", rows, model.theta_.astype(np.float64)), spread)
    energy = graph.op("ReduceSumSquare", deviations, integers([2]), keepdims=0)
    constants = np.log(model.class_prior_) - np.log(spread).sum(axis=1)
    return graph.cast(graph.op("Softmax", graph.op("Sub", constants, energy)), np.float32)
