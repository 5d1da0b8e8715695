"""What a study found, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.catalogue import Settings
from milkspec_models.study.validations import Validation
from milkspec_models.validation.class_metrics import class_grade
from milkspec_models.validation.metrics import Scores


@dataclass(frozen=True)
class Statistics:
    """A target's lab values, as in the paper's Table 2."""

    samples: int
    minimum: float
    maximum: float
    mean: float
    sd: float


@dataclass(frozen=True)
class Recipe:
    """One cell of the grid."""

    target: str
    features: str
    learner: str
    contamination: float
    settings: Settings = ()  # from the learner's own grid, if it has one


@dataclass(frozen=True, eq=False)
class Row:
    """A recipe's outcome. Arrays have an entry for each sample of its `TargetStudy`."""

    recipe: Recipe
    scores: Scores
    predicted: Floats  # out of fold
    removed: Floats  # the share of the training splits with this sample that dropped it


@dataclass(frozen=True)
class BandCount:
    bands: int
    rmse: float  # each fold chose its own bands
    wavelengths_nm: tuple[float, ...]  # what the same selection chooses from all samples


@dataclass(frozen=True)
class DieChoice:
    die: str
    wavelengths_nm: tuple[float, ...]
    rmse_without: float
    rmse_alone: float


@dataclass(frozen=True)
class CheaperSensors:
    """Errors on five grouped folds."""

    method: str  # the learner, in words
    baseline_rmse: float  # of guessing the mean
    counts: tuple[BandCount, ...]  # ascending; the last has every band
    dies: tuple[DieChoice, ...]  # empty unless the bands are the sensor's


@dataclass(frozen=True, eq=False)
class TargetStudy:
    """One target, on the samples that have a lab value for it."""

    name: str
    statistics: Statistics
    sample_ids: tuple[str, ...]
    groups: tuple[str, ...] | None
    folds: Indices  # the fold that held each sample out
    reference: Floats
    # Each tuple of rows is in order of merit: least MAPE, then greatest R².
    grid: tuple[Row, ...]  # every feature set × learner × contamination
    leaderboard: tuple[Row, ...]  # Tables 5-10: each feature set × learner at its best
    five_fold: tuple[Row, ...]  # Table 12: each feature set's best on five random folds, if run
    # On the five grouped folds that `train` uses; None if not asked for or not possible.
    grouped: Row | None = None  # the winner's recipe
    train: Scores | None = None
    cheaper: CheaperSensors | None = None
    ablation: tuple[Row, ...] = ()  # each family of inputs alone, which does not compete

    @property
    def winner(self) -> Row:
        return self.leaderboard[0]

    def rmse_of_means(self, row: Row) -> float | None:
        """As the honey paper scores: once for each preparation, by its mean prediction.

        A preparation is the samples of one group and one lab value. None if none has several.
        """
        if self.groups is None:
            return None
        groups = np.unique(self.groups, return_inverse=True)[1]
        members = np.unique([groups, self.reference], axis=1, return_inverse=True)[1].ravel()
        means = np.bincount(members, row.predicted - self.reference) / np.bincount(members)
        return float(np.sqrt(np.mean(means**2))) if len(means) < len(members) else None

    @property
    def outliers(self) -> tuple[str, ...]:
        """The samples that the winner dropped from most of the training splits that had them."""
        pairs = zip(self.sample_ids, self.winner.removed, strict=True)
        return tuple(sample_id for sample_id, share in pairs if share >= 0.5)


@dataclass(frozen=True, eq=False)
class Study:
    validation: Validation
    targets: tuple[TargetStudy, ...]
    simulated: bool = False
    notes: tuple[str, ...] = ()  # what the reader should know of the groups and the figures


@dataclass(frozen=True, eq=False)
class ClassRow:
    features: str
    learner: str
    predicted: Indices  # out of fold, for each sample that has a class
    figures: dict[str, Any]  # from `class_figures`

    @property
    def grade(self) -> str:
        return class_grade(self.figures)


@dataclass(frozen=True, eq=False)
class ClassTargetStudy:
    name: str
    leaderboard: tuple[ClassRow, ...]  # the greatest macro F1 first, and then accuracy
    ablation: tuple[ClassRow, ...]  # each family of inputs alone, in the same order
    train: ClassRow | None  # on its five grouped folds


@dataclass(frozen=True, eq=False)
class ClassStudy:
    validation: Validation
    targets: tuple[ClassTargetStudy, ...]
    simulated: bool
    notes: tuple[str, ...]
