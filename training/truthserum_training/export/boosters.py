"""LightGBM, XGBoost and CatBoost, from the trees that each describes. None of them is imported here."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.linear import write_softmax
from truthserum_training.export.trees import Features, Tree, just_below, write_sum

_NATIVE_CATEGORIES = "its native categories are not supported: one-hot encode them, or bring its scores"

_LevelSplit = tuple[int, frozenset[int]]
"""A feature that holds a category's codes, and the codes that go left."""


def write_lightgbm(graph: GraphBuilder, model: Any, features: Features) -> str:
    described = model.booster_.dump_model()
    targets, width = described["num_tree_per_iteration"], described["max_feature_idx"] + 1
    by_level: dict[_LevelSplit, int] = {}
    trees = [
        replace(_lightgbm_tree(tree["tree_structure"], by_level, width), first_target=number % targets)
        for number, tree in enumerate(described["tree_info"])
    ]
    if by_level:
        features = _with_level_splits(graph, features, list(by_level))
    sums = write_sum(graph, trees, features, width=width + len(by_level), targets=targets, in_doubles=True)
    scale = targets / len(trees) if described["average_output"] else 1
    return write_softmax(graph, sums, scale * np.eye(targets), np.zeros(targets))


def _lightgbm_tree(root: dict[str, Any], by_level: dict[_LevelSplit, int], width: int) -> Tree:
    """A split on a set of levels becomes one on a further feature, which is added to `by_level`."""
    nodes, described = [root], []
    for node in nodes:
        if "split_index" not in node:
            described.append((0, 0.0, 0, False))
            continue
        feature, threshold = node["split_feature"], node["threshold"]
        if node["decision_type"] == "==":
            split = feature, frozenset(map(int, str(threshold).split("||")))
            feature, threshold = by_level.setdefault(split, width + len(by_level)), 0.5
        # A feature that had no missing value in training takes one for zero.
        missing_left = threshold >= 0 if node["missing_type"] == "None" else node["default_left"]
        described.append((feature, threshold, len(nodes), missing_left))
        nodes += [node["left_child"], node["right_child"]]
    feature, threshold, left, missing_left = map(np.array, zip(*described, strict=True))
    return Tree(
        leaf=left == 0,
        feature=feature,
        threshold=threshold,
        left=left,
        right=np.where(left > 0, left + 1, 0),
        rows=np.array([node.get("internal_count", node.get("leaf_count", 0)) for node in nodes]),
        values=np.array([[node.get("leaf_value", 0.0)] for node in nodes], dtype=np.float64),
        missing_left=missing_left,
    )


def _with_level_splits(graph: GraphBuilder, features: Features, splits: Sequence[_LevelSplit]) -> Features:
    """A further feature for each split: 0 where the row's level goes left, and else 1."""
    parts, order = [], []
    for feature in sorted({feature for feature, _ in splits}):
        own = [at for at, split in enumerate(splits) if split[0] == feature]
        codes = sorted(frozenset().union(*(splits[at][1] for at in own)))
        table = floats([[code not in splits[at][1] for at in own] for code in [*codes, None]])
        column = graph.op("Gather", features.singles, integers(feature), axis=1)
        parts.append(graph.op("Gather", table, graph.places(column, list(map(float, codes)))))
        order += own
    more = graph.op("Gather", graph.op("Concat", *parts, axis=1), integers(np.argsort(order)), axis=1)
    doubles = features.doubles and graph.op("Concat", features.doubles, graph.cast(more, np.float64), axis=1)
    return Features(graph.op("Concat", features.singles, more, axis=1), doubles)


def write_xgboost(graph: GraphBuilder, model: Any, features: Features) -> str:
    booster, width = model.get_booster(), model.n_features_in_
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    described = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if described["name"] != "gbtree":
        raise ExportError(f"its booster is {described['name']}, and only gbtree is supported")
    trees = list(map(_xgboost_tree, described["model"]["trees"], described["model"]["tree_info"]))
    # How the starting margin is stored differs between versions, so it is read off one row.
    row = np.zeros((1, width))
    offsets = model.predict(row, output_margin=True, validate_features=False).astype(np.float64).ravel()
    for tree, leaf in zip(trees, model.apply(row).astype(int).ravel(), strict=False):
        offsets[tree.first_target] -= tree.values[leaf, 0]
    sums = write_sum(graph, trees, features, width=width, targets=len(offsets))
    return write_softmax(graph, sums, np.eye(len(offsets)), offsets)


def _xgboost_tree(tree: dict[str, Any], target: int) -> Tree:
    if any(tree["split_type"]):
        raise ExportError(_NATIVE_CATEGORIES)
    left, conditions = np.array(tree["left_children"]), floats(tree["split_conditions"])
    return Tree(
        leaf=left < 0,
        feature=np.array(tree["split_indices"]),
        threshold=just_below(conditions),  # it goes left only below its threshold
        left=left,
        right=np.array(tree["right_children"]),
        rows=np.array(tree["sum_hessian"]),
        values=conditions[:, None],
        missing_left=np.array(tree["default_left"], dtype=bool),
        first_target=target,
    )


def write_catboost(graph: GraphBuilder, model: Any, features: Features) -> str:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise ExportError(_NATIVE_CATEGORIES)
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        described = json.loads(path.read_bytes())
    if "oblivious_trees" not in described:
        raise ExportError("only its default grow_policy, SymmetricTree, is supported")
    scale, offsets = described["scale_and_bias"]
    columns, targets = described["features_info"]["float_features"], len(offsets)
    trees = list(_catboost_trees(described["oblivious_trees"], columns))
    sums = write_sum(graph, trees, features, width=len(model.feature_names_), targets=targets)
    return write_softmax(graph, sums, scale * np.eye(targets), np.array(offsets))


def _catboost_trees(trees: Sequence[dict[str, Any]], columns: Sequence[dict[str, Any]]) -> Iterator[Tree]:
    """Every node of a level has the same split, and the first split is the lowest bit of a leaf's number."""
    missing_left = np.array([column["nan_value_treatment"] != "AsTrue" for column in columns])
    for tree in trees:
        splits = (tree["splits"] or [])[::-1]
        leaves, repeats = 2 ** len(splits), 2 ** np.arange(len(splits) + 1)
        node = np.arange(2 * leaves - 1)
        leaf = node >= leaves - 1
        feature = np.repeat([*(split["float_feature_index"] for split in splits), 0], repeats)
        yield Tree(
            leaf=leaf,
            feature=feature,
            threshold=floats(np.repeat([*(split["border"] for split in splits), 0], repeats)),
            left=np.where(leaf, 0, 2 * node + 1),
            right=np.where(leaf, 0, 2 * node + 2),
            rows=np.zeros_like(node),
            values=np.pad(np.reshape(tree["leaf_values"], (leaves, -1)), ((leaves - 1, 0), (0, 0))).astype(
                float
            ),
            missing_left=missing_left[feature],
        )
