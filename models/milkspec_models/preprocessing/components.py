"""Principal components, and components ranked by signal against noise.

Bands are strongly correlated, and milks differ in small differences between them. Principal
components bring those out, and rotating them away from the noise makes them usable.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import svd

from milkspec_models.arrays import Floats, Indices
from milkspec_models.model.compose import followed_by
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Clip, Linear
from milkspec_models.preprocessing.features import standardising

_MAX_COMPONENTS = 40
_MIN_SPREAD = 1e-4  # of the first component's spread; whitening fainter ones is beyond float32
_REWEIGHTINGS = 3
_LEADING_REACH = 1.5  # strong components are often skewed by the target itself, so they get more
_GUESS_READINGS = 20  # the guess at the noise weighs as much as this many repeated readings
_DRIFT_WEIGHT = 0.5
_MIN_IN_BATCH = 3  # different samples, for a group's mean to say anything of drift


@dataclass(frozen=True, eq=False)
class Components:
    """Uncorrelated scores, each with a spread of about 1."""

    program: Program
    strengths: Floats  # how much each is likely to matter
    whitening: Floats  # standardised features × components


def principal_components(features: Program, rows: Floats) -> Components:
    """Robust PCA: outlying spectra get less weight, or each would get a component of its own."""
    x = features.run(rows)
    scale = standardising(x)
    x = scale.run(x)
    weights = np.full(len(x), 1 / len(x))
    for _ in range(1 + _REWEIGHTINGS):
        centre = weights @ x
        # The default driver can fail to converge on the derived features, which are dependent.
        _, spreads, axes = svd((x - centre) * weights[:, None] ** 0.5, False, lapack_driver="gesvd")
        count = min(np.sum(spreads > _MIN_SPREAD * spreads[0]), _MAX_COMPONENTS, len(x) // 2)
        spreads = np.maximum(spreads[: max(count, 1)], 1e-6)
        whitening = axes[: len(spreads)].T / spreads
        squared = (((x - centre) @ whitening) ** 2).mean(axis=1)
        # The floor stops many similar samples from making all the others look like outliers.
        weights = 1 / np.maximum(squared / (2 * max(np.median(squared), 0.3)), 1) ** 2
        weights /= weights.sum()
    program = followed_by(features, scale, Linear(whitening, -centre @ whitening))
    return Components(program, spreads, whitening)


def denoised_components(
    principal: Components, reach: float, readings: Floats, labels: Floats, groups: Indices
) -> Components:
    """Clip the scores to `reach`, then rotate and rank them by their signal-to-noise ratio.

    This is the minimum noise fraction transform (Green et al., 1988). `labels` has all targets.
    """
    bounds = reach * (1 + _LEADING_REACH * principal.strengths / principal.strengths[0])
    held = followed_by(principal.program, Clip(-bounds, bounds))
    noise, axes = np.linalg.eigh(_noise(held.run(readings), principal.whitening, labels, groups))
    program = followed_by(held, Linear(axes, np.zeros(len(noise))))
    return Components(program, np.maximum(noise, 1e-8) ** -0.5, principal.whitening @ axes)


def _noise(scores: Floats, whitening: Floats, labels: Floats, groups: Indices) -> Floats:
    """The covariance of what changes a spectrum while the lab values stay the same."""
    # A first guess: each band's noise is the part of it that the other bands cannot explain.
    directions = whitening / (np.linalg.norm(whitening, axis=1, keepdims=True) + 1e-9)
    guess = directions.T @ directions * (scores.shape[1] / len(directions))

    _, milks = np.unique(np.column_stack([groups, labels]), axis=0, return_inverse=True)
    milks = milks.ravel()
    scatter, repeats = scores - _means(scores, milks), len(scores) - milks.max() - 1
    noise = (scatter.T @ scatter + _GUESS_READINGS * guess) / (repeats + _GUESS_READINGS)

    if milks.max() + 1 >= _MIN_IN_BATCH * len(np.unique(groups)):
        known = np.column_stack([np.ones(len(labels)), standardising(labels).run(labels)])
        drift = _means(scores - known @ np.linalg.lstsq(known, scores)[0], groups)
        noise += _DRIFT_WEIGHT * drift.T @ drift / len(drift)
    return np.asarray(noise)


def _means(values: Floats, codes: Indices) -> Floats:
    """For each row, the mean of the rows that share its code."""
    sums = np.zeros((codes.max() + 1, values.shape[1]))
    np.add.at(sums, codes, values)
    return np.asarray(sums[codes] / np.bincount(codes)[codes, None])
