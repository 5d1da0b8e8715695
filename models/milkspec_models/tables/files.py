"""A CSV, TSV or .xlsx file as a `TextTable`, without the titles, remarks and totals around it."""

import re
from collections.abc import Callable
from pathlib import Path

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.delimited import Rows, read_delimited
from milkspec_models.tables.layout import DEFAULT_LAYOUT, Layout
from milkspec_models.tables.limits import MAX_BYTES, check_shape, check_size
from milkspec_models.tables.numbers import is_number, parse_number
from milkspec_models.tables.table import TextTable, heading_key, plain
from milkspec_models.tables.workbook import is_workbook, read_sheets
from milkspec_models.wording import counted, named, quoted

_HEADER_WITHIN_ROWS = 100
_MIN_COLUMNS_OF_A_LOG = 6
_UNIT = re.compile(
    r".*[%‰°].*|.*/ ?(100 ?)?[a-zµ]+\d?|[(\[].*[)\]]|x ?10+|cm\W{0,2}[1¹]|units?|counts?|a\.?u\.?"
    r"|pct|percent|(deg ?|m|o)?c|[mµunk]?[glsma]|(\d{3,4}([.,]\d+)? ?)?nm",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"(grand|sub)?totals?|sum|count|min|max|mean|average|avg|median|sd|std|stdd?ev|cv(pct)?"
)


def read_table(
    path: Path, layout: Layout = DEFAULT_LAYOUT, *, expected: Callable[[str], object] = bool
) -> TextTable:
    """Read the table in a file.

    `expected` says whether a cell is the name of a column that the caller wants. It tells the
    header from the details above it, and the table's sheet from the others.
    """
    with path.open("rb") as file:
        content, name = file.read(MAX_BYTES + 1), path.name
    check_size(name, len(content), MAX_BYTES, "bytes")
    try:
        if is_workbook(name, content):
            sheets, separator = dict(read_sheets(name, content, layout.sheet)), None
        else:
            sheets = {}
            sheets[""], separator = read_delimited(name, content)
        starts = {title: _find_header(rows, expected) for title, rows in sheets.items() if rows}
        if not starts:
            raise MilkspecError(f"{name} is empty: give a table with a header and rows below it.")
        sheet = max(starts, key=lambda s: len([*filter(expected, sheets[s][starts[s]][1])]))
        table = _tabulate(name, sheets[sheet], starts.pop(sheet), separator)
    except MemoryError:
        sheets = {}  # free the memory, so that the error can be raised
        raise MilkspecError(
            f"{name} needs more memory than this computer has free: split it, or delete what is "
            "not needed."
        ) from None
    if starts:
        table.notes.insert(0, f"Read sheet {quoted(sheet)} of {name}, and not {named([*starts])}.")
    table.decimal = layout.decimal
    table.meanings = {heading_key(title): meaning for title, meaning in layout.meanings.items()}
    return table


def _find_header(rows: Rows, expected: Callable[[str], object]) -> int:
    """The first nearly full row that names an expected column, or else the first such row."""
    filled = [sum(map(bool, cells)) for _, cells in rows[:_HEADER_WITHIN_ROWS]]
    fullest = max(filled)
    full = [row for row, count in enumerate(filled) if count > fullest / 2]
    full = [row for row in full if filled[row] == fullest or not _is_comment(rows[row][1])]
    return next((row for row in full if any(map(expected, rows[row][1]))), full[0])


def _is_comment(cells: tuple[str, ...]) -> bool:
    """A lone # is the heading of a column of row numbers."""
    return cells[0].startswith(("#", "```")) and not (cells[0] == "#" and any(cells[1:]))


def _tabulate(name: str, rows: Rows, start: int, separator: str | None) -> TextTable:
    header_line, header = rows[start]
    check_shape(name, len(rows), len(header))
    width = max(column for column, title in enumerate(header, 1) if title)
    table = TextTable(name, header[:width], (), (), separator=separator)
    table.caption = " ".join(cell for _, cells in rows[:start] for cell in cells)
    body = _body(table, rows, start)
    if len(body) > 1 and _are_units(body[0][1], body[1][1]):
        line, units = body.pop(0)
        table.units = (units + ("",) * width)[:width]
        table.notes.append(f"Took line {line} of {name} as the units of its columns.")
    if not body:
        raise MilkspecError(f"{name} has no rows below its header on line {header_line}: add them.")
    for row, (line, cells) in enumerate(body):
        is_short = len(cells) < width
        # Between spaces, an empty cell leaves no trace.
        if (is_short and separator == " ") or (len(cells) > len(header) and any(cells[width:])):
            raise MilkspecError(
                f"{name}, line {line} has {len(cells)} cells but the header on line {header_line} "
                f"names {width}, so values may be under the wrong names: give every column one "
                "name and one value, with quotes around any that has a separator in it."
            )
        if is_short:
            table.short_rows[row] = len(cells)
            body[row] = line, cells + ("",) * (width - len(cells))
    table.columns = tuple(zip(*(cells for _, cells in body), strict=False))[:width]
    table.lines = tuple(line for line, _ in body)
    return table


def _body(table: TextTable, rows: Rows, start: int) -> Rows:
    """The rows below the header, without comments, a logger's remarks and closing totals."""
    header, titles = rows[start][1], set(rows[start][1])

    def is_reading(row: tuple[int, tuple[str, ...]]) -> bool:
        return 2 * sum(map(is_number, row[1])) > len(header)

    first_rows = rows[start + 1 : start + _HEADER_WITHIN_ROWS]
    is_log = len(header) >= _MIN_COLUMNS_OF_A_LOG and any(map(is_reading, first_rows))
    body, left_out = [], list(filter(is_reading, rows[:start]))
    for line, cells in rows[start + 1 :]:
        if cells[0] in titles and set(cells) == titles:
            if list(filter(None, cells)) != list(filter(None, header)):
                raise MilkspecError(
                    f"{table.name}, line {line} starts a table with the columns in another order: "
                    "put all rows under one header."
                )
        elif _is_comment(cells) and not any(cells[1:]):
            continue
        elif is_log and 3 * len(cells) <= len(header) and not any(map(is_number, cells)):
            left_out.append((line, cells))
        else:
            body.append((line, cells))
    while len(body) > 1 and _ends_in_a_summary(body):
        left_out.append(body.pop())
    if left_out:
        line, cells = min(left_out)
        table.notes.append(
            f"Left out {counted(len(left_out), 'line')} of {table.name} as remarks, totals or "
            f"numbers above the header, such as line {line}: {quoted(' '.join(cells).strip())}."
        )
    return body


def _are_units(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether the first row belongs to the header: units, or the wavelengths of its channels."""
    if numbers := list(filter(is_number, first)):
        wavelengths = {parse_number(cell) for cell in numbers} & set(WAVELENGTHS_NM)
        return len(wavelengths) >= max(_MIN_COLUMNS_OF_A_LOG, 0.8 * len(numbers))
    pairs = zip(first, second, strict=False)
    words = [cell for cell, below in pairs if parse_number(cell) is None and is_number(below)]
    return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words) > 0


def _ends_in_a_summary(body: Rows) -> bool:
    """Whether the last row is labelled as a total or a mean, and no other row has that label."""
    column, label = next((column, cell) for column, cell in enumerate(body[-1][1]) if cell)
    others = (cells[column : column + 1] for _, cells in body[:-1])
    return bool(_SUMMARY.fullmatch(plain(label))) and (label,) not in others
