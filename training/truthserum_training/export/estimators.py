"""Which converter writes which estimator. Families with none of ours go through skl2onnx."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from truthserum.errors import ExportError
from truthserum_training.export import boosters, kernels, linear, neighbours, trees
from truthserum_training.export.builder import OPSETS, GraphBuilder, floats
from truthserum_training.export.calibration import write_calibrated
from truthserum_training.export.trees import Features
from truthserum_training.panel.compressor import Compressor
from truthserum_training.panel.families import SVMS, has_probabilities, split_steps

_TIE_BREAK = 5e-7
"""Neighbours and trees often tie. The first class then wins, however a batch's sums happen to round."""

_FORESTS = (DecisionTreeClassifier, ExtraTreeClassifier, ExtraTreesClassifier, RandomForestClassifier)

_BOOSTER_WRITERS: dict[str, Callable[[GraphBuilder, Any, Features], str]] = {
    "HistGradientBoostingClassifier": trees.write_boosting,
    "LGBMClassifier": boosters.write_lightgbm,
    "XGBClassifier": boosters.write_xgboost,
    "XGBRFClassifier": boosters.write_xgboost,
    "CatBoostClassifier": boosters.write_catboost,
}
"""They write logits. By name, so that no library is imported for them."""

_LOGIT_WRITERS: dict[type, Callable[[GraphBuilder, Any, str], str]] = {
    LinearDiscriminantAnalysis: linear.write_logistic,
    LogisticRegression: linear.write_logistic,
    LogisticRegressionCV: linear.write_logistic,
    MLPClassifier: linear.write_perceptrons,
}

_PROBABILITY_WRITERS: dict[type, Callable[[GraphBuilder, Any, str], str]] = {
    GaussianNB: linear.write_naive_bayes,
    KNeighborsClassifier: neighbours.write_knn,
}

StepWriter = Callable[[list[Any], Any], Features]
"""Writes some transformers, for the classifier that follows them."""


@dataclass(frozen=True)
class Written:
    """Names of an estimator's results in a graph, over the classes that it saw."""

    choice: str  # (rows, 1): a position in `classes_`
    scores: str  # (rows, classes seen): probabilities, where it has them


def write_estimator(graph: GraphBuilder, estimator: Any, features: str) -> Written:
    """Write a fitted classifier, or a pipeline that ends in one, that takes the panel's features."""

    def write_steps(steps: list[Any], _classifier: Any) -> Features:
        return Features(reduce(lambda value, step: write_transformer(graph, step, value), steps, features))

    return write_with_steps(graph, estimator, write_steps)


def write_with_steps(graph: GraphBuilder, estimator: Any, write_steps: StepWriter) -> Written:
    steps, last = split_steps(estimator)
    if not isinstance(last, CalibratedClassifierCV):
        return _write_classifier(graph, last, write_steps(steps, last))
    parts = []
    for pair in last.calibrated_classifiers_:
        more, inner = split_steps(pair.estimator)
        responses = _write_responses(graph, inner, write_steps(steps + more, inner))
        parts.append(write_calibrated(graph, pair, responses))
    return _by_probability(graph, last, graph.op("Mean", *parts))


def _write_classifier(graph: GraphBuilder, classifier: Any, features: Features) -> Written:
    if isinstance(classifier, SVMS):
        scores, ranking = kernels.write_svm(graph, classifier, features.singles)
    elif scores := _write_probabilities(graph, classifier, features):
        return _by_probability(graph, classifier, scores)
    elif has_probabilities(classifier):
        scores = ranking = _write_stock(graph, classifier, features.singles)[1]
    elif hasattr(classifier, "coef_"):
        scores = ranking = linear.write_linear_scores(graph, classifier, features.singles)
    else:
        raise ExportError("it gives neither probabilities nor linear scores")
    return Written(graph.op("ArgMax", ranking, axis=1), scores)


def _by_probability(graph: GraphBuilder, classifier: Any, probabilities: str) -> Written:
    ranking = graph.op("Sub", probabilities, floats(_TIE_BREAK * np.arange(len(classifier.classes_))))
    return Written(graph.op("ArgMax", ranking, axis=1), probabilities)


def _write_probabilities(graph: GraphBuilder, classifier: Any, features: Features) -> str:
    """Empty for a family that has no converter here."""
    if type(classifier) in _FORESTS:
        return trees.write_forest(graph, classifier, features)
    if logits := _write_logits(graph, classifier, features):
        return graph.op("Softmax", logits)
    writer = _PROBABILITY_WRITERS.get(type(classifier))
    return writer(graph, classifier, features.singles) if writer else ""


def _write_logits(graph: GraphBuilder, classifier: Any, features: Features) -> str:
    """Empty for a family that has none."""
    if of_trees := _BOOSTER_WRITERS.get(type(classifier).__name__):
        return of_trees(graph, classifier, features)
    writer = _LOGIT_WRITERS.get(type(classifier))
    return writer(graph, classifier, features.singles) if writer else ""


def _write_responses(graph: GraphBuilder, classifier: Any, features: Features) -> str:
    """What scikit-learn calibrates: the decision function if there is one, or else the probabilities."""
    if not hasattr(classifier, "decision_function"):
        return _write_classifier(graph, classifier, features).scores
    if isinstance(classifier, SVMS):
        return kernels.write_svm(graph, copy(classifier).set_params(break_ties=True), features.singles)[1]
    if hasattr(classifier, "coef_"):
        return linear.write_linear_scores(graph, classifier, features.singles)
    logits = _write_logits(graph, classifier, features)
    return logits or _write_stock(graph, classifier, features.singles, raw_scores=True)[1]


def write_transformer(graph: GraphBuilder, step: Any, features: str) -> str:
    if isinstance(step, Compressor):
        bent = graph.op("Asinh", graph.op("Mul", features, floats(step.gain_)))
        return graph.op("Mul", graph.op("Sub", bent, floats(step.centre_)), floats(step.scale_))
    (transformed,) = _write_stock(graph, step, features)
    return transformed


def _write_stock(graph: GraphBuilder, estimator: Any, features: str, **settings: bool) -> list[str]:
    try:
        from skl2onnx import to_onnx
    # Beside a scikit-learn that is too new for it, it fails in its own ways.
    except Exception as error:
        raise ExportError(
            f"{type(estimator).__name__} needs skl2onnx, which cannot be imported ({error})"
        ) from error
    example = np.zeros((1, estimator.n_features_in_), dtype=np.float32)
    options = {id(estimator): {"zipmap": False, **settings}} if is_classifier(estimator) else None
    try:
        model = to_onnx(estimator, example, options=options, target_opset=dict(OPSETS))
    except (RuntimeError, NotImplementedError, NameError, TypeError, ValueError, AttributeError) as error:
        raise ExportError(f"skl2onnx cannot convert {type(estimator).__name__}") from error
    return graph.include(model, features)
