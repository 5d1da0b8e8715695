"""`SpectralRegressor`: the whole training procedure for amounts, as a scikit-learn estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.dilution import FAT, UNWATERED_PCT, WATER
from milkspec_models.errors import InputError
from milkspec_models.intake.calibration import Intake, fit_intake
from milkspec_models.intake.signals import Signal, linear_signals
from milkspec_models.learners.base import SpectralEstimator, one_thread
from milkspec_models.learners.blend import Blend, SizeBudget, blend, plausible_range
from milkspec_models.learners.catalogue import Candidate, as_names
from milkspec_models.learners.search import (
    CandidateRanking,
    Entry,
    compare_candidates,
    find_candidates,
)
from milkspec_models.model import Board, budget
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Clip
from milkspec_models.options import option
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.validation import intervals
from milkspec_models.validation.novelty import distance_program

_MIN_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class Calibration:
    """What was learnt for one target. Rows are those of the training data."""

    program: Program  # of its value
    method: str
    weights: dict[Candidate, float]  # in the blend; empty if that is not used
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
        water_column: The column of `y` that holds added water in percent, if the model is for an
            intake where most milk has none. By default the model suits milk like the table's.
        fat_column: With `water_column`, the column that holds fat in percent.
        unwatered_pct: With `water_column`, how much of the intake's milk is unwatered.

    Attributes:
        calibrations_: For each target, its method, leaderboard, doubtful rows and outliers.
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
        water_column: int | None = None,
        fat_column: int | None = None,
        unwatered_pct: float = UNWATERED_PCT,
    ) -> None:
        self.learners, self.features, self.wavelengths_nm = learners, features, wavelengths_nm
        self.board, self.max_members, self.share = board, max_members, share
        self.water_column, self.fat_column = water_column, fat_column
        self.unwatered_pct = unwatered_pct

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
        if not 0 <= self.unwatered_pct < 100:
            raise InputError(f"{option('unwatered_pct')} must be from 0 to under 100.")
        if not {self.water_column, self.fat_column} <= {None, *range(np.size(y[0]))}:
            raise InputError("water_column and fat_column must be columns of y, counted from 0.")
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
        """A value for each row and target, in the shape of the `y` that it was trained on.

        Args:
            X: As for `fit`. A DataFrame's columns are matched by name. A row of gaps gives NaN.
        """
        rows = self._rows(X)
        program = side_by_side([own.program for own in self.calibrations_])
        values = program.run(fill_gaps(rows, self.examples_))
        values[np.isnan(rows).all(axis=1)] = np.nan
        return values if self.y_ndim_ == 2 else values[:, 0]

    def errors(self, rows: Floats, labels: Floats) -> Floats:
        """By row and target, the errors from which `to_program` wants its margins."""
        if self.intake_:
            return self.intake_.errors(fill_gaps(rows, self.examples_), labels)
        return self.predict(rows).reshape(labels.shape) - labels

    def to_program(self, novelty_limit: float, margins: Sequence[float]) -> Program:
        """A model's program: each target's value, low and high, then the novelty."""
        novelty = followed_by(self.distance_, weighted_sum([1 / novelty_limit]))
        factor = intervals.widening(novelty)
        if self.intake_:
            triples = self.intake_.triples(factor, margins)
        else:
            pairs = zip(self.calibrations_, margins, strict=True)
            triples = side_by_side(
                [intervals.with_interval(own.program, factor, margin) for own, margin in pairs]
            )
        bounds = np.repeat([own.bounds for own in self.calibrations_], 3, axis=0)
        return side_by_side([followed_by(triples, Clip(*bounds.T)), novelty])

    def _blend_to_fit(self, fold: Fold, compared: list[CandidateRanking]) -> None:
        """Shrink it to fit the board: drop blend members first, then trees or stored samples."""
        self.size_, board = SizeBudget(self.max_members, self.share), self.board
        intake_of = self._intake_fitter(fold)
        while self.size_.share >= _MIN_SHARE:
            blends = [blend(fold, at, fits, self.size_) for at, (_, fits) in enumerate(compared)]
            self.intake_ = intake_of(blends)
            self.calibrations_ = [
                _calibrate(fold, target, leaderboard, blends[target], self.intake_)
                for target, (leaderboard, _) in enumerate(compared)
            ]
            used = budget.share_used(self.to_program(1.0, [1.0] * len(compared)), board)
            if used <= 1:
                return
            self.size_ = self.size_.smaller(used)
        raise InputError(
            f"Even the smallest model of this table is too large for {board}: train on fewer "
            "targets or inputs, or for a larger board."
        )

    def _intake_fitter(self, fold: Fold) -> Callable[[Sequence[Blend]], Intake | None]:
        """The linear signals are the same for blends of any size."""
        water, fat, unwatered = self.water_column, self.fat_column, self.unwatered_pct / 100
        if water is None or not unwatered:
            return lambda blends: None
        linear, labels = linear_signals(fold, water, fat)

        def fit(blends: Sequence[Blend]) -> Intake | None:
            signals = [[Signal(str(own), own.program, own.held_out)] for own in blends]
            for target in () if as_names(self.learners) or as_names(self.features) else linear:
                signals[target].insert(0, linear[target])
            return fit_intake(signals, labels, fold.groups, water, fat, unwatered)

        return fit


def regressor_for(dataset: Dataset, **settings: Any) -> SpectralRegressor:
    """The one that `train` fits: it knows the dataset's bands, and which targets are which."""
    columns = {name: column for column, name in enumerate(dataset.labels)}
    settings |= {"water_column": columns.get(WATER), "fat_column": columns.get(FAT)}
    return SpectralRegressor(wavelengths_nm=dataset.inputs.wavelengths_nm, **settings)


def _calibrate(
    fold: Fold, target: int, leaderboard: list[Entry], blended: Blend, intake: Intake | None
) -> Calibration:
    program, method, weights = blended.program, str(blended), blended.weights
    labels = fold.labels[:, target]
    bounds, believed = plausible_range(labels), fold.trusted(target)
    if intake:
        believed = np.flatnonzero(np.isfinite(intake.labels[:, target]))
        program = followed_by(intake.value(target), Clip(*bounds[:, None]))
        weights = weights if intake.method(target) == method else {}
        method = intake.method(target)
    contamination = max((candidate.contamination for candidate in weights), default=0)
    doubtful = np.setdiff1d(np.flatnonzero(np.isfinite(labels)), believed)
    outliers = fold.outliers(contamination)
    return Calibration(
        program, method, weights, leaderboard, bounds, doubtful.tolist(), outliers.tolist()
    )
