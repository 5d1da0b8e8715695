"""A private file for the browser to save."""

from collections.abc import Callable, Iterator
from tempfile import TemporaryFile
from typing import BinaryIO

from fastapi.responses import StreamingResponse

from milkspec.fleet.home import Home


def private_download(
    home: Home, name: str, write: Callable[[BinaryIO], object]
) -> StreamingResponse:
    """Written whole before it is sent, so that a failure never passes for a short file."""
    file = TemporaryFile(dir=home.private_folder())  # noqa: SIM115 (the response closes it)
    write(file)
    headers = {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(file.tell()),
    }
    file.seek(0)
    return StreamingResponse(_blocks(file), 200, headers, "application/zip")


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while block := file.read(2**18):
            yield block
