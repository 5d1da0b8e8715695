"""Gaussian-process regression: a linear calibration plus a smooth correction to it.

It is tuned on a few hundred readings and solved on a few hundred stored points (Nyström's
method), so its time grows in step with the samples. On a small table both are all there is.
"""

from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.base import Regressor
from milkspec_models.learners.covariance import (
    GROUP_VARIANCE,
    LEVEL_VARIANCE,
    SHAPE,
    Covariance,
    Evidence,
    similarity,
)
from milkspec_models.model.compose import followed_by, side_by_side, unchanged, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Clip, Kernel, Scale, Stage
from milkspec_models.preprocessing.components import Components
from milkspec_models.preprocessing.fold import Fold

_MAX_TUNING_ROWS = 300
_MAX_POINTS = 300
_JITTER = 1e-6


class GaussianProcess(Regressor):
    """On components of the inputs that are ranked by signal against noise.

    Args:
        kernel: Whether it has the smooth part. Without it, this is ridge regression.
        linear: Whether it has the linear part.
        log_target: Learn the logarithm, if all labels are positive.
        reach: Components are held within this many spreads, to tame wild spectra.
    """

    def __init__(
        self, kernel: bool = True, linear: bool = True, log_target: bool = False, reach: float = 2.5
    ) -> None:
        self.kernel, self.linear, self.log_target, self.reach = kernel, linear, log_target, reach

    def fit(self, X: Any, y: Any, groups: Any = None, components: Components | None = None) -> Self:
        """`components` of these inputs may be given, so that targets and learners share them."""
        data = self._checked(X, y, groups)
        components = components or Fold(data, ()).denoised_components("raw", self.reach)
        # The caller's own numbers are kept, for `predict_left_out` to know the groups by.
        self.groups_ = data.groups if groups is None else np.asarray(groups)
        self.view_, self.z_ = components.program, components.program.run(data.X)
        self.y_, self.restore_ = self._standardise(data.y)
        few = _whole_groups(data.groups, _MAX_TUNING_ROWS)
        tuning = self.z_[few], components.strengths, self.y_[few], data.groups[few]
        self.covariance_ = Evidence(*tuning, self.kernel, self.linear).best()
        self.basis_, self.ridge_ = self._solve(1.0)
        return self

    def predict_left_out(self, X: Floats, groups: Indices) -> Floats:
        """Predict each row as if its group had not been learnt from, in closed form."""
        values = self.ridge_.left_out(self.basis_.expand(self.view_.run(X)), groups)[:, None]
        return followed_by(unchanged(1), *self.restore_).run(values)[:, 0]

    def to_program(self, share: float = 1.0) -> Program:
        """With that share of its stored points."""
        basis, ridge = (self.basis_, self.ridge_) if share == 1 else self._solve(share)
        return followed_by(basis.program(self.view_, ridge.weights), *self.restore_)

    def _solve(self, share: float) -> tuple["_Basis", "_Ridge"]:
        count = max(1, int(share * min(len(self.z_), _MAX_POINTS)))
        basis = _Basis(self.covariance_, self.z_[_rows_to_store(self.z_, count)])
        return basis, _Ridge(basis.expand(self.z_), self.y_, self.groups_)

    def _standardise(self, y: Floats) -> tuple[Floats, list[Stage]]:
        """The labels to learn, and the stages that take predictions back to their unit."""
        logged = self.log_target and y.min() > 0
        y = np.log(y) if logged else y
        restore: list[Stage] = [weighted_sum([y.std()], y.mean())]
        if logged:
            restore += [Clip(y.min(keepdims=True) - 2, y.max(keepdims=True) + 2), Apply("exp")]
        return (y - y.mean()) / (y.std() or 1), restore


