"""A random forest and AdaBoost whose predictions equal scikit-learn's to the last bit.

On a few hundred samples its ensembles spend half their time cloning trees and checking the same
arrays again. These grow the same trees, with its own tree builder, from the same seeds.
"""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.learners.catalogue import SEED
from milkspec_models.learners.convert_trees import sklearn_trees
from milkspec_models.model.stages import Trees

_SEED_LIMIT = np.iinfo(np.int32).max
_ADABOOST_DEPTH = 3


class RandomForest(Regressor):
    """`RandomForestRegressor` with these of its parameters."""

    def __init__(
        self, n_estimators: int = 100, max_features: float = 1.0, random_state: int = SEED
    ) -> None:
        self.n_estimators, self.max_features = n_estimators, max_features
        self.random_state = random_state

    def _fit(self, data: TrainingData) -> None:
        x, y, random = _float32(data.X), data.y, np.random.RandomState(self.random_state)
        builder = DecisionTreeRegressor(max_features=self.max_features, random_state=random)
        self.trees_: list[Any] = []
        with unchecked():
            for seed in random.randint(_SEED_LIMIT, size=self.n_estimators):
                random.seed(seed)
                drawn = np.bincount(random.randint(0, len(y), len(y)), minlength=len(y))
                self.trees_.append(_grow_tree(builder, seed, x, y, drawn.astype(float)))

    def _predict(self, x: Floats) -> Any:
        rows = _float32(x)
        return sum(tree.predict(rows)[:, 0] for tree in self.trees_) / len(self.trees_)


class AdaBoost(Regressor):
    """`AdaBoostRegressor` with its default trees and linear loss (Drucker, 1997)."""

    def __init__(
        self, n_estimators: int = 50, learning_rate: float = 1.0, random_state: int = SEED
    ) -> None:
        self.n_estimators, self.learning_rate = n_estimators, learning_rate
        self.random_state = random_state

    def _fit(self, data: TrainingData) -> None:
        x, y, rate = _float32(data.X), data.y, self.learning_rate
        random, reseeded = np.random.RandomState(self.random_state), np.random.RandomState()
        builder = DecisionTreeRegressor(max_depth=_ADABOOST_DEPTH, random_state=reseeded)
        weights = np.ones(len(y)) / len(y)
        self.trees_: list[Any] = []
        self.votes_: list[float] = []
        with unchecked():
            for _ in range(self.n_estimators):
                weights = np.maximum(weights, np.finfo(float).eps)
                seed, drawn = random.randint(_SEED_LIMIT), random.choice(len(y), len(y), p=weights)
                tree = _grow_tree(builder, seed, x[drawn], y[drawn])
                losses = np.abs(tree.predict(x)[:, 0] - y)
                losses /= losses.max() or 1
                loss = (weights * losses).sum()
                if loss >= 0.5 and self.trees_:
                    break
                self.trees_.append(tree)
                if not 0 < loss < 0.5:  # perfect, or no better than chance from the start
                    self.votes_.append(1.0)
                    break
                odds = loss / (1 - loss)
                self.votes_.append(rate * np.log(1 / odds))
                weights *= np.power(odds, (1 - losses) * rate)
                weights /= weights.sum()

    def to_stage(self) -> Trees:
        """It answers with the weighted median of the trees."""
        return sklearn_trees(self.trees_, 1.0, votes=np.array(self.votes_))

    def _predict(self, x: Floats) -> Any:
        return self.to_stage().run(x)[:, 0]


def unchecked() -> Any:
    return config_context(skip_parameter_validation=True, assume_finite=True)


def _grow_tree(builder: Any, seed: int, x: Any, y: Floats, weights: Floats | None = None) -> Any:
    """A new tree. The builder's `random_state` is a generator: reseeding one is far cheaper."""
    builder.random_state.seed(seed)
    return builder.fit(x, y, sample_weight=weights, check_input=False).tree_


def _float32(x: Floats) -> Any:
    """Trees read float32."""
    return np.ascontiguousarray(x, dtype=np.float32)
