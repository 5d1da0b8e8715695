"""A sheet of labels, joined to images by the name of a file or of a folder."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.bands import find_bands
from milkspec_models.tables.column_report import LABEL, ColumnReport
from milkspec_models.tables.files import read_table
from milkspec_models.tables.identifiers import named_id_column, names_the_id
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.numbers import DecimalMark, parse_number
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.wording import counted, named, quoted

_KEYS = ("file", "filename", "path", "image", "imagename", "photo", "cube", "folder")


def read_sheet(
    path: Path,
    sheet: str | None,
    decimal: DecimalMark | None,
    images: Sequence[Path],
    notes: list[str],
) -> list[tuple[str, list[str | float]]]:
    """Each further column's title and its cells, in the order of the images."""
    layout = Layout(sheet, decimal)
    table = read_table(path, layout, expected=lambda t: plain(t) in _KEYS or names_the_id(t))
    notes += table.notes
    key = table.find(*_KEYS)
    key = named_id_column(table) if key is None else key
    if key is None:
        raise MilkspecError(f"{table.name} does not name the images: add a column named file.")
    table.taken[key] = "the names of the images"
    for column in find_bands(table).values():
        raise MilkspecError(
            f"{quoted(table.header[column])} in {table.name} would be read as a band: rename it."
        )
    rows = _match(table, key, images)
    if lost := [image.name for image, row in zip(images, rows, strict=True) if row is None]:
        if len(lost) == len(images):
            raise MilkspecError(
                f"No row of {table.name} ({named(table.columns[key], 3)}) names an image "
                f"({named(lost, 3)}): use the names of the files or of their folders."
            )
        notes.append(f"{table.name} has no row for {counted(len(lost), 'image')}: {named(lost)}.")
    used = set(rows) - {None}
    if spare := [cell for row, cell in enumerate(table.columns[key]) if cell and row not in used]:
        notes.append(f"No image for {counted(len(spare), 'row')} of {table.name}: {named(spare)}.")

    # A row of units names no image, and must not turn a column of amounts into text.
    table = replace(
        table,
        columns=tuple(
            tuple(cell if row in used else "" for row, cell in enumerate(cells))
            for cells in table.columns
        ),
    )
    titles = dict(enumerate(table.header))
    table.taken |= {column: LABEL for column in table.untaken() if titles[column]}
    notes += ColumnReport.of(table).sentences()
    if len(used) == len(images) - len(lost):  # the names of files, which the table has already
        del titles[key]
    elif not names_the_id(titles[key]):
        titles[key] = "folder"
    columns = [(title, _cells(table, column)) for column, title in titles.items() if title]
    return [(title, ["" if r is None else cells[r] for r in rows]) for title, cells in columns]


def _match(table: TextTable, key: int, images: Sequence[Path]) -> list[int | None]:
    """Each image's row: the one that names it most closely."""
    rows: dict[str, int] = {}
    for row, cell in enumerate(table.columns[key]):
        name = _comparable(cell.replace("\\", "/").removeprefix("./").rstrip("/"))
        if name and rows.setdefault(name, row) != row:
            raise table.refusal(row, key, "is named twice: keep one row")
    meant: dict[int, Path] = {}
    found: list[int | None] = []
    for image in images:
        matches = ((rows[name], place) for name, place in _names(image) if name in rows)
        match = next(matches, None)
        if match and meant.setdefault(*match) != match[1]:
            raise table.refusal(
                match[0], key, f"could be {meant[match[0]]} or {match[1]}: write more of its path"
            )
        found.append(match[0] if match else None)
    return found


def _names(image: Path) -> Iterator[tuple[str, Path]]:
    """The names that a sheet may use for an image or its folders, the most exact first."""
    for place in (image, *image.parents):
        for start in range(len(place.parts)):
            tail = Path(*place.parts[start:])
            yield _comparable(tail.as_posix()), place
            if place == image:
                yield _comparable(tail.with_suffix("").as_posix()), place


def _comparable(name: str) -> str:
    """Spreadsheets turn 007 into 7."""
    return (name.lstrip("0") or "0") if name.isdigit() else name.casefold()


def _cells(table: TextTable, column: int) -> Sequence[str | float]:
    """Parse numbers here, where the sheet's other cells can show which decimal mark is used."""
    cells, title = table.columns[column], table.header[column]
    is_name = plain(title) in ("group", *_KEYS) or names_the_id(title)
    if is_name or any(parse_number(cell) is None for cell in cells):
        return cells
    return [
        "" if math.isnan(value) else int(value) if value.is_integer() else value
        for value in table.numbers(column).tolist()
    ]
