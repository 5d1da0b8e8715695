"""The honey paper's nested selection: how many inputs, which ones, and the learner's settings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.svm import SVR

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.paper import make_estimator
from milkspec_models.preprocessing.features import standardising
from milkspec_models.search import rmse
from milkspec_models.study.ensembles import unchecked

_SIZES = (5, 10, 20, 40)  # and all
_MOST_COMPONENTS = 6
_TREES = 100
_TIE = 1e-3  # of the target's SD; within it, the earlier and so the simpler candidate wins

Profiles = Callable[[int], Sequence[Any]]  # the rank of the inputs to estimators, simplest first


def _svrs(rank: int) -> list[Any]:
    linear = [SVR(kernel="linear", C=cost, epsilon=0.05) for cost in (0.03, 0.3)]
    widths = [(cost, width / rank) for cost in (3, 30) for width in (0.03, 0.3)]
    return [*linear, *(SVR(C=cost, gamma=gamma, epsilon=0.05) for cost, gamma in widths)]


PROFILES: dict[str, Profiles] = {
    "ols": lambda rank: [LinearRegression()],
    "pls": lambda rank: [
        PLSRegression(count, scale=False) for count in range(1, min(rank, _MOST_COMPONENTS) + 1)
    ],
    "svr": _svrs,
    "rf": lambda rank: [make_estimator("rf", _TREES, max_features=1 / 3)],
    "gb": lambda rank: [
        make_estimator("gb", _TREES, max_depth=depth, max_features=1 / 3) for depth in (2, 3)
    ],
    "xgb": lambda rank: [
        make_estimator("xgb", _TREES, max_depth=depth, learning_rate=0.1).regressor
        for depth in (2, 3)
    ],
}


@dataclass(frozen=True, eq=False)
class _Ranking:
    """Standardised inputs, in the order of their correlation with the target on these rows."""

    order: Indices
    centre: Floats
    factor: Floats

    @classmethod
    def of(cls, x: Floats, y: Floats) -> Self:
        scale = standardising(x)
        order = np.argsort(-np.abs((y - y.mean()) @ scale.run(x)), kind="stable")
        return cls(order, scale.centre[order], scale.factor[order])

    def best(self, x: Floats, size: int) -> Floats:
        return (x[:, self.order[:size]] - self.centre[:size]) * self.factor[:size]


class Selecting:
    """A regressor. Each of the inner `splits` ranks and scales the inputs on its own rows."""

    def __init__(self, profiles: Profiles, splits: Iterable[tuple[Indices, Indices]]) -> None:
        self._profiles, self._splits = profiles, list(splits)

    def fit(self, x: Floats, y: Floats) -> Self:
        self._mean, self._sd = y.mean(), y.std() or 1.0
        y = (y - self._mean) / self._sd
        rankings = [_Ranking.of(x[seen], y[seen]) for seen, _ in self._splits]
        candidates, errors = [], []
        for size in [*(size for size in _SIZES if size < x.shape[1]), x.shape[1]]:
            sides = [
                (ranking.best(x[seen], size), y[seen], ranking.best(x[unseen], size), y[unseen])
                for ranking, (seen, unseen) in zip(rankings, self._splits, strict=True)
            ]
            rank = min(np.linalg.matrix_rank(side[0]) for side in sides)
            for estimator in self._profiles(max(int(rank), 1)):
                candidates.append((size, estimator))
                errors.append(np.mean([_rmse(estimator, *side) for side in sides]))
        self._size, estimator = candidates[np.argmax(errors <= np.min(errors) + _TIE)]
        self._ranking = _Ranking.of(x, y)
        self.columns = self._ranking.order[: self._size]
        self._estimator = estimator.fit(self._ranking.best(x, self._size), y)
        return self

    def predict(self, x: Floats) -> Floats:
        standard = self._estimator.predict(self._ranking.best(x, self._size))
        return np.asarray(self._mean + self._sd * standard.astype(float))


def _rmse(estimator: Any, x: Floats, y: Floats, new_x: Floats, new_y: Floats) -> float:
    with unchecked():
        return rmse(estimator.fit(x, y).predict(new_x), new_y)