class _Basis:
    """Columns on which ridge regression with a penalty of 1 is the Gaussian process."""

    def __init__(self, covariance: Covariance, points: Floats) -> None:
        self.covariance = covariance
        self.points = points * covariance.kernel_gains
        if covariance.amplitude:
            among = similarity(self.points, self.points) + _JITTER * np.eye(len(points))
            self.factor = cholesky(among / covariance.amplitude, lower=True)

    def expand(self, z: Floats) -> Floats:
        columns = [np.full((len(z), 1), np.sqrt(LEVEL_VARIANCE)), z * self.covariance.linear_gains]
        if self.covariance.amplitude:
            similar = similarity(self.points, z * self.covariance.kernel_gains)
            columns.append(solve_triangular(self.factor, similar, lower=True).T)
        return np.hstack(columns)

    def program(self, view: Program, weights: Floats) -> Program:
        gains = self.covariance.kernel_gains
        level, slopes, bends = np.split(weights, [1, 1 + len(gains)])
        slopes, offset = slopes * self.covariance.linear_gains, level[0] * np.sqrt(LEVEL_VARIANCE)
        if not self.covariance.amplitude:
            return followed_by(view, weighted_sum(slopes, offset))
        heights = solve_triangular(self.factor.T, bends)
        kernel = Kernel(SHAPE, self.points, np.ones(1), heights[None, :, None])
        correction = followed_by(view, Scale(np.zeros_like(gains), gains), kernel)
        return followed_by(side_by_side([view, correction]), weighted_sum([*slopes, 1], offset))


class _Ridge:
    """Ridge regression in which the rows of a group share a part of their error."""

    def __init__(self, design: Floats, y: Floats, groups: Indices) -> None:
        self.members = _rows_by_group(groups)
        both = np.column_stack([design, y])
        for rows in self.members.values():
            shared = 1 - 1 / np.sqrt(1 + GROUP_VARIANCE * len(rows))
            both[rows] -= shared * both[rows].mean(axis=0)
        self.design, self.y = both[:, :-1], both[:, -1]
        self.factor = cholesky(self.design.T @ self.design + np.eye(design.shape[1]), lower=True)
        self.fitted = self._whiten((self.y @ self.design)[None])[0]
        self.weights = solve_triangular(self.factor.T, self.fitted)

    def left_out(self, design: Floats, groups: Indices) -> Floats:
        """Predict rows as if their group had not been learnt from, without fitting again."""
        learnt, asked = self._whiten(self.design), self._whiten(design)
        answers, residuals = asked @ self.fitted, self.y - learnt @ self.fitted
        for group, rows in _rows_by_group(groups).items():
            if (own := self.members.get(group)) is None:
                continue
            u, errors = learnt[own], residuals[own]
            if len(u) <= u.shape[1]:
                shift = u.T @ np.linalg.solve(np.eye(len(u)) - u @ u.T, errors)
            else:  # the same, through the smaller matrix
                shift = np.linalg.solve(np.eye(u.shape[1]) - u.T @ u, u.T @ errors)
            answers[rows] -= asked[rows] @ shift
        return np.asarray(answers)

    def _whiten(self, design: Floats) -> Floats:
        return np.asarray(solve_triangular(self.factor, design.T, lower=True).T)


def _rows_by_group(groups: Indices) -> dict[int, Indices]:
    order = np.argsort(groups, kind="stable")
    names, starts = np.unique(groups[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))


def _whole_groups(groups: Indices, most: int) -> Indices:
    """At most that many rows, by groups at random, yet from ten groups or more if there are."""
    if len(groups) <= most:
        return np.arange(len(groups))
    random, members = np.random.default_rng(0), list(_rows_by_group(groups).values())
    each = most // min(len(members), 10)
    chosen = [random.permutation(members[at])[:each] for at in random.permutation(len(members))]
    return np.concatenate(chosen)[:most]


def _rows_to_store(z: Floats, count: int) -> Indices:
    """Choose rows pseudo-randomly, by the low digits of each row's own values.

    Targets that lack different lab values then still store the same rows, which a board keeps once.
    """
    lots = np.modf(1e6 * np.abs(z.sum(axis=1)))[0]
    return np.sort(np.argsort(lots, kind="stable")[:count])
