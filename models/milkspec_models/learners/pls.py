"""Partial least squares, the chemometrician's first choice."""

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.learners.lesson import Fit, Lesson
from milkspec_models.model.compose import followed_by, weighted_sum
from milkspec_models.preprocessing.features import standardising

_MOST_COMPONENTS = 20


def fit_pls(lesson: Lesson) -> Fit | None:
    def trial(x: Floats, y: Floats, new_x: Floats) -> Floats:
        scale = standardising(x)
        return np.asarray(y.mean() + scale.run(new_x) @ pls_path(scale.run(x), y - y.mean()))

    held_out = lesson.cross_predict(trial)
    if held_out is None:
        return None
    errors = ((held_out - lesson.labels[:, None]) ** 2).mean(axis=0)
    fewest = np.argmax(errors <= 1.02 * errors.min())
    x, y = lesson.x[lesson.kept], lesson.labels[lesson.kept]
    scale = standardising(x)
    weights = pls_path(scale.run(x), y - y.mean())[:, fewest]
    program = followed_by(lesson.features, scale, weighted_sum(weights, y.mean()))
    return Fit(held_out[:, fewest], lambda share: program)


def pls_path(x: Floats, y: Floats) -> Floats:
    """Coefficients for centred data with 1, 2, ... components, all from one pass of NIPALS.

    scikit-learn's PLSRegression gives the same, but for one number of components a fit.
    """
    path = np.zeros((x.shape[1], _MOST_COMPONENTS))
    rotation, residual = np.eye(x.shape[1]), x.copy()
    for component in range(min(_MOST_COMPONENTS, *x.shape)):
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
