"""Fitted scikit-learn classifiers as programs whose first highest score is the class they pick."""

from itertools import combinations
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from milkspec_models.learners.convert import rectifier, sklearn_trees, trees_of
from milkspec_models.model.compose import followed_by, side_by_side
from milkspec_models.model.program import Program
from milkspec_models.model.stages import (
    Apply,
    Clip,
    Kernel,
    Linear,
    Neighbours,
    Reduce,
    Scale,
    Stage,
)

_STEEP = 1e15  # a slope that makes a step of a `Clip`
_TIE_BREAK = 1e-12  # in favour of the earlier class


def class_scores(features: Program, estimator: Any) -> Program:
    """A score for each of `estimator.classes_`, from the outputs of `features`."""
    count = len(estimator.classes_)
    if isinstance(estimator, VotingClassifier):
        ballots = [_ballot(class_scores(features, member)) for member in estimator.estimators_]
        tally = Linear(np.tile(np.eye(count), (len(ballots), 1)), np.zeros(count))
        return followed_by(side_by_side(ballots), tally)
    if isinstance(estimator, DecisionTreeClassifier | RandomForestClassifier | BaggingClassifier):
        members = trees_of(estimator) or [estimator.tree_]
        shares = (sklearn_trees(members, 1.0, column=column) for column in range(count))
        return side_by_side([followed_by(features, trees) for trees in shares])
    if isinstance(estimator, KNeighborsClassifier):
        points, members = np.array(estimator._fit_X, float), np.eye(count)[estimator._y]
        return followed_by(features, Neighbours(points, members, estimator.n_neighbors))
    if isinstance(estimator, SVC):
        return followed_by(features, *_duels(estimator))
    if isinstance(estimator, MLPClassifier):
        stages = _layers(estimator)
    else:
        weights = np.atleast_2d(estimator.coef_).T
        stages = [Linear(weights, np.zeros(weights.shape[1]) + estimator.intercept_)]
    if count == 2:  # one score stands for both
        stages.append(Linear(np.array([[-1.0, 1.0]]), np.zeros(2)))
    return followed_by(features, *stages)


def _ballot(scores: Program) -> Program:
    """0 for the class with the highest score, and -1 for the others."""
    count = len(scores.outputs)
    scores = followed_by(scores, Scale(_TIE_BREAK * np.arange(count, dtype=float), np.ones(count)))
    both = side_by_side([scores, followed_by(scores, Reduce("largest"))])
    behind = Linear(np.vstack([np.eye(count), -np.ones(count)]), np.zeros(count))
    steep = Scale(np.zeros(count), np.full(count, _STEEP))
    return followed_by(both, behind, steep, Clip(-np.ones(count), np.zeros(count)))


def _duels(svm: Any) -> list[Stage]:
    """libsvm sets each pair of classes against one another, and counts each class's wins."""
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
