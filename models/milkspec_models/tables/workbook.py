"""The sheets of an .xlsx workbook, as rows of text."""

import io
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.delimited import Rows
from milkspec_models.tables.limits import check_shape
from milkspec_models.tables.workbook_size import check_workbook_size
from milkspec_models.wording import named, quoted

# Excel keeps both its old workbooks and those with a password in a compound file.
_COMPOUND_FILE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
_SAVE_AGAIN = 'save it as .xlsx or as "CSV UTF-8"'


def is_workbook(name: str, content: bytes) -> bool:
    """Whether to read it as one. Other documents that labs send are refused."""
    if content.startswith(_COMPOUND_FILE_SIGNATURE):
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise MilkspecError(f"{name} has a password: open it, and save a copy without one.")
        raise MilkspecError(f"{name} is in an old Office format, such as .xls: {_SAVE_AGAIN}.")
    if content.startswith(b"%PDF"):
        raise MilkspecError(f"{name} is a PDF: ask for the table as an .xlsx or CSV file.")
    return content.startswith(b"PK\x03\x04")


def read_sheets(name: str, content: bytes, sheet: str | None) -> Iterator[tuple[str, Rows]]:
    """The name and rows of the sheet that is asked for, or else of each visible one in turn."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_workbook_size(name, archive)
            if "xl/workbook.xml" not in map(str.lower, archive.namelist()):
                raise MilkspecError(f"{name} is not an .xlsx workbook: {_SAVE_AGAIN}.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for title in _titles(name, book, sheet):
            page = book.get_sheet_by_name(title, load_merged_cells=True)
            check_shape(name, page.total_height, page.total_width)
            yield title, _rows(page)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise MilkspecError(f"{name} is damaged or is not a workbook: {_SAVE_AGAIN}.") from None


def _titles(name: str, book: CalamineWorkbook, sheet: str | None) -> list[str]:
    if sheet is None:
        return [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if found := [title for title in book.sheet_names if title.casefold() == sheet.casefold()]:
        return found
    raise MilkspecError(
        f"{name} has no sheet {quoted(sheet)}: choose from {named(book.sheet_names)}."
    )


def _rows(page: CalamineSheet) -> Rows:
    grid = page.to_python(skip_empty_area=False)
    # An ID or a group that is merged over several rows is stored in the first of them only.
    for (top, column), (bottom, _) in page.merged_cell_ranges or ():
        for cells in grid[top + 1 : bottom + 1]:
            if column < len(cells) and cells.count("") < len(cells):
                cells[column] = grid[top][column]
    filled = ((line, cells) for line, cells in enumerate(grid, 1) if cells.count("") < len(cells))
    rows = ((line, tuple(map(_as_text, cells))) for line, cells in filled)
    return [(line, cells) for line, cells in rows if any(cells)]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")  # so that sample 12 is "12" here as in a CSV
    return unicodedata.normalize("NFC", str(cell)).strip()
