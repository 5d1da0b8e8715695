"""Rows that share a sample ID are readings of one sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.tables.column_report import SAMPLE_ID
from milkspec_models.tables.table import Table
from milkspec_models.wording import quoted


@dataclass(frozen=True, eq=False)
class Samples:
    """A table's samples, in the order in which they first appear."""

    table: Table
    id_column: int | None
    ids: tuple[str, ...]
    of_row: Indices

    @property
    def meanings(self) -> dict[int, str]:
        return {} if self.id_column is None else {self.id_column: SAMPLE_ID}

    def mean(self, readings: Floats) -> Floats:
        """The mean of each sample's rows, over the values that are there."""
        sums, counts = np.zeros((2, len(self.ids), readings.shape[1]))
        np.add.at(sums, self.of_row, np.nan_to_num(readings))
        np.add.at(counts, self.of_row, np.isfinite(readings).astype(float))
        means: Floats = sums / np.where(counts, counts, np.nan)
        return means

    def split(self, readings: Floats) -> list[Floats]:
        ends = np.cumsum(np.bincount(self.of_row))
        return np.split(readings[np.argsort(self.of_row, kind="stable")], ends[:-1])

    def label(self, column: int, values: Floats) -> Floats:
        """One value for each sample. It may be on any of the sample's rows, but they must agree."""
        rows = self._first_rows(np.isfinite(values))
        for row in np.flatnonzero(np.abs(values - values[rows][self.of_row]) > 0):
            first, cells = rows[self.of_row[row]], self.table.columns[column]
            raise MilkspecError(
                f"{self.table.name}, lines {self.table.lines[first]} and {self.table.lines[row]} "
                f"are both sample {quoted(self.ids[self.of_row[row]])} but have "
                f"{quoted(cells[first])} and {quoted(cells[row])} in column "
                f"{quoted(self.table.header[column])}: correct one, or give them different IDs."
            )
        return values[rows]

    def category(self, column: int) -> list[str]:
        """Like `label`, for text. Letter case makes no difference; the first spelling is kept."""
        cells = self.table.columns[column]
        first_rows: dict[str, int] = {}
        codes = [
            first_rows.setdefault(cell.casefold(), row) if cell else np.nan
            for row, cell in enumerate(cells)
        ]
        agreed = self.label(column, np.array(codes, float))
        return [cells[int(row)] if row >= 0 else "" for row in agreed.tolist()]

    def text(self, column: int) -> list[str]:
        """The first cell of each sample that is not blank."""
        cells = self.table.columns[column]
        rows = self._first_rows(np.fromiter(map(bool, cells), bool, len(cells)))
        return [cells[row] for row in rows.tolist()]

    def _first_rows(self, filled: NDArray[np.bool_]) -> Indices:
        """Each sample's first filled row, or its first row if none is."""
        count = len(filled)
        ranks = np.full(len(self.ids), 2 * count)
        np.minimum.at(ranks, self.of_row, np.arange(count) + count * ~filled)
        return np.asarray(ranks % count)


def group_rows(table: Table, column: int | None) -> Samples:
    """By the IDs in a column. Without one, every row is a sample, numbered from 1."""
    if column is None:
        count = len(table.lines)
        return Samples(table, None, tuple(map(str, range(1, count + 1))), np.arange(count))
    numbers: dict[str, int] = {}
    of_row = [
        numbers.setdefault(cell or f"line {line}", len(numbers))
        for cell, line in zip(table.columns[column], table.lines, strict=True)
    ]
    return Samples(table, column, tuple(numbers), np.array(of_row))
