"""Partial least squares, the chemometrician's first choice."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.model.compose import followed_by, unchanged, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.features import standardising
from milkspec_models.validation.cross_predict import cross_predict
from milkspec_models.validation.splits import inner_splits

_MAX_COMPONENTS = 20
_NEAR_ENOUGH = 1.02  # of the least squared error


class PLS(Regressor):
    """On standardised inputs. By default, the fewest components that do well on unseen groups."""

    def __init__(self, components: int | None = None) -> None:
        self.components = components

    def to_program(self) -> Program:
        line = weighted_sum(self.path_.weights_[:, -1], self.path_.mean_)
        return followed_by(unchanged(self.n_features_in_), self.path_.scale_, line)

    def _fit(self, data: TrainingData) -> None:
        self.components_ = self.components or _choose_components(data)
        self.path_ = _Path(self.components_).fit(data.X, data.y)


def _choose_components(data: TrainingData) -> int:
    held_out = cross_predict(_Path(_MAX_COMPONENTS), data, inner_splits(data.groups)).predicted
    errors = ((held_out - data.y[:, None]) ** 2).mean(axis=0)
    return 1 + int(np.argmax(errors <= _NEAR_ENOUGH * errors.min()))


class _Path(BaseEstimator):  # type: ignore[misc]
    """Predicts a column for each number of components."""

    def __init__(self, components: int) -> None:
        self.components = components

    def fit(self, X: Floats, y: Floats) -> Self:
        self.scale_, self.mean_ = standardising(X), y.mean()
        self.weights_ = pls_path(self.scale_.run(X), y - self.mean_, self.components)
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray(self.mean_ + self.scale_.run(X) @ self.weights_)


def pls_path(x: Floats, y: Floats, components: int) -> Floats:
    """Coefficients for centred data with 1, 2, ... components, all from one pass of NIPALS.

    scikit-learn's PLSRegression gives the same, but for one number of components a fit.
    """
    path = np.zeros((x.shape[1], components))
    rotation, residual = np.eye(x.shape[1]), x.copy()
    for component in range(min(components, *x.shape)):
        direction = residual.T @ y
        scores = residual @ direction
        if scores @ scores <= 1e-9 * len(x) * (direction @ direction):
            break
        loadings = residual.T @ scores / (scores @ scores)
        weights = rotation @ direction
        path[:, component:] += weights[:, None] * (scores @ y / (scores @ scores))
        residual -= np.outer(scores, loadings)
        rotation -= np.outer(weights, loadings)
    return path
