"""Fill missing inputs from the ones that are there.

Bands move together so closely that a median in a gap would make a spectrum that no milk has.
"""

import numpy as np

from milkspec_models.arrays import Floats

_RIDGE = 1e-6  # of each input's variance
_ROUNDS = 10


def fill_gaps(rows: Floats, examples: Floats) -> Floats:
    """Replace each NaN by its regression on the rest of the row, learnt from whole examples."""
    missing = ~np.isfinite(rows)
    if not missing.any():
        return rows
    centre, spread = examples.mean(axis=0), examples.std(axis=0)
    spread = np.where(spread > 1e-9 * np.abs(centre), spread, np.abs(centre) + 1)
    standard = (examples - centre) / spread
    covariance = standard.T @ standard / len(examples) + _RIDGE * np.eye(len(centre))
    filled = (rows - centre) / spread
    for gap in np.unique(missing[missing.any(axis=1)], axis=0):
        alike = (missing == gap).all(axis=1)
        weights = np.linalg.solve(covariance[np.ix_(~gap, ~gap)], covariance[np.ix_(~gap, gap)])
        filled[np.ix_(alike, gap)] = filled[np.ix_(alike, ~gap)] @ weights
    return np.where(missing, filled * spread + centre, rows)


def complete(rows: Floats) -> Floats:
    """Fill the gaps of training rows from one another."""
    missing = ~np.isfinite(rows)
    whole = ~missing.any(axis=1)
    if whole.sum() >= min(len(rows), 3 * rows.shape[1]):
        return fill_gaps(rows, rows[whole])
    means = np.where(missing, 0, rows).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    filled = np.where(missing, means, rows)
    for _ in range(_ROUNDS):
        filled = fill_gaps(rows, filled)
    return filled
