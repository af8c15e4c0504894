"""The panels: which voters there are, before any is fitted."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any, Literal, get_args

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from truthserum_training.panel.compressor import Compressor

Panel = Literal["default", "mts", "ucm", "none"]
PANELS: tuple[Panel, ...] = get_args(Panel)

KERNEL_ROWS = 5000
"""An SVM's fit grows with the square of its rows, and its answers and a KNN's grow with them."""

_FOREST_LEAVES = 2048
"""Forests are most of a bundle's size and of its time to answer."""

_CELLS_OF_A_TREE, _ROWS_OF_A_TREE = 400_000, (4000, 20_000)
_FOREST_ROWS = 200_000


@dataclass(frozen=True)
class Member:
    """A voter before it is fitted."""

    name: str
    estimator: Any
    label_noise: float = 0.0  # the chance that a training label is flipped
    most_rows: int | None = None  # beyond this it learns from a sample


@dataclass(frozen=True)
class Size:
    """The table that a panel is made for."""

    rows: int
    features: int
    classes: int

    def neighbours(self, wanted: int) -> int:
        """A fold trains on half of the rows at the least."""
        return max(1, min(wanted, self.rows // 2))


def members(panel: Panel, size: Size, seed: int) -> list[Member]:
    """The unfitted voters of a panel."""
    return _PANELS[panel](size, seed)


def _default(size: Size, seed: int) -> list[Member]:
    """Tuned on tables other than those that the benchmarks report on."""
    trees: dict[str, Any] = {"n_estimators": 100, "max_leaf_nodes": _FOREST_LEAVES, "random_state": seed}
    if size.rows > (most := int(np.clip(_CELLS_OF_A_TREE / size.features, *_ROWS_OF_A_TREE))):
        trees |= {"bootstrap": True, "max_samples": most / min(size.rows, _FOREST_ROWS)}
    extra_trees = ExtraTreesClassifier(max_features=min(ceil(size.features / 2), 64), **trees)
    knn = KNeighborsClassifier(size.neighbours(10), weights="distance")
    return [
        Member("gradient_boosting", _booster(size, seed)),
        Member("random_forest", RandomForestClassifier(**trees), most_rows=_FOREST_ROWS),
        Member("extra_trees", extra_trees, most_rows=_FOREST_ROWS),
        Member("svm", make_pipeline(Compressor(), SVC(C=10)), most_rows=KERNEL_ROWS),
        Member("mlp", make_pipeline(Compressor(), _network(size, seed))),
        Member("logistic_regression", make_pipeline(Compressor(), LogisticRegression(max_iter=200))),
        Member("knn", make_pipeline(Compressor(), knn), most_rows=KERNEL_ROWS),
    ]


def _booster(size: Size, seed: int) -> HistGradientBoostingClassifier:
    """It grows with the table, up to a bound. A round fits a tree for each class: many classes get fewer."""
    growth = float(np.clip(size.rows / 1000, 1, 40))
    stride = 1 if size.classes <= 4 else 2
    return HistGradientBoostingClassifier(
        max_iter=round(min(100 * growth**0.5, 250) / stride),
        learning_rate=0.07 * stride,
        max_leaf_nodes=round(16 * growth**0.25),
        min_samples_leaf=int(np.clip(size.rows / 60, 3, 20)),
        max_bins=int(np.clip(size.rows / 16, 63, 255)),
        max_features=0.3,
        l2_regularization=1.0,
        early_stopping=False,
        random_state=seed,
    )


def _network(size: Size, seed: int) -> MLPClassifier:
    """It makes more passes over a small table, and is held back less by a large one."""
    rows_seen = np.clip(80 * size.rows, 80_000, 500_000)
    return MLPClassifier(
        (128,),
        alpha=0.05 * min(1, 2500 / max(size.rows, 1)),
        learning_rate_init=0.004,
        batch_size=128,
        max_iter=int(np.clip(rows_seen / max(size.rows, 1), 20, 200)),
        random_state=seed,
    )


def _mts(_size: Size, seed: int) -> list[Member]:
    """Section 5.1 of the MTS paper, which gives no hyperparameters."""
    panel = []
    for offset, noise in enumerate((0.06, 0.08, 0.10)):
        state = seed + offset
        # Grown in full, a forest spends most of its nodes, and of the graph's time, on the flipped labels.
        forest = RandomForestClassifier(50, max_leaf_nodes=256, random_state=state)
        families = {
            "perceptron": (Perceptron(random_state=state), None),
            "logistic_regression": (LogisticRegression(), None),
            "random_forest": (forest, None),
            "svm": (SVC(), KERNEL_ROWS),
            "mlp": (MLPClassifier(random_state=state), 4 * KERNEL_ROWS),
        }
        panel += [
            Member(f"{family}_{noise:.2f}", estimator, noise, most_rows)
            for family, (estimator, most_rows) in families.items()
        ]
    return panel


def _ucm(size: Size, seed: int) -> list[Member]:
    """Section 3.2 of the UCM paper, whose text names KNN and the MLP; the other four are our choice."""
    network = MLPClassifier((ceil(size.features / 2),), random_state=seed)
    return [
        Member("knn", KNeighborsClassifier(size.neighbours(5)), most_rows=KERNEL_ROWS),
        Member("mlp", network, most_rows=4 * KERNEL_ROWS),
        Member("decision_tree", DecisionTreeClassifier(random_state=seed)),
        Member("naive_bayes", GaussianNB()),
        Member("logistic_regression", LogisticRegression()),
        Member("svm", SVC(), most_rows=KERNEL_ROWS),
    ]


_PANELS: dict[Panel, Callable[[Size, int], list[Member]]] = {
    "default": _default,
    "mts": _mts,
    "ucm": _ucm,
    "none": lambda _size, _seed: [],
}
