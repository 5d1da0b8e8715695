"""Writes a table as CSV or xlsx, a row at a time. In both, text is never taken for a formula."""

import io
import os
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from milkspec.output.csv_file import write_csv
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import atomic_write

SHEET_ROWS = 1_048_575  # Excel's limit, less the header


@dataclass(frozen=True)
class ExportTable:
    header: Sequence[str]
    rows: Iterable[Sequence[object]]


def save_table(table: ExportTable, path: Path, encoding: str = "utf-8") -> None:
    """In the form that the name's ending says. A failure leaves an earlier file there whole."""
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise MilkspecError(f"Cannot tell what to write in {path}: end its name in .csv or .xlsx.")
    if not path.parent.is_dir():
        raise MilkspecError(f"There is no folder {path.parent} to write {path.name} in.")
    with atomic_write(path) as file:
        if path.suffix.lower() == ".csv":
            text = io.TextIOWrapper(file, encoding=encoding, newline="")
            write_csv(table.header, table.rows, text)
            text.detach()
        else:
            with TemporaryDirectory(dir=path.parent, prefix=".milkspec-") as scratch:
                write_xlsx(table, file, scratch)


def write_xlsx(table: ExportTable, file: BinaryIO, scratch: str | None = None) -> None:
    """Rows past Excel's limit go on to further sheets. `scratch` holds them meanwhile."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        _write_workbook(table, file, scratch)
    except FileCreateError as error:
        # XlsxWriter leaves its archive open, and would print an error when it is garbage collected.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), file.fileno())
        traceback.clear_frames(error.args[0].__traceback__)
        raise error.args[0] from None  # the OSError that it wraps, such as a full disk


def _write_workbook(table: ExportTable, file: BinaryIO, scratch: str | None) -> None:
    from xlsxwriter import Workbook

    options = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch}
    with Workbook(file, options | {"use_zip64": True}) as book:
        bold = book.add_format({"bold": True})
        as_time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        as_day = book.add_format({"num_format": "yyyy-mm-dd"})
        rows = iter(table.rows)
        ahead = list(islice(rows, 1))
        while ahead or not book.worksheets():
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for column, title in enumerate(table.header):
                sheet.set_column(column, column, 19 if column == 0 else max(len(title) + 2, 12))
                sheet.write_string(0, column, title, bold)
            for number, row in enumerate(islice(chain(ahead, rows), SHEET_ROWS), 1):
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        sheet.write_string(number, column, cell)
                    elif isinstance(cell, date):
                        form = as_time if isinstance(cell, datetime) else as_day
                        sheet.write_datetime(number, column, cell, form)
                    elif cell is not None:
                        sheet.write(number, column, cell)
            ahead = list(islice(rows, 1))
