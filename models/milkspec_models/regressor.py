"""The whole recipe for amounts, as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from milkspec_models.arrays import Floats
from milkspec_models.errors import InputError
from milkspec_models.learners.base import SpectralEstimator, one_thread
from milkspec_models.learners.blend import Blend, SizeBudget, blend, plausible_range
from milkspec_models.learners.search import Comparison, Entry, compare_candidates, find_candidates
from milkspec_models.model import Board, budget
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.validation import intervals
from milkspec_models.validation.intervals import Margins
from milkspec_models.validation.novelty import distance_program

_MIN_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was learnt for one target. Rows are those of the training data."""

    blend: Blend
    leaderboard: list[Entry]  # the best first
    bounds: Floats  # no prediction is outside them
    doubtful: list[int]  # rows whose lab value their spectrum contradicts
    outliers: list[int]  # rows that a member of the blend did not learn from


class SpectralRegressor(RegressorMixin, SpectralEstimator):  # type: ignore[misc]
    """Predict amounts from spectra, as `milkspec.train` does, without its validation.

    It fills gaps, sets doubtful lab values aside, compares learners on unseen groups, blends the
    best and trims the blend to fit a board. Give it all the targets at once: each helps to tell
    the others' signal from noise.

    Args:
        learners: Names of the learners to compare, such as "gp" or "pls". By default, all.
        features: Feature sets to try: "raw", "derived", "fusion" or "log". By default, those
            that suit each learner.
        wavelengths_nm: The wavelength of each of the first columns; the rest are not bands. By
            default a DataFrame's column names tell, and every column of an array is a band.
        board: "pi", "pico" or "esp32".
        max_members: The most learners in one target's blend.
        share: The share of each learner's trees or stored samples to keep.

    Attributes:
        calibrations_: For each target, its blend, leaderboard, doubtful rows and outliers.
        size_: `max_members` and `share`, lowered as far as the board needed.
    """

    def __init__(
        self,
        learners: Sequence[str] = (),
        features: Sequence[str] = (),
        *,
        wavelengths_nm: Sequence[float] | None = None,
        board: Board = "pi",
        max_members: int = 5,
        share: float = 1.0,
    ) -> None:
        self.learners, self.features, self.wavelengths_nm = learners, features, wavelengths_nm
        self.board, self.max_members, self.share = board, max_members, share

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, replicates: Any = None) -> Self:
        """Learn from samples.

        Args:
            X: A row for each sample, with NaN for a gap.
            y: Lab values: flat, or a column for each target. NaN where the lab gave none.
            groups: Samples that share a value here, such as a milk and its dilutions, are held out
                together while learners are compared. By default each sample is on its own.
            replicates: For each sample, the rows of readings whose mean is its row of `X`.
        """
        if y is None:
            raise InputError("SpectralRegressor requires y to be passed, but the target y is None.")
        y = check_array(y, dtype=float, ensure_2d=False, ensure_all_finite="allow-nan")
        if np.isnan(y).all(axis=0).any():
            raise InputError("A target is NaN in every sample: leave it out of y.")
        if self.board not in (boards := get_args(Board)):
            raise InputError(f"There is no board {self.board!r}: choose from {', '.join(boards)}.")
        if self.max_members < 1 or not 0 < self.share <= 1:
            raise InputError("max_members must be 1 or more, and share above 0 and at most 1.")
        data = self._checked(X, y, groups, replicates)
        candidates = find_candidates(self.learners, self.features, bool(self.wavelengths_nm_))
        with one_thread():
            fold = Fold(data, self.wavelengths_nm_)
            self.examples_, self.distance_, self.y_ndim_ = fold.rows, distance_program(fold), y.ndim
            targets = range(fold.labels.shape[1])
            compared = [compare_candidates(fold, target, candidates) for target in targets]
            self._blend_to_fit(fold, compared)
        return self

    def predict(self, X: Any) -> Floats:
        """A value for each row and target, in the shape of the `y` that it learnt from."""
        rows = fill_gaps(self._rows(X), self.examples_)
        values = side_by_side([own.blend.program for own in self.calibrations_]).run(rows)
        return values if self.y_ndim_ == 2 else values[:, 0]

    def to_program(self, novelty_limit: float, margins: Sequence[Margins]) -> Program:
        """A model's program: each target's value, low and high, then the novelty."""
        novelty = followed_by(self.distance_, weighted_sum([1 / novelty_limit]))
        factor = intervals.widening(novelty)
        triples = [
            intervals.with_interval(own.blend.program, factor, margin, own.bounds)
            for own, margin in zip(self.calibrations_, margins, strict=True)
        ]
        return side_by_side([*triples, novelty])

    def _blend_to_fit(self, fold: Fold, compared: list[Comparison]) -> None:
        """Give up members of the blends first, and then trees or stored samples."""
        self.size_, board = SizeBudget(self.max_members, self.share), self.board
        while self.size_.share >= _MIN_SHARE:
            self.calibrations_ = [_calibrate(fold, *own, self.size_) for own in enumerate(compared)]
            used = budget.share_used(self.to_program(1.0, [Margins(1, 1)] * len(compared)), board)
            if used <= 1:
                return
            self.size_ = self.size_.smaller(used)
        raise InputError(
            f"Even the smallest model of this table is too large for {board}: train on fewer "
            "targets or inputs, or for a larger board."
        )


def _calibrate(fold: Fold, target: int, compared: Comparison, size: SizeBudget) -> Calibration:
    leaderboard, blendable = compared
    blended, labels = blend(fold, target, blendable, size), fold.labels[:, target]
    contamination = max((candidate.contamination for candidate in blended.weights), default=0)
    doubtful = np.setdiff1d(np.flatnonzero(np.isfinite(labels)), fold.trusted(target))
    outliers = fold.outliers(contamination)
    return Calibration(
        blended, leaderboard, plausible_range(labels), doubtful.tolist(), outliers.tolist()
    )
