"""Fitted scikit-learn and XGBoost estimators as stages that give the same answers."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.ensembles import AdaBoost, RandomForest
from milkspec_models.model.compose import chained, followed_by
from milkspec_models.model.program import Program
from milkspec_models.model.stages import LEAF, Clip, Neighbours, Scale, Stage, Trees

_DOWN = np.float32(-np.inf)
# The objectives whose prediction is the plain sum of the trees.
_XGB_OBJECTIVES = ("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror")


def to_program(features: Program, estimator: Any) -> Program:
    """A fitted estimator of one target, reading the outputs of `features`."""
    if hasattr(estimator, "to_program"):
        return chained(features, estimator.to_program())
    return followed_by(features, *to_stages(estimator))


def to_stages(estimator: Any) -> list[Stage]:
    """Stages to run one after another. What they cannot match exactly raises ValueError."""
    if isinstance(estimator, Pipeline):
        return [stage for _, part in estimator.steps for stage in to_stages(part)]
    if isinstance(estimator, StandardScaler):
        zeros = np.zeros(estimator.n_features_in_)
        centre = estimator.mean_ if estimator.with_mean else zeros
        return [Scale(centre, 1 / estimator.scale_ if estimator.with_std else zeros + 1)]
    if isinstance(estimator, TransformedTargetRegressor):
        return [_in_target_units(estimator)]
    if isinstance(estimator, KNeighborsRegressor):
        return [_neighbours(estimator)]
    if isinstance(estimator, RandomForest | RandomForestRegressor | ExtraTreesRegressor):
        return [sklearn_trees(trees := trees_of(estimator), 1 / len(trees))]
    if isinstance(estimator, GradientBoostingRegressor):
        if not isinstance(estimator.init_, DummyRegressor):
            raise ValueError("gradient boosting must start from a constant")
        offset = estimator.init_.constant_.item()
        return [sklearn_trees(trees_of(estimator), estimator.learning_rate, offset)]
    if isinstance(estimator, AdaBoost):
        return [sklearn_trees(estimator.trees_, 1.0, votes=np.array(estimator.votes_))]
    if hasattr(estimator, "get_booster"):
        return [_xgboost_trees(estimator)]
    raise ValueError(f"{type(estimator).__name__} has no stages")


def _in_target_units(estimator: Any) -> Trees:
    match to_stages(estimator.regressor_) + to_stages(estimator.transformer_):
        case [Trees() as trees, Scale(centre, factor)]:
            value = np.where(trees.feature == LEAF, trees.value / factor, trees.value)
            return replace(trees, value=value, offset=(trees.offset / factor + centre).item())
    raise ValueError("only trees may have a transformed target, and only a standardised one")


def _neighbours(estimator: Any) -> Neighbours:
    if estimator.weights != "distance" or estimator.effective_metric_ != "euclidean":
        raise ValueError("neighbours must be weighted by their Euclidean distance")
    points = np.array(estimator._fit_X, dtype=float)
    values = np.array(estimator._y, dtype=float).reshape(len(points), -1)
    return Neighbours(points, values, min(estimator.n_neighbors, len(points)))


def rectifier(width: int) -> Clip:
    """A network's ReLU."""
    return Clip(np.zeros(width), np.full(width, float(np.finfo(np.float32).max)))


def trees_of(estimator: Any) -> list[Any]:
    """The scikit-learn trees of a fitted ensemble; none for any other estimator."""
    members = np.ravel(np.array(getattr(estimator, "estimators_", []), dtype=object))
    return getattr(estimator, "trees_", [member.tree_ for member in members])


def sklearn_trees(
    trees: Sequence[Any],
    weight: float,
    offset: float = 0.0,
    votes: Floats | None = None,
    column: int = 0,
) -> Trees:
    """Of a classifier's trees, `column` picks the class whose share the leaves hold."""
    if trees[0].n_outputs != 1:
        raise ValueError("trees must predict one target")
    left, right, feature, threshold = (
        np.concatenate([getattr(tree, part) for tree in trees]).ravel()
        for part in ("children_left", "children_right", "feature", "threshold")
    )
    leaves = np.concatenate([tree.value[:, 0, column] for tree in trees])
    # A split of the missing values from the rest has an infinite threshold.
    threshold = np.minimum(threshold, np.finfo(np.float32).max)
    # scikit-learn compares a float32 input with a float64 threshold, so round that down.
    nearest = threshold.astype(np.float32)
    floored = np.where(nearest > threshold, np.nextafter(nearest, _DOWN), nearest)
    value = np.where(left < 0, leaves * weight, floored)
    sizes = np.array([tree.node_count for tree in trees])
    return Trees(*_depth_first(sizes, left, right, feature, value), offset, votes)


def _xgboost_trees(estimator: Any) -> Trees:
    booster = estimator.get_booster()
    if hasattr(estimator, "best_iteration"):  # `predict` ignores the trees after an early stop
        booster = booster[: estimator.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    if (
        learner["gradient_booster"]["name"] != "gbtree"
        or learner["objective"]["name"] not in _XGB_OBJECTIVES
        or learner["learner_model_param"]["num_target"] != "1"
        or "c" in learner["feature_types"]
        or not np.isnan(estimator.missing)
    ):
        raise ValueError("XGBoost must sum plain trees on numbers, for one target")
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
    """Renumber all trees at once, a level at a time, leaving out nodes that were pruned."""
    roots = np.cumsum(sizes) - sizes
    is_split = left >= 0
    left, right = left + np.repeat(roots, sizes), right + np.repeat(roots, sizes)
    levels = [roots[is_split[roots]]]
    while len(levels[-1]):
        children = np.concatenate([left[levels[-1]], right[levels[-1]]])
        levels.append(children[is_split[children]])

    subtree = np.ones(len(left), dtype=int)
    for splits in reversed(levels):
        subtree[splits] += subtree[left[splits]] + subtree[right[splits]]
    place = np.full(len(left), -1)
    place[roots] = np.cumsum(subtree[roots]) - subtree[roots]
    for splits in levels:
        place[left[splits]] = place[splits] + 1
        place[right[splits]] = place[splits] + 1 + subtree[left[splits]]

    reached = np.flatnonzero(place >= 0)
    order = np.empty_like(reached)
    order[place[reached]] = reached
    return (
        place[roots].astype(np.int32),
        np.where(is_split, feature, LEAF)[order].astype(np.int32),
        np.where(is_split, place[right], 0)[order].astype(np.int32),
        value[order],
    )
