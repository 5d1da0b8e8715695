"""Rows that share a sample ID are readings of one sample."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.tables.column_report import SAMPLE_ID
from milkspec_models.tables.table import TextTable
from milkspec_models.wording import folded, quoted


@dataclass(frozen=True, eq=False)
class Samples:
    table: TextTable
    id_column: int | None
    ids: tuple[str, ...]
    of_row: Indices  # -1 for a row of a lab's file that belongs to none of these samples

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

    def dissenting_rows(self, values: Floats) -> Indices:
        """The rows whose value differs from their sample's first. NaN differs from nothing."""
        firsts = np.append(values, np.nan)[self._first_rows(np.isfinite(values))]
        return np.flatnonzero(np.abs(values - np.append(firsts, np.nan)[self.of_row]) > 0)

    def label(self, column: int, values: Floats) -> Floats:
        """One value for each sample. It may be on any of the sample's rows, but they must agree."""
        table, firsts = self.table, self._first_rows(np.isfinite(values))
        for row in self.dissenting_rows(values):
            first, cells = firsts[self.of_row[row]], table.columns[column]
            raise MilkspecError(
                f"{table.name}, lines {table.lines[first]} and {table.lines[row]} are both sample "
                f"{quoted(self.ids[self.of_row[row]])} but have {quoted(cells[first])} and "
                f"{quoted(cells[row])} in column {quoted(table.titles[column])}: correct one, or "
                "give them different IDs."
            )
        return np.append(values, np.nan)[firsts]

    def category(self, column: int) -> list[str]:
        """Like `label`, for text. Letter case makes no difference; the first spelling is kept."""
        cells = self.table.columns[column]
        agreed = self.label(column, first_row_alike(cells, folded))
        return [cells[int(row)] if row >= 0 else "" for row in agreed.tolist()]

    def text(self, column: int) -> tuple[str, ...]:
        """The first cell of each sample that is not blank."""
        cells = (*self.table.columns[column], "")
        rows = self._first_rows(np.fromiter(map(bool, cells), bool, len(cells)))
        return tuple(cells[row] for row in rows.tolist())

    def _first_rows(self, filled: NDArray[np.bool_]) -> Indices:
        """Each sample's first filled row, or -1."""
        rows, firsts = np.flatnonzero(filled), np.full(len(self.ids) + 1, -1)
        samples, places = np.unique(self.of_row[rows], return_index=True)
        firsts[samples] = rows[places]
        return firsts[:-1]


def first_row_alike(cells: Sequence[str], key: Callable[[str], Hashable]) -> Floats:
    """For each cell, the first row that has the same key, or NaN if its key is blank."""
    keys = {cell: key(cell) for cell in set(cells)}
    firsts: dict[Hashable, float] = {"": np.nan}
    return np.array([firsts.setdefault(keys[cell], row) for row, cell in enumerate(cells)], float)


def group_rows(table: TextTable, column: int | None) -> Samples:
    """By the IDs in a column. Without one, every row is a sample, numbered from 1."""
    if column is None:
        count = len(table.lines)
        return Samples(table, None, tuple(map(str, range(1, count + 1))), np.arange(count))
    table.taken[column] = SAMPLE_ID
    numbers: dict[str, int] = {}
    of_row = [
        numbers.setdefault(cell or f"line {line}", len(numbers))
        for cell, line in zip(table.columns[column], table.lines, strict=True)
    ]
    return Samples(table, column, tuple(numbers), np.array(of_row))
