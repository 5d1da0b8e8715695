"""Finds lab values that their spectra contradict, such as a typing error or swapped tubes.

One such value can double a calibration's error, and no test of the spectra alone will find it.
"""

import numpy as np
from scipy.special import stdtrit

from milkspec_models.arrays import Floats, Indices

_CHANCE = 1e-4  # that a correct value is rejected: about four standard errors
_MAX_SHARE = 0.03


def find_label_outliers(scores: Floats, labels: Floats) -> Indices:
    """Positions of the doubtful labels, given whitened components of the spectra."""
    doubtful = _contradicted(scores, labels)
    # The top of a skewed target is far from any straight line, but not in the logarithm.
    if len(doubtful) and labels.min() > 0:
        return np.intersect1d(doubtful, _contradicted(scores, np.log(labels)))
    return doubtful


def _contradicted(scores: Floats, labels: Floats) -> Indices:
    """Drop the largest studentised residual of a ridge regression, while it is beyond chance."""
    kept = np.arange(len(labels))
    for _ in range(max(1, int(_MAX_SHARE * len(labels)))):
        x, y = scores[kept] - scores[kept].mean(axis=0), labels[kept] - labels[kept].mean()
        solver = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
        leverages = (x * solver.T).sum(axis=1) + 1 / len(y)
        freedom = len(y) - leverages.sum() - 1
        if freedom < 2:
            break
        squares = (y - x @ (solver @ y)) ** 2
        adjusted = squares / np.maximum(1 - leverages, 1e-6)
        worst = adjusted.argmax()
        limit = stdtrit(freedom, _CHANCE / 2) ** 2 * (squares.sum() - adjusted[worst]) / freedom
        rest = np.delete(kept, worst)
        if adjusted[worst] <= limit or np.ptp(labels[rest]) == 0:
            break
        kept = rest
    return np.setdiff1d(np.arange(len(labels)), kept)
