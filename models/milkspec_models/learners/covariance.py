"""The covariance of a Gaussian process on components of spectra, and its tuning.

In units of the noise, two samples covary by `amplitude * kernel(a, a') + b . b'`, where `a` and
`b` are their components under two sets of gains. Each set has a size and a tilt: at tilt 0 all
components count alike, and at 1 each counts by its strength.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from milkspec_head.formulas import KERNELS
from milkspec_models.arrays import Floats, Indices

SHAPE = "matern32"
GROUP_VARIANCE = 0.2  # of the error that a group shares, against that of one reading
LEVEL_VARIANCE = 100.0  # of the constant term, so that it is almost unconstrained

# Size and tilt of the kernel's gains, the same of the linear ones, and the amplitude; in logs.
_PRIOR_MEAN = np.array([-1.0, 0.3, 0.0, 0.3, 2.0])
_PRIOR_SPREAD = np.array([1.5, 0.5, 1.5, 0.5, 2.0])
# The amplitude's upper bound keeps the weights small enough for float32.
_BOUNDS = ((-4.0, 2.0), (-0.5, 1.5), (-5.0, 5.0), (-0.5, 1.5), (-4.0, 8.0))


@dataclass(frozen=True, eq=False)
class Covariance:
    kernel_gains: Floats
    linear_gains: Floats
    amplitude: float  # 0 without a kernel


@dataclass(frozen=True, eq=False)
class Evidence:
    """How badly settings explain standardised labels `y`, given the components `z`.

    It is the mean of two scores. The marginal likelihood is steady but trusts the model; the error
    with each group left out is noisy but trusts nothing (Sundararajan and Keerthi, 2001).
    """

    z: Floats
    strengths: Floats
    y: Floats
    groups: Indices
    kernel: bool
    linear: bool

    def best(self) -> Covariance:
        found = minimize(
            self.score,
            _PRIOR_MEAN,
            jac=True,
            method="L-BFGS-B",
            bounds=_BOUNDS,
            options={"maxiter": 20, "ftol": 3e-4},
        )
        return self._covariance(found.x)

    def score(self, settings: Floats) -> tuple[float, Floats]:
        """The score with its prior, and its gradient."""
        covariance, count = self._covariance(settings), len(self.y)
        a, b = self.z * covariance.kernel_gains, self.z * covariance.linear_gains
        similar, slope = _kernel_and_slope(a) if self.kernel else (np.zeros(1), np.zeros(1))
        matrix = covariance.amplitude * similar + b @ b.T + self._fixed_part
        factor, failed = dpotrf(matrix, lower=True)
        if failed:
            return np.inf, np.zeros_like(settings)
        half_log_determinant = np.log(factor.diagonal()).sum()
        inverse = dpotri(factor, lower=True)[0]
        inverse += np.tril(inverse, -1).T

        weights = inverse @ self.y
        errors = self._solve_by_group(inverse, weights)
        misfit, squared = self.y @ weights + 1e-9, errors @ errors + 1e-9
        score = (half_log_determinant + count / 2 * np.log(misfit * squared)) / 2

        # Twice the score's derivative by each entry of the matrix.
        pull = self._solve_by_group(inverse, count / squared * errors)
        left_out = (inverse @ (self._members * pull[:, None])) @ (
            inverse @ (self._members * errors[:, None])
        ).T - np.outer(inverse @ pull, weights)
        change = (inverse - count / misfit * np.outer(weights, weights) + left_out + left_out.T) / 2
        by_distance = covariance.amplitude * change * slope
        by_a = 2 * (by_distance.sum(axis=1) @ a**2 - (a * (by_distance @ a)).sum(axis=0))
        by_b = (b * (change @ b)).sum(axis=0)
        by_amplitude = covariance.amplitude * (change * similar).sum() / 2
        tilt = self._log_strengths
        gradient = np.array([by_a.sum(), by_a @ tilt, by_b.sum(), by_b @ tilt, by_amplitude])

        surprise = (settings - _PRIOR_MEAN) / _PRIOR_SPREAD
        return (
            self._independent * score + surprise @ surprise / 2,
            self._independent * gradient + surprise / _PRIOR_SPREAD,
        )

    def _covariance(self, settings: Floats) -> Covariance:
        def gains(size: float, tilt: float) -> Floats:
            return np.asarray(
                np.exp(size + tilt * self._log_strengths) / np.sqrt(len(self.strengths))
            )

        linear_gains = gains(*settings[2:4]) * self.linear
        return Covariance(gains(*settings[:2]), linear_gains, np.exp(settings[4]) * self.kernel)

    def _solve_by_group(self, inverse: Floats, vector: Floats) -> Floats:
        solved = np.empty_like(vector)
        for rows in self._groups_by_size:
            blocks = inverse[rows[:, :, None], rows[:, None, :]]
            solved[rows] = np.linalg.solve(blocks, vector[rows][..., None])[..., 0]
        return solved

    @cached_property
    def _log_strengths(self) -> Floats:
        return np.asarray(np.log(self.strengths) - np.log(self.strengths).mean())

    @cached_property
    def _members(self) -> Floats:
        """Rows × groups, 1 where the row is of the group."""
        return np.equal.outer(self.groups, np.unique(self.groups)).astype(float)

    @cached_property
    def _groups_by_size(self) -> list[Indices]:
        groups = [np.flatnonzero(column) for column in self._members.T]
        sizes = sorted(set(map(len, groups)))
        return [np.array([rows for rows in groups if len(rows) == size]) for size in sizes]

    @cached_property
    def _fixed_part(self) -> Floats:
        shared = GROUP_VARIANCE * self._members @ self._members.T
        return np.asarray(np.eye(len(self.y)) + shared + LEVEL_VARIANCE)

    @cached_property
    def _independent(self) -> float:
        """Readings that share a group and a label are one piece of evidence."""
        return len(set(zip(self.groups, self.y, strict=True))) / len(self.y)


def similarity(rows: Floats, points: Floats) -> Floats:
    return np.asarray(KERNELS[SHAPE](cdist(rows, points, "sqeuclidean"), np))


def _kernel_and_slope(a: Floats) -> tuple[Floats, Floats]:
    """The kernel between rows, and its derivative by their squared distance."""
    distance = cdist(a, a)
    decay = np.exp(-distance)
    return (1 + distance) * decay, -decay / 2
