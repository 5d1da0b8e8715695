"""The honey paper's nested selection: how many inputs, which ones, and the learner's settings.

`SelectKBest` in `GridSearchCV` would scale and rank the inputs again for every candidate.
"""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.ensembles import unchecked
from milkspec_models.learners.pls import PLS
from milkspec_models.preprocessing.features import standardising
from milkspec_models.validation.cross_predict import cross_predict
from milkspec_models.validation.splits import inner_splits

_SIZES = (5, 10, 20, 40)  # and all
_MAX_COMPONENTS = 6
_TREES = 100
_TIE = 1e-3  # of the target's SD; within it, the earlier and so the simpler candidate wins


def _svrs(rank: int) -> list[Any]:
    linear = [SVR(kernel="linear", C=cost, epsilon=0.05) for cost in (0.03, 0.3)]
    widths = [(cost, width / rank) for cost in (3, 30) for width in (0.03, 0.3)]
    return [*linear, *(SVR(C=cost, gamma=gamma, epsilon=0.05) for cost, gamma in widths)]


def _trees(key: str, **settings: Any) -> Any:
    return REGRESSORS[key].make(n_estimators=_TREES, **settings)


# From the rank of the inputs to the estimators to choose among, the simplest first.
_CHOICES: dict[str, Callable[[int], list[Any]]] = {
    "ols": lambda rank: [LinearRegression()],
    "pls": lambda rank: [PLS(count + 1) for count in range(min(rank, _MAX_COMPONENTS))],
    "svr": _svrs,
    "rf": lambda rank: [_trees("rf", max_features=1 / 3)],
    "gb": lambda rank: [_trees("gb", max_depth=depth, max_features=1 / 3) for depth in (2, 3)],
    "xgb": lambda rank: [_trees("xgb", max_depth=depth, learning_rate=0.1) for depth in (2, 3)],
}


class Selecting(Regressor):
    """Each inner fold ranks and scales the inputs on its own rows. `columns_` are those kept."""

    def __init__(self, learner: str = "ols") -> None:
        self.learner = learner

    def _fit(self, data: TrainingData) -> None:
        self.mean_, self.sd_ = data.y.mean(), data.y.std() or 1.0
        x, y = data.X, (data.y - self.mean_) / self.sd_
        rank = max(np.linalg.matrix_rank(standardising(x).run(x)), 1)
        candidates = [
            (size, estimator)
            for size in (*(size for size in _SIZES if size < x.shape[1]), x.shape[1])
            for estimator in _CHOICES[self.learner](min(size, rank))
        ]
        standard, splits = TrainingData(x, y, data.groups), inner_splits(data.groups)
        folds = cross_predict(_OnBestInputs(candidates), standard, splits)
        squares = [np.mean((f.predicted - y[f.test, None]) ** 2, axis=0) for f in folds]
        errors = np.sqrt(squares).mean(axis=0)
        size, estimator = candidates[np.argmax(errors <= errors.min() + _TIE)]
        self.best_ = _OnBestInputs([(size, clone(estimator))]).fit(x, y)
        self.columns_ = self.best_.order_[:size]

    def _predict(self, x: Floats) -> Any:
        return self.mean_ + self.sd_ * self.best_.predict(x)[:, 0]


class _OnBestInputs(BaseEstimator):  # type: ignore[misc]
    """Fits each estimator to that many of the inputs, by their correlation with the target."""

    def __init__(self, candidates: Sequence[tuple[int, Any]]) -> None:
        self.candidates = candidates

    def fit(self, X: Floats, y: Floats) -> Self:
        self.scale_ = standardising(X)
        x = self.scale_.run(X)
        self.order_ = np.argsort(-np.abs((y - y.mean()) @ x), kind="stable")
        with unchecked():
            self.fitted_ = [(n, own.fit(x[:, self.order_[:n]], y)) for n, own in self.candidates]
        return self

    def predict(self, X: Floats) -> Floats:
        """A column for each candidate."""
        x = self.scale_.run(X)[:, self.order_]
        return np.array([own.predict(x[:, :size]) for size, own in self.fitted_], dtype=float).T
