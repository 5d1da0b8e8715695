"""CSV that is safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

_FORMULA_STARTS = frozenset("=+-@\t\n")


def write_csv(
    header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None
) -> None:
    """Write CSV in which text stays text: a spreadsheet runs none of it as a formula."""
    writer = csv.writer(file or sys.stdout, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows([_as_text(c) if isinstance(c, str) else c for c in row] for row in rows)


def _as_text(cell: str) -> str:
    # Python before 3.13 leaves a bare carriage return unquoted, where it would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n") if "\r" in cell else cell
    return "'" + cell if cell[:1] in _FORMULA_STARTS else cell
