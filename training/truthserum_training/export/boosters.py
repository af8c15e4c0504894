"""The logits of LightGBM, XGBoost and CatBoost, from the trees that each describes. None is imported here."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from truthserum.arrays import Flags
from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder, floats, integers
from truthserum_training.export.linear import write_logits
from truthserum_training.export.trees import Features, Tree, just_below, write_sum

_LIGHTGBM_ZERO = 1e-35
_MISSING_CODE = -1

_LevelSplit = tuple[int, frozenset[int]]
"""A feature that holds a category's codes, and the codes that go left. `_MISSING_CODE` may be among them."""


def write_lightgbm(graph: GraphBuilder, model: Any, features: Features) -> str:
    described = model.booster_.dump_model()
    objective, *settings = described.get("objective", "custom").split(" ")
    if objective not in ("binary", "multiclass", "cross_entropy"):
        raise ExportError("its objective is none of binary, multiclass and cross_entropy")
    targets, width = described["num_tree_per_iteration"], described["max_feature_idx"] + 1
    by_level: dict[_LevelSplit, int] = {}
    zero_is_missing = np.zeros(width, dtype=bool)
    trees = [
        replace(_lightgbm_tree(tree["tree_structure"], by_level, zero_is_missing), first_target=at % targets)
        for at, tree in enumerate(described["tree_info"])
    ]
    if zero_is_missing.any():
        is_zero = graph.op("LessOrEqual", graph.op("Abs", features.singles), floats(_LIGHTGBM_ZERO))
        features = features.missing_where(graph, graph.op("And", is_zero, zero_is_missing))
    features = _with_level_splits(graph, features, list(by_level))
    sums = write_sum(graph, trees, features, width=width + len(by_level), targets=targets, in_doubles=True)
    scale = targets / len(trees) if described["average_output"] else 1
    scale *= float(dict(setting.split(":") for setting in settings).get("sigmoid", 1))
    return write_logits(graph, sums, scale * np.eye(targets), np.zeros(targets))


def _lightgbm_tree(root: dict[str, Any], by_level: dict[_LevelSplit, int], zero_is_missing: Flags) -> Tree:
    """Adds its splits on sets of levels to `by_level`, and marks its features in `zero_is_missing`."""
    nodes, described = [root], []
    for node in nodes:
        if node.get("leaf_features"):
            raise ExportError("its linear_tree is not supported")
        if "split_index" not in node:
            described.append((0, 0.0, 0, False))
            continue
        feature, threshold = node["split_feature"], node["threshold"]
        if node["decision_type"] == "==":
            split = feature, frozenset(map(int, str(threshold).split("||")))
            feature, threshold = by_level.setdefault(split, len(zero_is_missing) + len(by_level)), 0.5
        elif node["missing_type"] == "Zero":
            zero_is_missing[feature] = True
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
    if not splits:
        return features
    parts, order = [], []
    for feature in sorted({feature for feature, _ in splits}):
        own = [at for at, split in enumerate(splits) if split[0] == feature]
        codes = sorted(frozenset().union(*(splits[at][1] for at in own)))
        table = floats([[code not in splits[at][1] for at in own] for code in [*codes, None]])
        column = graph.op("Gather", features.singles, integers(feature), axis=1)
        column = graph.op("Where", graph.op("IsNaN", column), floats(_MISSING_CODE), column)
        # Both libraries drop a code's fraction.
        parts.append(graph.op("Gather", table, graph.places(graph.cast(column, np.int64), codes)))
        order += own
    more = graph.op("Gather", graph.op("Concat", *parts, axis=1), integers(np.argsort(order)), axis=1)
    doubles = features.doubles and graph.op("Concat", features.doubles, graph.cast(more, np.float64), axis=1)
    return replace(features, singles=graph.op("Concat", features.singles, more, axis=1), doubles=doubles)


def write_xgboost(graph: GraphBuilder, model: Any, features: Features) -> str:
    booster, width = model.get_booster(), model.n_features_in_
    if (best := booster.attr("best_iteration")) is not None:
        booster = booster[: int(best) + 1]
    described = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    if described["name"] != "gbtree":
        raise ExportError(f"its booster is {described['name']}, and only gbtree is supported")
    by_level: dict[_LevelSplit, int] = {}
    trees = [
        replace(_xgboost_tree(tree, by_level, width), first_target=target)
        for tree, target in zip(described["model"]["trees"], described["model"]["tree_info"], strict=True)
    ]
    # How base_score is stored differs between versions, so it is read off a row in which all is missing.
    margins = booster.inplace_predict(
        np.full((1, width), np.nan), predict_type="margin", validate_features=False
    )
    offsets = np.array(margins, dtype=np.float64).ravel()
    for tree in trees:
        node = 0
        while not tree.leaf[node]:
            node = (tree.left if tree.missing_left[node] else tree.right)[node]
        offsets[tree.first_target] -= tree.values[node, 0]
    if model.missing is not None and not np.isnan(model.missing):
        features = features.missing_where(graph, graph.op("Equal", features.singles, floats(model.missing)))
    features = _with_level_splits(graph, features, list(by_level))
    sums = write_sum(graph, trees, features, width=width + len(by_level), targets=len(offsets))
    return write_logits(graph, sums, np.eye(len(offsets)), offsets)


def _xgboost_tree(tree: dict[str, Any], by_level: dict[_LevelSplit, int], width: int) -> Tree:
    """Adds its splits on sets of levels to `by_level`."""
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise ExportError("only its default multi_strategy, one_output_per_tree, is supported")
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    feature, conditions = np.array(tree["split_indices"]), floats(tree["split_conditions"])
    threshold = just_below(conditions)  # it goes left only below its threshold
    missing_left = np.array(tree["default_left"], dtype=bool)
    sets = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    for node, start, size in sets:
        # XGBoost lists the levels that go right.
        left[node], right[node], missing_left[node] = right[node], left[node], not missing_left[node]
        codes = tree["categories"][start : start + size] + ([_MISSING_CODE] if missing_left[node] else [])
        split = int(feature[node]), frozenset(codes)
        feature[node], threshold[node] = by_level.setdefault(split, width + len(by_level)), 0.5
    return Tree(
        leaf=left < 0,
        feature=feature,
        threshold=threshold,
        left=left,
        right=right,
        rows=np.array(tree["sum_hessian"]),
        values=conditions[:, None],
        missing_left=missing_left,
    )


def write_catboost(graph: GraphBuilder, model: Any, features: Features) -> str:
    if model.get_cat_feature_indices() or model.get_text_feature_indices():
        raise ExportError("its native categories are not supported: one-hot encode them, or bring its scores")
    with TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json")
        described = json.loads(path.read_bytes())
    if "oblivious_trees" not in described:
        raise ExportError("only its default grow_policy, SymmetricTree, is supported")
    scale, offsets = described["scale_and_bias"]
    columns, targets = described["features_info"]["float_features"], len(offsets)
    trees = list(_catboost_trees(described["oblivious_trees"], columns))
    sums = write_sum(graph, trees, features, width=len(model.feature_names_), targets=targets)
    return write_logits(graph, sums, scale * np.eye(targets), np.array(offsets))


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
