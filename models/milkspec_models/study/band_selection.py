"""Rank bands by backward elimination.

Milk's signal lies in small differences between bands that are useless one at a time, so adding
the best single band first would pass over the pairs that matter.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from milkspec_models.arrays import Floats, Indices
from milkspec_models.fold import Fold
from milkspec_models.preprocessing.features import standardising
from milkspec_models.validation.splits import deal_folds

_MOST_CANDIDATES = 36  # a finer spectrum is thinned evenly
_MOST_SAMPLES = 300
_INNER_FOLDS = 5
_FAINTEST = 1e-8  # of the variance of a band
_REACH = 3.5
_NOISE = 0.2


def rank_bands(fold: Fold, target: str) -> Indices:
    """Positions of bands, the last to go first. Every sample of the fold must have a label."""
    few = _evenly(len(fold.rows), _MOST_SAMPLES)
    x, y = fold.features("log").run(fold.rows[few]), fold.labels[target][few]
    x, y, groups = standardising(x).run(x), y - y.mean(), fold.groups[few]
    folds = deal_folds(groups if np.ptp(groups) else few, _INNER_FOLDS)
    held_out = [np.flatnonzero(folds == number) for number in np.unique(folds)]
    named = list(range(len(fold.wavelengths_nm), x.shape[1]))
    left = _evenly(len(fold.wavelengths_nm), _MOST_CANDIDATES).tolist()
    gone = []
    while len(left) > 1:
        trials = ([band for band in left if band != dropped] + named for dropped in left)
        gone.append(left.pop(np.argmin([_error(x[:, kept], y, held_out) for kept in trials])))
    return np.array(left + gone[::-1])


def _evenly(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _error(x: Floats, y: Floats, held_out: Sequence[Indices]) -> float:
    """Cross-validated error of kernel ridge regression on whitened bands, from one inverse."""
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    z = np.clip(x @ axes / np.sqrt(variances.clip(0) + _FAINTEST), -_REACH, _REACH)
    z /= np.sqrt(z.shape[1])
    kernel = 1 + z @ z.T + np.exp(-cdist(z, z, "sqeuclidean") / 2)
    inverse = np.linalg.inv(kernel + _NOISE * np.eye(len(y)))
    weights = inverse @ y
    errors = [np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows]) for rows in held_out]
    return float(np.sum(np.concatenate(errors) ** 2))
