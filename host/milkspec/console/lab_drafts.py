"""Lab results that were uploaded or typed, and wait for somebody to confirm the preview."""

import io
import re
import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from milkspec.fleet.home import Home
from milkspec.output.csv_file import write_csv
from milkspec_head.errors import MilkspecError

_FOLDER = ".lab-drafts"  # the dot keeps it out of backups
_MAX_KEPT = 20


def keep_upload(home: Home, name: str, content: BinaryIO) -> str:
    """Return the draft's ID. Its file keeps its name, which the records give as the origin."""
    drafts = sorted(home.private_folder(_FOLDER).iterdir(), key=lambda path: path.stat().st_mtime)
    for old in drafts[:-_MAX_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    draft = secrets.token_hex(8)
    plain = re.sub(r"[^\w .()-]", "_", PureWindowsPath(name).name)[-50:].strip(". ") or "upload"
    with (home.private_folder(_FOLDER, draft) / plain).open("wb") as file:
        shutil.copyfileobj(content, file)
    return draft


def keep_rows(
    home: Home, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> str:
    text = io.StringIO()
    write_csv(header, rows, text)
    return keep_upload(home, name, io.BytesIO(text.getvalue().encode()))


def draft_file(home: Home, draft: str) -> Path:
    found = home.path.glob(f"{_FOLDER}/{draft}/*") if re.fullmatch("[0-9a-f]{16}", draft) else ()
    for path in found:
        return path
    raise MilkspecError("These results are no longer waiting: upload or type them again.")
