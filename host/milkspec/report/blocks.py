"""The building blocks of a report. `html` writes them as a page, and `text` prints them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

Cell: TypeAlias = str | float | None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Points:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Figure:
    title: str
    svg: str  # marked as safe
    caption: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: bool = True  # a table that is too long to read is only offered as CSV
    digits: int = 3
    decimals: Mapping[str, int] = field(default_factory=dict)  # by heading, instead of `digits`

    def is_numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) for row in self.rows)

    def texts(self) -> list[list[str]]:
        decimals = [self.decimals.get(heading) for heading in self.header]
        return [
            [shown(cell, self.digits, places) for cell, places in zip(row, decimals, strict=True)]
            for row in self.rows
        ]


# Text is a paragraph. A list of figures or of points stands side by side where there is room.
Block: TypeAlias = str | Heading | Table | list[Figure] | list[Points]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def shown(cell: Cell, digits: int = 3, decimals: int | None = None) -> str:
    if cell is None or isinstance(cell, str):
        return "-" if cell is None else cell
    if decimals is None and (isinstance(cell, int) or abs(cell) >= 10 ** (digits - 1) or cell == 0):
        decimals = 0
    return format(cell, f"#.{digits}g" if decimals is None else f"z,.{decimals}f").removesuffix(".")


def percent(share: float) -> str:
    return f"{100 * share:.0f}\N{NO-BREAK SPACE}%"
