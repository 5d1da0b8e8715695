"""A table of text cells that remembers each row's line number, for messages."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property
from itertools import islice

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables.numbers import (
    DecimalMark,
    first_ambiguous,
    marks_proven,
    parse_number,
    parse_numbers,
    settle_points,
)
from milkspec_models.tables.times import UnreadableTimeError, is_clock, parse_times
from milkspec_models.wording import named, quoted


def plain(name: str) -> str:
    """A name without case or punctuation: "Fat (%)" gives "fatpct"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold().replace("%", "pct"))


def heading_key(heading: str) -> str:
    """A key that is equal for two spellings of a heading, even one that is all punctuation."""
    return plain(heading) or heading


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # of the file, for messages
    header: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    lines: tuple[int, ...]  # of each row in the file, from 1
    short_rows: dict[int, int] = field(default_factory=dict)  # the cells in rows that end early
    separator: str | None = None  # a workbook has none
    decimal: DecimalMark | None = None  # settles 1.234 and 1,234, whatever other cells say
    notes: tuple[str, ...] = ()
    units: tuple[str, ...] = ()  # from a second row of the header
    meanings: Mapping[str, str] = field(default_factory=dict)  # the user's, by `heading_key`

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    @cached_property
    def titles(self) -> list[str]:
        """Of the columns that have a heading or a value."""
        filled = (c for c, cells in enumerate(self.columns) if self.header[c] or any(cells))
        return list(map(self.title, filled))

    def title(self, column: int) -> str:
        """What a message or an option calls a column, even one with a blank heading."""
        return self.header[column] or f"column {column + 1}"

    def heading(self, column: int) -> str:
        """With its unit, if a row of units gives one."""
        unit = self.units[column] if self.units else ""
        return f"{self.header[column]} ({unit})".strip() if unit else self.header[column]

    def meaning(self, column: int) -> str | None:
        return self.meanings.get(heading_key(self.title(column))) if self.meanings else None

    def holds_numbers(self, column: int) -> bool:
        """Whether most of a column's first 50 values are numbers."""
        values = map(parse_number, islice(filter(None, self.columns[column]), 50))
        numbers = [value is not None for value in values if value is None or math.isfinite(value)]
        return 2 * sum(numbers) > len(numbers)

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the table has, however it is spelled."""
        for name in names:
            found = [i for i, title in enumerate(self.header) if title == name]
            found = found or [i for i, key in enumerate(self._keys) if key and key == plain(name)]
            if len(found) > 1:
                raise MilkspecError(
                    f"{self.name} has {len(found)} columns named {quoted(name)}: keep one."
                )
            if found:
                return found[0]
        return None

    def require(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise MilkspecError(
                f"{self.name} has no column {quoted(name)}: choose from {named(self.titles, 12)}."
            )
        return column

    def numbers(self, column: int) -> Floats:
        """A column's values, with NaN where a cell is blank or says that it has none."""
        cells: Sequence[str] = self.columns[column]
        if self.separator is None:  # a workbook's numbers arrive with a point in any language
            cells = settle_points(cells)
        values = parse_numbers(cells, self.decimal or self._decimal_mark(column, cells))
        for row in np.flatnonzero(np.isinf(values)):
            raise self.refusal(row, column, "is not a number: correct it or leave the cell blank")
        return values

    def times(self, column: int, zone: tzinfo | None = None) -> list[datetime | None]:
        """A column's times, parsed by `parse_times`. A `date` column may supply the dates."""
        cells: Sequence[str] = self.columns[column]
        if is_clock(next(filter(None, cells), "")) and (days := self.find("date")) is not None:
            pairs = zip(self.columns[days], cells, strict=True)
            cells = [clock and f"{day.removesuffix(' 00:00:00')} {clock}" for day, clock in pairs]
        try:
            return parse_times(cells, zone)
        except UnreadableTimeError as error:
            raise MilkspecError(
                f"{self.place(error.row)}: {quoted(cells[error.row])} in column "
                f"{quoted(self.header[column])} {error}."
            ) from None

    def refusal(self, row: int | np.integer, column: int, complaint: str) -> MilkspecError:
        cell, title = self.columns[column][row], self.title(column)
        return MilkspecError(
            f"{self.place(int(row))}: {quoted(cell)} in column {quoted(title)} {complaint}."
        )

    def _decimal_mark(self, column: int, cells: Sequence[str]) -> DecimalMark:
        """The decimal mark shown by this column's other cells, or else by the other columns."""
        marks = marks_proven(cells)
        if self.separator is None:
            marks.discard(
                "."
            )  # a workbook's real numbers always have a point, so it proves nothing
        if len(marks) != 1 and (cell := first_ambiguous(cells)):
            if self.separator and not marks:
                marks = set(self._marks_proven)
            if self.separator == "," and not marks and "," not in "".join(cells):
                return "."
            if len(marks) != 1:
                raise self.refusal(
                    next(row for row, text in enumerate(cells) if cell in text),
                    column,
                    f"could have decimals or thousands: give {option('decimal', '.')} or "
                    f"{option('decimal', ',')}",
                )
        return "," if marks == {","} else "."

    @cached_property
    def _marks_proven(self) -> frozenset[DecimalMark]:
        return frozenset(mark for cells in self.columns for mark in marks_proven(cells))

    @cached_property
    def _keys(self) -> list[str]:
        return [plain(self.title(column)) for column in range(len(self.header))]
