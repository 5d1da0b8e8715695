"""A table or a zip as a file for the browser to save."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO, Literal

from fastapi.responses import StreamingResponse

from milkspec.fleet.home import Home
from milkspec.output.spreadsheet import ExportTable, save_table

Ending = Literal["csv", "xlsx"]
_TYPES = {
    "csv": "text/csv",
    "zip": "application/zip",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def download(home: Home, table: ExportTable, stem: str, ending: Ending) -> StreamingResponse:
    """Written whole before it is sent, so that a failure never passes for a short file."""
    with TemporaryDirectory(prefix=".", dir=home.private_folder()) as scratch:
        path = Path(scratch, f"{re.sub(r'[^A-Za-z0-9-]+', '_', stem)}.{ending}")
        save_table(table, path, "utf-8-sig")  # without the mark, Excel garbles every name
        # An open file outlives its name, so a broken download leaves nothing behind.
        return _attachment(path.open("rb"), path.name, ending)


def download_zip(home: Home, stem: str, write: Callable[[BinaryIO], object]) -> StreamingResponse:
    file = TemporaryFile(dir=home.private_folder())  # noqa: SIM115 (the response closes it)
    write(file)
    return _attachment(file, f"{stem}.zip", "zip")


def _attachment(file: BinaryIO, name: str, ending: str) -> StreamingResponse:
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(file.seek(0, os.SEEK_END)),
    }
    file.seek(0)
    return StreamingResponse(_blocks(file), 200, headers, _TYPES[ending])


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(2**18):
            yield block
