"""Trees, forests and gradient boosting, as one TreeEnsembleRegressor each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx.numpy_helper import from_array

from truthserum.arrays import Flags, Floats, Integers
from truthserum.errors import ExportError
from truthserum_training.export.builder import GraphBuilder, floats
from truthserum_training.export.linear import write_logits

_LARGEST = 3e38


@dataclass(frozen=True)
class Tree:
    """Arrays with one entry for each node."""

    leaf: Flags
    feature: Integers
    threshold: Floats
    left: Integers
    right: Integers
    rows: Integers  # how many training rows reached the node
    values: Floats  # (nodes, targets)
    missing_left: Flags  # whether a missing value goes left
    first_target: int = 0


@dataclass(frozen=True)
class Features:
    """Names of a voter's features."""

    singles: str  # float32
    doubles: str | None = None  # the user's own, before they were rounded to `singles`
    may_be_missing: bool = False  # the panel's never are, and trees run faster for it

    def missing_where(self, graph: GraphBuilder, marked: str) -> "Features":
        """`marked` is (rows, features), of booleans."""
        doubles = self.doubles and graph.op("Where", marked, np.array(np.nan), self.doubles)
        return Features(graph.op("Where", marked, floats(np.nan), self.singles), doubles, may_be_missing=True)


def write_forest(graph: GraphBuilder, forest: Any, features: Features) -> str:
    """Class probabilities of a forest, or of a single tree."""
    fitted = [estimator.tree_ for estimator in getattr(forest, "estimators_", [forest])]
    binary = len(forest.classes_) == 2
    trees = [
        Tree(
            leaf=tree.children_left < 0,
            feature=tree.feature,
            threshold=tree.threshold,
            left=tree.children_left,
            right=tree.children_right,
            rows=tree.n_node_samples,
            values=tree.value[:, 0, 1:] if binary else tree.value[:, 0],
            missing_left=tree.missing_go_to_left.astype(bool),
        )
        for tree in fitted
    ]
    # Whole votes add up exactly, so dividing last keeps a tie a tie.
    sums = write_sum(graph, trees, features, width=forest.n_features_in_, targets=trees[0].values.shape[1])
    if binary:
        sums = graph.affine(sums, [[-1, 1]], [len(trees), 0])
    return graph.op("Div", sums, floats(len(trees)))


def write_boosting(graph: GraphBuilder, booster: Any, features: Features) -> str:
    """The logits of a HistGradientBoostingClassifier."""
    if booster.is_categorical_ is not None:
        raise ExportError("its native categories are not supported")
    trees = [
        Tree(
            leaf=nodes["is_leaf"].astype(bool),
            feature=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            left=nodes["left"],
            right=nodes["right"],
            rows=nodes["count"],
            values=nodes["value"][:, None],
            missing_left=nodes["missing_go_to_left"].astype(bool),
            first_target=target,
        )
        for predictors in booster._predictors
        for target, nodes in enumerate(predictor.nodes for predictor in predictors)
    ]
    targets = booster.n_trees_per_iteration_
    sums = write_sum(graph, trees, features, width=booster.n_features_in_, targets=targets, in_doubles=True)
    return write_logits(graph, sums, np.eye(targets), booster._baseline_prediction)


def _leaning_right(tree: Tree, width: int, *, doubles: bool) -> Tree:
    """The same tree over the features and then their negatives, with each busier child on the right.

    onnxruntime keeps that child next to its parent in memory, so most steps need no jump.
    """
    turned = tree.rows[tree.left] > tree.rows[tree.right]
    threshold = tree.threshold if doubles else _round_down(tree.threshold)
    return replace(
        tree,
        feature=tree.feature + turned * width,
        threshold=np.where(turned, just_below(-threshold), threshold),
        left=np.where(turned, tree.right, tree.left),
        right=np.where(turned, tree.left, tree.right),
        missing_left=tree.missing_left != turned,
    )


def write_sum(
    graph: GraphBuilder,
    trees: Sequence[Tree],
    features: Features,
    *,
    width: int,
    targets: int,
    in_doubles: bool = False,
) -> str:
    """(rows, targets). A row goes left if at most the threshold, compared `in_doubles` or in float32."""
    values_of_rows = (in_doubles and features.doubles) or features.singles
    doubles = values_of_rows != features.singles
    trees = [_leaning_right(tree, width, doubles=doubles) for tree in trees]
    sizes = [len(tree.leaf) for tree in trees]
    tree_ids = np.repeat(np.arange(len(trees)), sizes)
    node_ids = np.concatenate([np.arange(size) for size in sizes])
    leaf = np.concatenate([tree.leaf for tree in trees])

    def at_branches(field: str) -> Any:
        return np.where(leaf, 0, np.concatenate([getattr(tree, field) for tree in trees]))

    values = np.concatenate([tree.values for tree in trees])
    # Most leaves hold few classes. The operator wants some weight, so leaves of one value keep their zeros.
    nodes, offsets = np.nonzero(leaf[:, None] & ((values != 0) | (values.shape[1] == 1)))
    first_targets = np.repeat([tree.first_target for tree in trees], sizes)
    thresholds = at_branches("threshold")
    splits = (
        {"nodes_values_as_tensor": from_array(thresholds)}
        if doubles
        else {"nodes_values": thresholds.tolist()}
    )
    if features.may_be_missing:
        splits["nodes_missing_value_tracks_true"] = at_branches("missing_left").tolist()
    return graph.op(
        "TreeEnsembleRegressor",
        graph.op("Concat", values_of_rows, graph.op("Neg", values_of_rows), axis=1),
        domain="ai.onnx.ml",
        n_targets=targets,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaf, b"LEAF", b"BRANCH_LEQ").tolist(),
        nodes_featureids=at_branches("feature").tolist(),
        nodes_truenodeids=at_branches("left").tolist(),
        nodes_falsenodeids=at_branches("right").tolist(),
        target_treeids=tree_ids[nodes].tolist(),
        target_nodeids=node_ids[nodes].tolist(),
        target_ids=(first_targets[nodes] + offsets).tolist(),
        target_weights=values[nodes, offsets].tolist(),
        **splits,
    )


def _round_down(thresholds: Floats) -> Floats:
    """The float32 thresholds that split float32 features exactly as these do."""
    rounded = floats(thresholds.clip(-_LARGEST, _LARGEST))
    return np.where(rounded > thresholds, just_below(rounded), rounded)


def just_below(values: Floats) -> Floats:
    below: Floats = np.nextafter(values, np.float32(-np.inf))
    return below
