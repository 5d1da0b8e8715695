"""The learners that a study can compare. A new one is a function and a line in `LEARNERS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import StackingRegressor
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.bayesian_network import BayesianNetwork
from milkspec_models.learners.paper import PAPER_LEARNERS, XGB_GRID, make_estimator
from milkspec_models.study.ensembles import adaboost_predictions, forest_predictions
from milkspec_models.study.selection import PROFILES, Selecting
from milkspec_models.validation.splits import deal_folds

SELECT = "-select"  # ends the name of a learner that chooses its inputs

_INNER_FOLDS = 5
_MOST_COMPONENTS = 15
_STACKED_TREES = 100


@dataclass(frozen=True)
class Learner:
    title: str
    # (x, groups, **settings) to an unfitted estimator. Any inner folds keep the groups whole.
    make: Callable[..., Any]
    # Rough seconds for a fit on 160 samples: once, and for each feature.
    cost_s: tuple[float, float]
    # Each is cross-validated, and the best is reported as the paper does.
    grid: tuple[dict[str, float], ...] = ({},)
    # (estimator, x, y, new_x) to the very predictions of fitting it, but sooner.
    shortcut: Callable[[Any, Floats, Floats, Floats], Floats] | None = None
    quick_to_explain: bool = True  # which takes a hundred thousand predictions or more

    def fit(self, x: Floats, y: Floats, groups: Indices, **settings: float) -> Any:
        return self.make(x, groups, **settings).fit(x, y)

    def predict(
        self, x: Floats, y: Floats, groups: Indices, new_x: Floats, **settings: float
    ) -> Floats:
        if self.shortcut:
            return self.shortcut(self.make(x, groups, **settings), x, y, new_x)
        return np.asarray(self.fit(x, y, groups, **settings).predict(new_x), dtype=float)

    def fit_s(self, samples: int, features: int) -> float:
        once, each = self.cost_s
        return float((once + each * features) * (0.3 + 0.7 * (samples / 160) ** 1.1))


def _table_4(key: str) -> Callable[..., Any]:
    """Exactly as published, without what `train` changes for the sake of a board."""

    def make(x: Floats, groups: Indices, **settings: float) -> Any:
        chosen: dict[str, Any] = {"algorithm": "auto"} if key == "knn" else settings
        estimator = make_estimator(key, **chosen)
        return estimator.regressor if key == "xgb" else estimator

    return make


def _paper(key: str, cost_s: tuple[float, float], **more: Any) -> Learner:
    return Learner(PAPER_LEARNERS[key], _table_4(key), cost_s, **more)


def _inner_folds(groups: Indices) -> Any:
    apart = groups if len(np.unique(groups)) > 1 else np.arange(len(groups))
    return PredefinedSplit(deal_folds(apart, _INNER_FOLDS))


def _tuned(estimator: Any, groups: Indices, **grid: Any) -> Any:
    return GridSearchCV(estimator, grid, scoring="neg_mean_squared_error", cv=_inner_folds(groups))


def _watched(groups: Indices) -> Indices:
    """The rows of one inner fold, on which a long fit is stopped."""
    return np.asarray(next(_inner_folds(groups).split())[1])


def _ols(x: Floats, groups: Indices) -> Any:
    return make_pipeline(StandardScaler(), LinearRegression())


def _ridge(x: Floats, groups: Indices) -> Any:
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-6, 3, 19)))


def _pls(x: Floats, groups: Indices) -> Any:
    fewest = min(len(learnt) for learnt, _ in _inner_folds(groups).split())
    most = min(_MOST_COMPONENTS, np.linalg.matrix_rank(x - x.mean(axis=0)), fewest - 1)
    return _tuned(PLSRegression(), groups, n_components=range(1, max(most, 1) + 1))


def _svr(x: Floats, groups: Indices) -> Any:
    scaled = make_pipeline(StandardScaler(), SVR())
    return _tuned(
        TransformedTargetRegressor(scaled, transformer=StandardScaler(), check_inverse=False),
        groups,
        regressor__svr__C=[1, 10, 100],
        regressor__svr__gamma=[width / x.shape[1] for width in (0.03, 0.3, 1)],
    )


def _network(x: Floats, groups: Indices) -> Any:
    return BayesianNetwork()


def _stack(x: Floats, groups: Indices) -> Any:
    """The network reads the features and the trees' out-of-fold predictions."""
    trees = [
        ("rf", make_estimator("rf", _STACKED_TREES)),
        ("gb", make_estimator("gb", _STACKED_TREES)),
        ("xgb", make_estimator("xgb", _STACKED_TREES, learning_rate=0.1)),
    ]
    return StackingRegressor(trees, BayesianNetwork(), cv=_inner_folds(groups), passthrough=True)


class _StoppedBoosting:
    """XGBoost as the jam paper sets it."""

    def __init__(self, x: Floats, groups: Indices) -> None:
        self._watched = _watched(groups)
        settings = {"max_depth": 5, "learning_rate": 0.1, "colsample_bytree": 0.95}
        self._booster = make_estimator("xgb", 400, early_stopping_rounds=40, **settings).regressor

    def fit(self, x: Floats, y: Floats) -> Self:
        self._mean, self._sd = y.mean(), y.std() or 1.0
        y, learnt = (y - self._mean) / self._sd, np.delete(np.arange(len(y)), self._watched)
        watched = x[self._watched], y[self._watched]
        self._booster.fit(x[learnt], y[learnt], eval_set=[watched], verbose=False)
        return self

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self._mean + self._sd * self._booster.predict(x).astype(float))


def _resnet(x: Floats, groups: Indices) -> Any:
    from milkspec_models.learners.deep.resnet import ResNet

    return ResNet(_watched(groups))


def _selecting(key: str, cost_s: tuple[float, float]) -> Learner:
    def make(x: Floats, groups: Indices) -> Any:
        return Selecting(PROFILES[key], _inner_folds(groups).split())

    return Learner(f"{LEARNERS[key].title} with selection", make, cost_s)


LEARNERS = {
    "rf": _paper("rf", (0.45, 0.04), shortcut=forest_predictions),
    "gb": _paper("gb", (0.06, 0.0028)),
    "ada": _paper("ada", (0.15, 0.011), shortcut=adaboost_predictions),
    "knn": _paper("knn", (0.004, 0.00001)),
    "xgb": _paper("xgb", (0.17, 0.019), grid=XGB_GRID),
    "ols": Learner("least squares", _ols, (0.002, 0.00002)),
    "ridge": Learner("ridge regression", _ridge, (0.006, 0.0001)),
    "pls": Learner("PLS", _pls, (0.25, 0.0005)),
    "svr": Learner("support vector regression", _svr, (0.35, 0.002)),
    "brann": Learner("Bayesian neural network", _network, (0.13, 0.003)),
    "brann-stack": Learner("Bayesian neural network on the trees", _stack, (1.3, 0.04)),
    "xgb-stop": Learner("XGBoost with early stopping", _StoppedBoosting, (0.05, 0.003)),
    "resnet": Learner("1D ResNet", _resnet, (1.5, 0.02), quick_to_explain=False),
}
_SELECTION_S = {
    "ols": (0.01, 0.0004),
    "pls": (0.04, 0.002),
    "svr": (0.08, 0.003),
    "rf": (0.7, 0.03),
    "gb": (0.6, 0.03),
    "xgb": (0.4, 0.03),
}
LEARNERS |= {key + SELECT: _selecting(key, cost_s) for key, cost_s in _SELECTION_S.items()}
