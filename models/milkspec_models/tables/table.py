"""A table of text cells, and an account of what has been read from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables import numbers
from milkspec_models.tables.numbers import DecimalMark
from milkspec_models.wording import folded, named, quoted


def plain(name: str) -> str:
    """A name without case or punctuation: "Fat (%)" gives "fatpct"."""
    return re.sub(r"[\W_]", "", folded(name).casefold().replace("%", "pct"))


def heading_key(heading: str) -> str:
    """A key that is equal for two spellings of a heading, even one that is all punctuation."""
    return plain(heading) or heading


@dataclass(eq=False)
class TextTable:
    name: str  # of the file, for messages
    header: tuple[str, ...]
    columns: tuple[tuple[str, ...], ...]
    lines: tuple[int, ...]  # of each row in the file, from 1
    short_rows: dict[int, int] = field(default_factory=dict)  # the cells in rows that end early
    units: tuple[str, ...] = ()  # from a second row of the header
    caption: str = ""  # the text above the header
    separator: str | None = None  # a workbook has none
    decimal: DecimalMark | None = None  # settles 1.234 and 1,234, whatever other cells say
    meanings: Mapping[str, str] = field(default_factory=dict)  # the user's, by `heading_key`
    taken: dict[int, str] = field(default_factory=dict)  # what each column has been read as
    notes: list[str] = field(default_factory=list)  # what has been left out, assumed or converted

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    @cached_property
    def titles(self) -> dict[int, str]:
        """What messages and options call each column that has a heading or a value."""
        return {
            column: title or f"column {column + 1}"
            for column, title in enumerate(self.header)
            if title or any(self.columns[column])
        }

    def untaken(self) -> list[int]:
        return [column for column in self.titles if column not in self.taken]

    def heading(self, column: int) -> str:
        """With its unit, if a row of units gives one."""
        unit = self.units[column] if self.units else ""
        return f"{self.header[column]} ({unit})".strip() if unit else self.header[column]

    def meaning(self, column: int) -> str | None:
        return self.meanings.get(heading_key(self.titles[column])) if self.meanings else None

    def holds_numbers(self, column: int) -> bool:
        """Whether most of a column's first 50 values are numbers."""
        cells = list(islice(filter(None, self.columns[column]), 50))
        words = sum(numbers.parse_number(cell) is None for cell in cells)
        return sum(map(numbers.is_number, cells)) > words

    def place(self, row: int) -> str:
        return f"{self.name}, line {self.lines[row]}"

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that the table has, however it is spelled."""
        for name in names:
            found = self._by_key.get(heading_key(name), [])
            found = [column for column in found if self.header[column] == name] or found
            if len(found) > 1:
                raise MilkspecError(
                    f"{self.name} has {len(found)} columns named {quoted(name)}: keep one."
                )
            if found:
                return found[0]
        return None

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            choices = named([*self.titles.values()], 12)
            raise MilkspecError(f"{self.name} has no column {quoted(name)}: choose from {choices}.")
        return column

    def numbers(self, column: int) -> Floats:
        """A column's values, with NaN where a cell is blank or says that it has none."""
        cells: Sequence[str] = self.columns[column]
        if self.separator is None:  # a workbook's numbers arrive with a point in any language
            cells = numbers.settle_points(cells)
        values = numbers.parse_numbers(cells, self.decimal or self._decimal_mark(column, cells))
        for row in np.flatnonzero(np.isinf(values)):
            raise self.refusal(row, column, "is not a number: correct it or leave the cell blank")
        return values

    def refusal(
        self, row: int | np.integer, column: int, complaint: str, cells: Sequence[str] = ()
    ) -> MilkspecError:
        cell, title = (cells or self.columns[column])[int(row)], self.titles[column]
        return MilkspecError(
            f"{self.place(int(row))}: {quoted(cell)} in column {quoted(title)} {complaint}."
        )

    def _decimal_mark(self, column: int, cells: Sequence[str]) -> DecimalMark:
        """The decimal mark shown by this column's other cells, or else by the other columns."""
        marks = numbers.marks_proven(cells)
        if self.separator is None:
            marks.discard(".")  # a workbook's true numbers have a point in any language
        if len(marks) != 1 and (cell := numbers.first_ambiguous(cells)):
            if self.separator and not marks:
                marks = self._marks_proven
            if self.separator == "," and not marks and "," not in "".join(cells):
                return "."
            if len(marks) != 1:
                row = next(row for row, text in enumerate(cells) if cell in text)
                advice = f"give {option('decimal', '.')} or {option('decimal', ',')}"
                raise self.refusal(row, column, f"could have decimals or thousands: {advice}")
        return "," if marks == {","} else "."

    @cached_property
    def _marks_proven(self) -> set[DecimalMark]:
        return {mark for cells in self.columns for mark in numbers.marks_proven(cells)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, title in self.titles.items():
            columns.setdefault(heading_key(title), []).append(column)
        return columns
