"""What a study found, as plain data."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.catalogue import Candidate

Validation = Literal["5", "loo", "group", "group5"]
VALIDATIONS: dict[Validation, str] = {
    "5": "five random folds",
    "loo": "leave-one-out",
    "group": "leave-one-group-out",
    "group5": "five grouped folds",
}


@dataclass(frozen=True, eq=False)
class Row:
    """A candidate's outcome. Arrays have an entry for each sample of its `TargetStudy`."""

    candidate: Candidate
    figures: dict[str, Any]  # under the same keys as a trained target's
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
class FewerBands:
    """Errors on five grouped folds."""

    method: str  # the learner, in words
    baseline_rmse: float  # of guessing the mean
    counts: tuple[BandCount, ...]  # ascending; the last has every band
    dies: tuple[DieChoice, ...]  # empty unless the bands are the sensor's


@dataclass(frozen=True, eq=False)
class TargetStudy:
    """An amount or a class, on the samples that have a lab value for it. Rows are best first."""

    name: str
    sample_ids: tuple[str, ...]
    groups: tuple[str, ...] | None
    folds: Indices  # the fold that held each sample out
    reference: Floats
    grid: list[Row]  # every feature set × learner × contamination
    five_fold: list[Row]  # Table 12: each feature set's best on five random folds, if run
    ablation: list[Row]  # each family of inputs alone, which does not compete
    # On the five grouped folds that `train` uses; None if not asked for or not possible.
    grouped: Row | None  # the winner, for an amount
    train: dict[str, Any] | None  # its figures
    fewer_bands: FewerBands | None

    @property
    def leaderboard(self) -> list[Row]:
        """Tables 5-10: each feature set × learner at its best."""
        return best_of_each(self.grid, lambda own: (own.features, own.learner))

    @property
    def winner(self) -> Row:
        return self.grid[0]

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
    of_classes: bool
    simulated: bool
    notes: tuple[str, ...]  # what the reader should know of the groups and the figures


def best_of_each(ranked: Iterable[Row], kind: Callable[[Candidate], Hashable]) -> list[Row]:
    best: dict[Hashable, Row] = {}
    for row in ranked:
        best.setdefault(kind(row.candidate), row)
    return list(best.values())
