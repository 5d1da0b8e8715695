"""The trees of scikit-learn and XGBoost as one `Trees` stage, which takes the same branches."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order

from milkspec_models.arrays import Floats, Indices
from milkspec_models.model.stages import LEAF, Trees

_DOWN = np.float32(-np.inf)


def trees_of(estimator: Any) -> list[Any]:
    """The scikit-learn trees of a fitted tree or ensemble; none for any other estimator."""
    members = np.ravel(np.array(getattr(estimator, "estimators_", [estimator]), dtype=object))
    return getattr(estimator, "trees_", [own.tree_ for own in members if hasattr(own, "tree_")])


def sklearn_trees(
    trees: Sequence[Any],
    weight: float,
    offset: float = 0.0,
    votes: Floats | None = None,
    column: int = 0,
) -> Trees:
    """Of a classifier's trees, `column` picks the class whose share the leaves hold."""
    left, right, feature, threshold = (
        np.concatenate([getattr(tree, part) for tree in trees]).ravel()
        for part in ("children_left", "children_right", "feature", "threshold")
    )
    leaves = np.concatenate([tree.value[:, 0, column] for tree in trees])
    # scikit-learn compares a float32 input with a float64 threshold, so round that down.
    nearest = threshold.astype(np.float32)
    floored = np.where(nearest > threshold, np.nextafter(nearest, _DOWN), nearest)
    value = np.where(left < 0, leaves * weight, floored)
    sizes = np.array([tree.node_count for tree in trees])
    return Trees(*_depth_first(sizes, left, right, feature, value), offset, votes)


def xgboost_trees(estimator: Any) -> Trees:
    learner = json.loads(estimator.get_booster().save_raw("json"))["learner"]
    trees = learner["gradient_booster"]["model"]["trees"]

    def column(part: str, kind: type) -> Any:
        return np.fromiter(chain.from_iterable(tree[part] for tree in trees), kind)

    left, right = column("left_children", int), column("right_children", int)
    conditions = column("split_conditions", np.float32)
    # XGBoost goes left below its threshold, which is at or below the float32 before it.
    value = np.where(left < 0, conditions, np.nextafter(conditions, _DOWN)).astype(float)
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    nodes = _depth_first(sizes, left, right, column("split_indices", int), value)
    return Trees(*nodes, offset=float(estimator.intercept_[0]))


def _depth_first(
    sizes: Indices, left: Indices, right: Indices, feature: Indices, value: Floats
) -> tuple[Indices, Indices, Indices, Floats]:
    """Renumber the nodes of all trees, leaving out any that were pruned."""
    roots, is_split, nodes = np.cumsum(sizes) - sizes, left >= 0, len(left)
    left, right = left + np.repeat(roots, sizes), right + np.repeat(roots, sizes)
    # One more node, whose children are the roots, lets a single walk cover every tree.
    children = np.append(np.column_stack([left, right])[is_split], roots)
    ends = np.cumsum(np.r_[0, 2 * is_split, len(roots)])
    forest = csr_array((np.ones(len(children)), children, ends), shape=(nodes + 1, nodes + 1))
    order = depth_first_order(forest, nodes, return_predecessors=False)[1:]
    place = np.zeros(nodes, dtype=int)
    place[order] = np.arange(len(order))
    return (
        place[roots].astype(np.int32),
        np.where(is_split, feature, LEAF)[order].astype(np.int32),
        np.where(is_split, place[right], 0)[order].astype(np.int32),
        value[order],
    )
