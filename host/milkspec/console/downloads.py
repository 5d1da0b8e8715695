"""A table as a file for the browser to save."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Literal

from fastapi.responses import StreamingResponse

from milkspec.fleet.home import Home
from milkspec.records.spreadsheet import save_table
from milkspec.records.tables import Table

Ending = Literal["csv", "xlsx"]
_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def download(home: Home, table: Table, stem: str, ending: Ending) -> StreamingResponse:
    """Written whole before it is sent, so that a failure never passes for a short file."""
    with TemporaryDirectory(dir=home.private_folder()) as scratch:
        path = Path(scratch, f"{re.sub(r'[^A-Za-z0-9-]+', '_', stem)}.{ending}")
        save_table(table, path, "utf-8-sig")  # without the mark, Excel garbles every name
        headers = {
            "Content-Disposition": f'attachment; filename="{path.name}"',
            "Content-Length": str(path.stat().st_size),
        }
        # An open file outlives its name, so a broken download leaves nothing behind.
        return StreamingResponse(_blocks(path.open("rb")), 200, headers, _TYPES[ending])


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(2**18):
            yield block
