"""Samples ready to learn from: one row each, with replicates already averaged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.model import Inputs
from milkspec_models.tables.column_report import ColumnReport
from milkspec_models.tables.kinds import MILK_KIND_HEADINGS
from milkspec_models.tables.table import plain
from milkspec_models.wording import folded

MIN_SAMPLES_OF_A_KIND = 20


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What an estimator's `fit` takes. Index it with row numbers for some of the samples."""

    X: Floats
    y: Any
    groups: Indices
    replicates: Sequence[Floats] = ()

    def __getitem__(self, rows: Indices) -> "TrainingData":
        replicates = [self.replicates[row] for row in rows] if len(self.replicates) else ()
        return TrainingData(self.X[rows], self.y[rows], self.groups[rows], replicates)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table that has been read. `X`, `y` and `groups` are as scikit-learn takes them."""

    inputs: Inputs
    sample_ids: tuple[str, ...]
    rows: Floats  # samples × inputs, NaN where a band is missing or saturated
    labels: dict[str, Floats]  # by target, NaN where the lab gave no value
    groups: tuple[str, ...] | None = None  # samples of one group stay on one side of a split
    replicates: tuple[Floats, ...] = ()  # each sample's own readings, if any sample has several
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the rest, as text
    simulated: bool = False
    notes: tuple[str, ...] = ()  # what reading the table left out or assumed, for the user
    # If the targets are classes, their names by target. A label is then an index into them.
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    column_reports: tuple[ColumnReport, ...] = ()  # one for each file that was read

    def __repr__(self) -> str:
        samples, inputs = self.rows.shape
        return f"<Dataset of {samples:,} samples, {inputs} inputs and targets {list(self.labels)}>"

    @property
    def X(self) -> Floats:
        return self.rows

    @property
    def y(self) -> Any:
        """A column for each target, or a flat array for one. Classes are given by name."""
        columns = dict(self.labels)
        for target, names in self.classes.items():
            codes = np.nan_to_num(self.labels[target], nan=-1).astype(int)
            columns[target] = np.array([*names, None])[codes]
        y = np.column_stack(list(columns.values()))
        return y[:, 0] if len(columns) == 1 else y

    def milk_kinds(self) -> list[str]:
        """The kinds of milk with enough samples to train on. "" stands for rows that name none."""
        titles = (title for title in self.columns if plain(title) in MILK_KIND_HEADINGS)
        cells = self.columns.get(next(titles, ""), ("",))
        counts = Counter(folded(cell) for cell in cells)
        enough = min(MIN_SAMPLES_OF_A_KIND, max(counts.values()))
        return sorted(kind for kind, count in counts.items() if count >= enough)

    def labelled(self, target: str) -> Indices:
        """The rows that have a lab value for it."""
        return np.flatnonzero(np.isfinite(self.labels[target]))

    def training_data(self, groups: Indices, target: str | None = None) -> TrainingData:
        """All rows with a column for each target, or else the rows labelled for that one."""
        y = self.labels[target] if target else np.column_stack(list(self.labels.values()))
        whole = TrainingData(self.rows, y, groups, self.replicates)
        return whole[self.labelled(target)] if target else whole

    def group_names(self, groups: Indices) -> Any:
        """For each row, its stated group or else the number of the one that was guessed."""
        return np.array(self.groups or groups + 1, dtype=str)

    def narrowed(self, columns: Sequence[int]) -> "Dataset":
        """With only these inputs, which are given in ascending order."""
        bands, features = self.inputs.wavelengths_nm, self.inputs.features
        inputs = replace(
            self.inputs,
            wavelengths_nm=tuple(bands[at] for at in columns if at < len(bands)),
            features=tuple(features[at - len(bands)] for at in columns if at >= len(bands)),
        )
        replicates = tuple(readings[:, columns] for readings in self.replicates)
        return replace(self, inputs=inputs, rows=self.rows[:, columns], replicates=replicates)
