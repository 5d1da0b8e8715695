"""Rows that share a sample ID are readings of one sample."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.wording import quoted

Indices = NDArray[np.intp]

_ID_NAMES = ("sampleid", "sampleno", "samplenumber", "samplecode", "samplename", "sample", "id")


def names_the_id(title: str) -> bool:
    return plain(title) in _ID_NAMES


@dataclass(frozen=True, eq=False)
class Samples:
    """A table's samples, in the order in which they first appear."""

    table: Table
    id_column: int | None
    ids: tuple[str, ...]
    of_row: Indices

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
        """Each sample's one value. It may stand on any of its rows, but they must not disagree."""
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


def find_samples(table: Table, id_name: str | None = None) -> Samples:
    """Without an ID column, every row is a sample, numbered from 1."""
    column = table.require(id_name) if id_name else table.find(*_ID_NAMES)
    if column is None or not any(table.columns[column]):
        count = len(table.lines)
        return Samples(table, None, tuple(map(str, range(1, count + 1))), np.arange(count))
    numbers: dict[str, int] = {}
    of_row = [
        numbers.setdefault(cell or f"line {line}", len(numbers))
        for cell, line in zip(table.columns[column], table.lines, strict=True)
    ]
    return Samples(table, column, tuple(numbers), np.array(of_row))


def match_ids(ids: Sequence[str], others: Sequence[str]) -> Indices:
    """Where each ID is among the others, or -1.

    Spreadsheets turn 007 into 7 and people type s1 for S1, so those match too, unless either
    side has two IDs that differ in no other way.
    """
    exact = {other: place for place, other in enumerate(others)}
    loose = {_loosely(other): place for other, place in exact.items()}
    keys = [_loosely(each) for each in ids]
    for side in (keys, map(_loosely, others)):
        loose.update({key: -1 for key, count in Counter(side).items() if count > 1})
    return np.array(
        [exact.get(each, loose.get(key, -1)) for each, key in zip(ids, keys, strict=True)]
    )


def _loosely(sample_id: str) -> str:
    number = re.fullmatch(r"0*(\d+)(\.0)?", sample_id)
    return number[1] if number else sample_id.casefold()
