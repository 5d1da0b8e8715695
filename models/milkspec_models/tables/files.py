"""A CSV, TSV or .xlsx file as a `Table`, without the titles and totals around it."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.delimited import Rows, read_delimited
from milkspec_models.tables.limits import MAX_BYTES, check_shape, check_size
from milkspec_models.tables.numbers import DecimalMark, parse_number
from milkspec_models.tables.table import Table, heading_key, plain
from milkspec_models.tables.workbook import read_sheets
from milkspec_models.wording import counted, named, quoted

_ZIP_SIGNATURE = b"PK\x03\x04"
# Excel keeps both its old workbooks and those with a password in a compound file.
_COMPOUND_FILE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_HEADER_WITHIN_ROWS = 100
_MIN_COLUMNS_OF_A_LOG = 6
_UNIT = re.compile(
    r".*[%‰°].*|.*/ ?(100 ?)?[a-zµ]+\d?|[(\[].*[)\]]|x ?10+|cm\W{0,2}[1¹]"
    r"|units?|counts?|a\.?u\.?|pct|percent|(deg ?|m|o)?c"
    r"|[mµunk]?[glsma]|(\d{3,4}([.,]\d+)? ?)?nm",
    re.IGNORECASE,
)
_SUMMARIES = {
    *("total", "totals", "grandtotal", "subtotal", "sum", "count", "min", "max"),
    *("mean", "average", "avg", "median", "sd", "std", "stdev", "stddev"),
}


def read_table(
    path: Path,
    *,
    expected: Callable[[str], bool] = bool,
    sheet: str | None = None,
    decimal: DecimalMark | None = None,
    meanings: Mapping[str, str] | None = None,
) -> Table:
    """Read the table in a file.

    `expected` says whether a cell is the name of a column that the caller wants. It tells the
    header from the details above it, and the table's sheet from the others.
    """
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    check_size(path.name, len(content), MAX_BYTES, "bytes")
    _refuse_other_formats(path.name, content)
    try:
        if content.startswith(_ZIP_SIGNATURE):
            separator = None
            rows, notes = _choose_sheet(path.name, content, sheet, expected)
        else:
            notes = []
            rows, separator = read_delimited(path.name, content)
        table = _tabulate(path.name, rows, expected, notes)
    except MemoryError:
        rows = []  # free the memory, so that the error can be raised
        raise MilkspecError(
            f"{path.name} needs more memory than this computer has free: split it, or delete "
            "what is not needed."
        ) from None
    keyed = {heading_key(heading): meaning for heading, meaning in (meanings or {}).items()}
    return replace(table, separator=separator, decimal=decimal, notes=tuple(notes), meanings=keyed)


def _refuse_other_formats(name: str, content: bytes) -> None:
    if content.startswith(_COMPOUND_FILE_SIGNATURE):
        if _ENCRYPTED in content:
            raise MilkspecError(f"{name} has a password: open it, and save a copy without one.")
        raise MilkspecError(
            f'{name} is in an old Office format, such as .xls: save it as .xlsx or as "CSV UTF-8".'
        )
    if content.startswith(b"%PDF"):
        raise MilkspecError(f"{name} is a PDF: ask for the table as an .xlsx or CSV file.")


def _choose_sheet(
    name: str, content: bytes, sheet: str | None, expected: Callable[[str], bool]
) -> tuple[Rows, list[str]]:
    sheets = {title: rows for title, rows in read_sheets(name, content, sheet) if rows}
    if len(sheets) <= 1:
        return next(iter(sheets.values()), []), []

    def columns_expected(title: str) -> int:
        _, header = sheets[title][_find_header(sheets[title], expected)]
        return sum(map(expected, header))

    chosen = max(sheets, key=columns_expected)
    others = [title for title in sheets if title != chosen]
    return sheets[chosen], [f"Read sheet {quoted(chosen)} of {name}, and not {named(others)}."]


def _find_header(rows: Rows, expected: Callable[[str], bool]) -> int:
    """The first nearly full row that names an expected column, or else the first such row."""
    filled = [sum(map(bool, cells)) for _, cells in rows[:_HEADER_WITHIN_ROWS]]
    fullest = max(filled)
    full = [row for row, count in enumerate(filled) if count > fullest / 2]
    full = [row for row in full if filled[row] == fullest or not _is_comment(rows[row][1])]
    return next((row for row in full if any(map(expected, rows[row][1]))), full[0])


def _is_comment(cells: tuple[str, ...]) -> bool:
    """Whether a row is a comment. A lone # is the heading of a column of row numbers."""
    return cells[0].startswith(("#", "```")) and not (cells[0] == "#" and any(cells[1:]))


