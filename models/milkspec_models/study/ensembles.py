"""Random forest and AdaBoost predictions, equal to scikit-learn's to the last bit.

On a few hundred samples its ensembles spend half their time cloning trees and checking the same
arrays again. These loops grow the same trees, with its own tree builder, from the same seeds.
"""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from milkspec_models.arrays import Floats

SEED_LIMIT = np.iinfo(np.int32).max
_ADABOOST_DEPTH = 3


def unchecked() -> Any:
    return config_context(skip_parameter_validation=True, assume_finite=True)


def grow(tree: Any, seed: int, x: Any, y: Floats, weights: Floats | None = None) -> Any:
    """Refit a tree whose `random_state` is a generator: reseeding one is far cheaper than a new."""
    tree.random_state.seed(seed)
    return tree.fit(x, y, sample_weight=weights, check_input=False).tree_


def single(x: Floats) -> Any:
    """Trees read float32."""
    return np.ascontiguousarray(x, dtype=np.float32)


def forest_predictions(forest: Any, x: Floats, y: Floats, new_x: Floats) -> Floats:
    """`forest.fit(x, y).predict(new_x)`, for a RandomForestRegressor with default trees."""
    x, new_x, total = single(x), single(new_x), np.zeros(len(new_x))
    seeds, random = np.random.RandomState(forest.random_state), np.random.RandomState()
    tree = DecisionTreeRegressor(random_state=random)
    with unchecked():
        for seed in seeds.randint(SEED_LIMIT, size=forest.n_estimators):
            random.seed(seed)
            drawn = np.bincount(random.randint(0, len(y), len(y)), minlength=len(y))
            total += grow(tree, seed, x, y, drawn.astype(float)).predict(new_x)[:, 0]
    return np.asarray(total / forest.n_estimators)


def adaboost_predictions(booster: Any, x: Floats, y: Floats, new_x: Floats) -> Floats:
    """The same for an AdaBoostRegressor with default trees and linear loss (Drucker, 1997)."""
    x, new_x, rate = single(x), single(new_x), booster.learning_rate
    random = np.random.RandomState(booster.random_state)
    tree = DecisionTreeRegressor(max_depth=_ADABOOST_DEPTH, random_state=np.random.RandomState())
    weights = np.ones(len(y)) / len(y)
    answers: list[Floats] = []
    votes: list[float] = []
    with unchecked():
        for _ in range(booster.n_estimators):
            weights = np.maximum(weights, np.finfo(float).eps)
            seed, drawn = random.randint(SEED_LIMIT), random.choice(len(y), len(y), p=weights)
            grown = grow(tree, seed, x[drawn], y[drawn])
            losses = np.abs(grown.predict(x)[:, 0] - y)
            losses /= losses.max() or 1
            loss = (weights * losses).sum()
            if loss >= 0.5 and answers:
                break
            answers.append(grown.predict(new_x)[:, 0])
            if not 0 < loss < 0.5:  # perfect, or no better than chance from the start
                votes.append(1.0)
                break
            odds = loss / (1 - loss)
            votes.append(rate * np.log(1 / odds))
            weights *= np.power(odds, (1 - losses) * rate)
            weights /= weights.sum()
    return _weighted_median(np.array(answers).T, np.array(votes))


def _weighted_median(answers: Floats, votes: Floats) -> Floats:
    order, rows = np.argsort(answers, axis=1), np.arange(len(answers))
    counted = np.cumsum(votes[order], axis=1)
    middle = (counted >= 0.5 * counted[:, -1:]).argmax(axis=1)
    return np.asarray(answers[rows, order[rows, middle]])
