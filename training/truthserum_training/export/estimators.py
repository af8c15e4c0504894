"""Which converter writes which estimator. Families with none of ours go through skl2onnx."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from truthserum.errors import ExportError
from truthserum_training.export import boosters, kernels, linear, neighbours, trees
from truthserum_training.export.builder import OPSETS, GraphBuilder, floats
from truthserum_training.export.trees import Features
from truthserum_training.panel.compressor import Compressor
from truthserum_training.panel.families import SVMS, has_probabilities

_TIE_BREAK = 5e-7
"""Neighbours and trees often tie. The first class then wins, however a batch's sums happen to round."""

_TREE_WRITERS: dict[str, Callable[[GraphBuilder, Any, Features], str]] = {
    "DecisionTreeClassifier": trees.write_forest,
    "ExtraTreeClassifier": trees.write_forest,
    "ExtraTreesClassifier": trees.write_forest,
    "RandomForestClassifier": trees.write_forest,
    "HistGradientBoostingClassifier": trees.write_boosting,
    "LGBMClassifier": boosters.write_lightgbm,
    "XGBClassifier": boosters.write_xgboost,
    "XGBRFClassifier": boosters.write_xgboost,
    "CatBoostClassifier": boosters.write_catboost,
}
"""By name, so that no library is imported for them."""

_PROBABILITY_WRITERS: dict[type, Callable[[GraphBuilder, Any, str], str]] = {
    LinearDiscriminantAnalysis: linear.write_logistic,
    LogisticRegression: linear.write_logistic,
    LogisticRegressionCV: linear.write_logistic,
    MLPClassifier: linear.write_perceptrons,
    GaussianNB: linear.write_naive_bayes,
    KNeighborsClassifier: neighbours.write_knn,
}


@dataclass(frozen=True)
class Written:
    """Names of an estimator's results in a graph, over the classes that it saw."""

    choice: str  # (rows, 1): a position in `classes_`
    scores: str  # (rows, classes seen): probabilities, where it has them


def write_estimator(
    graph: GraphBuilder, estimator: Any, features: str, doubles: str | None = None
) -> Written:
    """Write a fitted classifier, or a pipeline that ends in one. `doubles` is as in `Features`."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            features = write_transformer(graph, step, features)
        return write_estimator(graph, estimator[-1], features)
    if isinstance(estimator, SVMS):
        scores, ranking = kernels.write_svm(graph, estimator, features)
    elif scores := _write_probabilities(graph, estimator, Features(features, doubles)):
        ranking = graph.op("Sub", scores, floats(_TIE_BREAK * np.arange(len(estimator.classes_))))
    elif has_probabilities(estimator):
        _, scores = _write_stock(graph, estimator, features)
        ranking = scores
    elif hasattr(estimator, "coef_"):
        scores = ranking = linear.write_linear_scores(graph, estimator, features)
    else:
        raise ExportError("it gives neither probabilities nor linear scores")
    return Written(graph.op("ArgMax", ranking, axis=1), scores)


def _write_probabilities(graph: GraphBuilder, estimator: Any, features: Features) -> str:
    """Empty for a family that has no converter here."""
    if of_trees := _TREE_WRITERS.get(type(estimator).__name__):
        return of_trees(graph, estimator, features)
    writer = _PROBABILITY_WRITERS.get(type(estimator))
    return writer(graph, estimator, features.singles) if writer else ""


def write_transformer(graph: GraphBuilder, step: Any, features: str) -> str:
    if step in (None, "passthrough"):
        return features
    if isinstance(step, Compressor):
        bent = graph.op("Asinh", graph.op("Mul", features, floats(step.gain_)))
        return graph.op("Mul", graph.op("Sub", bent, floats(step.centre_)), floats(step.scale_))
    (transformed,) = _write_stock(graph, step, features)
    return transformed


def _write_stock(graph: GraphBuilder, estimator: Any, features: str) -> list[str]:
    try:
        from skl2onnx import to_onnx
    # Beside a scikit-learn that is too new for it, it fails in its own ways.
    except Exception as error:
        raise ExportError(
            f"{type(estimator).__name__} needs skl2onnx, which cannot be imported ({error})"
        ) from error
    example = np.zeros((1, estimator.n_features_in_), dtype=np.float32)
    options = {id(estimator): {"zipmap": False}} if is_classifier(estimator) else None
    try:
        model = to_onnx(estimator, example, options=options, target_opset=dict(OPSETS))
    except (RuntimeError, NotImplementedError, NameError, TypeError, ValueError, AttributeError) as error:
        raise ExportError(f"skl2onnx cannot convert {type(estimator).__name__}") from error
    return graph.include(model, features)
