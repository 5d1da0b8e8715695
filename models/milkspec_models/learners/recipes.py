"""Learners that are put together from the libraries' parts."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    StackingRegressor,
    VotingClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.learners.bayesian_network import BayesianNetwork
from milkspec_models.learners.catalogue import REGRESSORS, SEED
from milkspec_models.validation.splits import inner_splits

_TREES = 100


class OnGroupedFolds(Regressor):
    """Wraps an estimator that has a `cv` parameter, and gives it folds that keep groups whole."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _fit(self, data: TrainingData) -> None:
        self.estimator_ = clone(self.estimator).set_params(cv=inner_splits(data.groups))
        self.estimator_.fit(data.X, data.y)

    def _predict(self, x: Floats) -> Any:
        return self.estimator_.predict(x)


class StoppedBoosting(Regressor):
    """XGBoost as the jam paper sets it. One grouped fold says when to stop."""

    def _fit(self, data: TrainingData) -> None:
        train, test = inner_splits(data.groups)[0]
        self.mean_, self.sd_ = data.y.mean(), data.y.std() or 1.0
        x, y = data.X, (data.y - self.mean_) / self.sd_
        settings = {"max_depth": 5, "learning_rate": 0.1, "colsample_bytree": 0.95}
        booster = REGRESSORS["xgb"].make(n_estimators=400, early_stopping_rounds=40, **settings)
        self.booster_ = booster.fit(x[train], y[train], eval_set=[(x[test], y[test])], verbose=0)

    def _predict(self, x: Floats) -> Any:
        return self.mean_ + self.sd_ * self.booster_.predict(x).astype(float)


def neighbours(**settings: Any) -> Any:
    return make_pipeline(StandardScaler(), KNeighborsRegressor(weights="distance", **settings))


def least_squares() -> Any:
    return make_pipeline(StandardScaler(), LinearRegression())


def tuned_svr() -> Any:
    svr = make_pipeline(StandardScaler(), FunctionTransformer(_to_unit_length), SVR())
    scaled = TransformedTargetRegressor(svr, transformer=StandardScaler(), check_inverse=False)
    grid = {"regressor__svr__C": [1, 10, 100], "regressor__svr__gamma": [0.03, 0.3, 1]}
    return OnGroupedFolds(GridSearchCV(scaled, grid, scoring="neg_mean_squared_error"))


def stacked_network() -> Any:
    """The network reads the features and the trees' out-of-fold predictions."""
    settings: dict[str, Any] = {"rf": {}, "gb": {}, "xgb": {"learning_rate": 0.1}}
    trees = [(key, REGRESSORS[key].make(n_estimators=_TREES, **settings[key])) for key in settings]
    return OnGroupedFolds(StackingRegressor(trees, BayesianNetwork(), passthrough=True))


def vote() -> Any:
    members = {
        "logistic": LogisticRegression(),
        "bagging": BaggingClassifier(n_estimators=_TREES, random_state=SEED),
        "rf": RandomForestClassifier(_TREES, random_state=SEED),
    }
    return VotingClassifier(list(members.items()))


def _to_unit_length(standardised: Floats) -> Floats:
    """So that one grid of kernel widths suits any number of features."""
    return np.asarray(standardised / np.sqrt(standardised.shape[1]))
