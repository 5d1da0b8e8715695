"""Converts fitted estimators to programs that give the same answers.

It covers the catalogue's learners with the catalogue's settings, and the tests compare each with
its own `predict`. A classifier's program gives scores, and the first highest is its class.
"""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from milkspec_models.learners.convert_trees import sklearn_trees, trees_of, xgboost_trees
from milkspec_models.learners.ensembles import AdaBoost, RandomForest
from milkspec_models.model.compose import chained, followed_by, rectifier, side_by_side
from milkspec_models.model.program import Program
from milkspec_models.model.stages import (
    LEAF,
    Apply,
    Clip,
    Kernel,
    Linear,
    Neighbours,
    Reduce,
    Scale,
    Stage,
    Trees,
)

_STEEP = 1e15  # a slope so steep that a `Clip` after it makes a step function
_TIE_BREAK = 1e-12  # in favour of the earlier class


def to_program(features: Program, estimator: Any) -> Program:
    """A fitted estimator of one target, reading the outputs of `features`."""
    if hasattr(estimator, "to_program"):
        return chained(features, estimator.to_program())
    if isinstance(estimator, ensemble.VotingClassifier):
        ballots = [_ballot(to_program(features, member)) for member in estimator.estimators_]
        each = np.eye(len(estimator.classes_))
        tally = Linear(np.tile(each, (len(ballots), 1)), np.zeros(len(each)))
        return followed_by(side_by_side(ballots), tally)
    if is_classifier(estimator) and (trees := trees_of(estimator)):
        shares = (sklearn_trees(trees, 1.0, column=at) for at in range(len(estimator.classes_)))
        return side_by_side([followed_by(features, share) for share in shares])
    return followed_by(features, *to_stages(estimator))


def to_stages(estimator: Any) -> list[Stage]:
    """Stages to run one after another."""
    match estimator:
        case Pipeline():
            return [stage for _, part in estimator.steps for stage in to_stages(part)]
        case StandardScaler():
            return [Scale(estimator.mean_, 1 / estimator.scale_)]
        case KNeighborsRegressor() | KNeighborsClassifier():
            points, y = np.array(estimator._fit_X, dtype=float), estimator._y
            values = np.eye(y.max() + 1)[y] if is_classifier(estimator) else y[:, None]
            return [Neighbours(points, values, min(estimator.n_neighbors, len(points)))]
        case RandomForest() | ensemble.RandomForestRegressor() | ensemble.ExtraTreesRegressor():
            return [sklearn_trees(trees := trees_of(estimator), 1 / len(trees))]
        case ensemble.GradientBoostingRegressor():
            offset = estimator.init_.constant_.item()
            return [sklearn_trees(trees_of(estimator), estimator.learning_rate, offset)]
        case AdaBoost():
            return [estimator.to_stage()]
        case TransformedTargetRegressor():
            return [_in_target_units(xgboost_trees(estimator.regressor_), estimator.transformer_)]
        case SVC():
            return _one_against_one(estimator)
        case MLPClassifier():
            return _for_each_class(_layers(estimator), estimator)
        case _ if is_classifier(estimator):
            weights = np.atleast_2d(estimator.coef_).T
            line = Linear(weights, np.zeros(weights.shape[1]) + estimator.intercept_)
            return _for_each_class([line], estimator)
        case _ if hasattr(estimator, "get_booster"):
            return [xgboost_trees(estimator)]
    raise ValueError(f"{type(estimator).__name__} has no stages")


def _in_target_units(trees: Trees, scaler: Any) -> Trees:
    centre, spread = scaler.mean_.item(), scaler.scale_.item()
    value = np.where(trees.feature == LEAF, trees.value * spread, trees.value)
    return replace(trees, value=value, offset=trees.offset * spread + centre)


def _for_each_class(stages: list[Stage], classifier: Any) -> list[Stage]:
    """With two classes, scikit-learn lets one score stand for both."""
    both = Linear(np.array([[-1.0, 1.0]]), np.zeros(2))
    return [*stages, both] if len(classifier.classes_) == 2 else stages


def _ballot(scores: Program) -> Program:
    """0 for the class with the highest score, and -1 for the others."""
    count = len(scores.outputs)
    scores = followed_by(scores, Scale(_TIE_BREAK * np.arange(count, dtype=float), np.ones(count)))
    both = side_by_side([scores, followed_by(scores, Reduce("largest"))])
    behind = Linear(np.vstack([np.eye(count), -np.ones(count)]), np.zeros(count))
    steep = Scale(np.zeros(count), np.full(count, _STEEP))
    return followed_by(both, behind, steep, Clip(-np.ones(count), np.zeros(count)))


def _one_against_one(svm: Any) -> list[Stage]:
    """libsvm's one-against-one scheme: compare each pair of classes, and count the wins."""
    count = len(svm.classes_)
    pairs = list(combinations(range(count), 2))
    owners = np.repeat(np.arange(count), svm.n_support_)
    weights, wins = np.zeros((len(owners), len(pairs))), np.zeros((len(pairs), count))
    for duel, (first, second) in enumerate(pairs):
        weights[owners == first, duel] = svm.dual_coef_[second - 1, owners == first]
        weights[owners == second, duel] = svm.dual_coef_[first, owners == second]
        wins[duel, [first, second]] = 1, -1
    # scikit-learn turns the sign round when there are two classes.
    steep = np.full(len(pairs), -_STEEP if count == 2 else _STEEP)
    return [
        Kernel("gaussian", svm.support_vectors_, np.array([svm.gamma]), weights[None]),
        Scale(-svm.intercept_, steep),
        Clip(-np.ones(len(pairs)), np.ones(len(pairs))),
        Linear(wins, np.zeros(count)),
    ]


def _layers(network: Any) -> list[Stage]:
    *hidden, last = map(Linear, network.coefs_, network.intercepts_)
    stages: list[Stage] = []
    for layer in hidden:
        zeros = np.zeros(len(layer.offset))
        activations: dict[str, list[Stage]] = {
            "relu": [rectifier(len(zeros))],
            "tanh": [Apply("tanh")],
            "logistic": [Scale(zeros, zeros + 0.5), Apply("tanh"), Scale(zeros - 1, zeros + 0.5)],
        }
        stages += [layer, *activations[network.activation]]
    return [*stages, last]
