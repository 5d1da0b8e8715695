"""Partial least squares, the chemometrician's first choice."""

import numpy as np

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
        line = weighted_sum(self.path_[:, -1], self.mean_)
        return followed_by(unchanged(self.n_features_in_), self.scale_, line)

    def predict_path(self, x: Floats) -> Floats:
        """A column for each number of components, up to its own."""
        return np.asarray(self.mean_ + self.scale_.run(x) @ self.path_)

    def _fit(self, data: TrainingData) -> None:
        self.components_ = self.components or _choose_components(data)
        self.scale_, self.mean_ = standardising(data.X), data.y.mean()
        self.path_ = pls_path(self.scale_.run(data.X), data.y - self.mean_, self.components_)


def _choose_components(data: TrainingData) -> int:
    if len(data.y) < 3:
        return 1
    squared = np.zeros(_MAX_COMPONENTS)
    for test, _, fitted in cross_predict(PLS(_MAX_COMPONENTS), data, inner_splits(data.groups)):
        squared += ((fitted.predict_path(data.X[test]) - data.y[test, None]) ** 2).sum(axis=0)
    return 1 + int(np.argmax(squared <= _NEAR_ENOUGH * squared.min()))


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