def _tabulate(name: str, rows: Rows, expected: Callable[[str], bool], notes: list[str]) -> Table:
    if not rows:
        raise MilkspecError(f"{name} is empty: give a table with a header and rows below it.")
    start = _find_header(rows, expected)
    header_line, header = rows[start]
    check_shape(name, len(rows), len(header))
    if above := [line for line, cells in rows[:start] if _is_full_of_numbers(cells, len(header))]:
        notes.append(
            f"Left out {counted(len(above), 'line')} of numbers above the header on line "
            f"{header_line} of {name}."
        )
    body = _body(name, header, rows[start + 1 :], notes)
    units: tuple[str, ...] = ()
    if _opens_with_units(body):
        line, units = body.pop(0)
        notes.append(f"Took line {line} of {name} as the units of its columns.")
    while label := _summary_label(body):
        notes.append(f"Left out the {quoted(label)} row on line {body.pop()[0]} of {name}.")
    if not body:
        raise MilkspecError(f"{name} has no rows below its header on line {header_line}: add them.")

    width = max(column for column, title in enumerate(header, 1) if title)
    short_rows = {}
    for row, (line, cells) in enumerate(body):
        if len(cells) > len(header) and any(cells[width:]):
            raise MilkspecError(
                f"{name}, line {line} has {len(cells)} cells but the header on line {header_line} "
                f"names {width}, so values may be under the wrong names: name every column, and "
                "put quotes around any value with a separator in it."
            )
        if len(cells) < width:
            short_rows[row] = len(cells)
            body[row] = line, cells + ("",) * (width - len(cells))
    columns = tuple(zip(*(cells for _, cells in body), strict=False))[:width]
    lines = tuple(line for line, _ in body)
    units = units and (units + ("",) * width)[:width]
    return Table(name, header[:width], columns, lines, short_rows, units=units)


def _is_number(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and math.isfinite(value)


def _is_full_of_numbers(cells: tuple[str, ...], width: int) -> bool:
    return 2 * sum(map(_is_number, cells)) > width


def _opens_with_units(body: Rows) -> bool:
    """Whether the first row belongs to the header: units, or the wavelengths of its channels."""
    if len(body) < 2:
        return False
    (_, first), (_, second) = body[:2]
    if numbers := list(filter(_is_number, first)):
        wavelengths = {parse_number(cell) for cell in numbers} & set(WAVELENGTHS_NM)
        return len(wavelengths) >= max(_MIN_COLUMNS_OF_A_LOG, 0.8 * len(numbers))
    pairs = zip(first, second, strict=False)
    words = [cell for cell, below in pairs if parse_number(cell) is None and _is_number(below)]
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words) > 0


def _summary_label(body: Rows) -> str | None:
    """The label of the last row, if it is a total or a mean and no other row has that label."""
    if len(body) < 2:
        return None
    column, label = next((column, cell) for column, cell in enumerate(body[-1][1]) if cell)
    if plain(label) not in _SUMMARIES:
        return None
    return None if any(label in cells[column : column + 1] for _, cells in body[:-1]) else label


def _body(name: str, header: tuple[str, ...], rows: Rows, notes: list[str]) -> Rows:
    """The rows without comments, and without what a logger prints between its readings."""
    titles = set(header)
    is_log = len(header) >= _MIN_COLUMNS_OF_A_LOG and any(
        _is_full_of_numbers(cells, len(header)) for _, cells in rows[:_HEADER_WITHIN_ROWS]
    )
    body, remarks = [], []
    for line, cells in rows:
        if cells[0] in titles and set(cells) == titles:
            if list(filter(None, cells)) != list(filter(None, header)):
                raise MilkspecError(
                    f"{name}, line {line} starts a table with the columns in another order: "
                    "put all rows under one header."
                )
        elif _is_comment(cells) and not any(cells[1:]):
            continue
        elif is_log and 3 * len(cells) <= len(header) and not any(map(_is_number, cells)):
            remarks.append((line, cells[0]))
        else:
            body.append((line, cells))
    if remarks:
        notes.append(
            f"Left out {counted(len(remarks), 'line')} of {name} with only words, such as "
            f"{quoted(remarks[0][1])} on line {remarks[0][0]}."
        )
    return body
