"""Numbers as people write them: either decimal mark, grouped thousands, words for "none"."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import numpy as np

from milkspec_models.arrays import Floats

DecimalMark = Literal[".", ","]

# "ovf" is what an Arduino prints for the chip's saturation marker.
_NO_VALUE = re.compile(
    r"|-+|[–—?.]|-?nan|n\.?/?[ad]\.?|null|none|missing|ovf"
    r"|#(n/a|div/0!|value!|ref!|num!|null!|name\?)",
    re.IGNORECASE,
)
_EITHER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}(?: ?%)?"  # 1.234 and 1,234
_AMBIGUOUS = re.compile(f"^{_EITHER}$", re.MULTILINE)


def _number(mark: str, grouping: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping} '’]\d{{3}})+)"  # noqa: RUF001
    return rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?(?: ?%)?"


_NUMBERS: dict[DecimalMark, str] = {".": _number(".", ","), ",": _number(",", ".")}
_SPELLINGS = {mark: re.compile(number) for mark, number in _NUMBERS.items()}
_PROOFS = {
    mark: re.compile(rf"^(?=.*[.,])(?!{_EITHER}$){number}$", re.MULTILINE)
    for mark, number in _NUMBERS.items()
}


def marks_proven(cells: Sequence[str]) -> set[DecimalMark]:
    """The decimal marks that some cell needs in order to be a number."""
    text = "\n".join(cells)
    return {mark for mark, proof in _PROOFS.items() if mark in text and proof.search(text)}


def first_ambiguous(cells: Sequence[str]) -> str | None:
    found = _AMBIGUOUS.search("\n".join(cells))
    return found[0] if found else None


def settle_points(cells: Sequence[str]) -> Sequence[str]:
    """Write 1.234 as 1.2340, so that a comma as the decimal mark cannot make it a thousand."""
    return [cell + "0" if cell[-4:-3] == "." and cell[-3:].isdigit() else cell for cell in cells]


def parse_number(cell: str, mark: DecimalMark = ".") -> float | None:
    """NaN for a cell that holds no value, None for text. `mark` settles 1.234 and 1,234 only."""
    cell = unicodedata.normalize("NFKC", cell)
    if _NO_VALUE.fullmatch(cell):
        return math.nan
    for decimal in (mark, *_SPELLINGS):
        if _SPELLINGS[decimal].fullmatch(cell):
            digits = re.sub(rf"[^-+\deE{decimal}]", "", cell.replace("−", "-"))
            value = float(digits.replace(",", "."))
            return value if math.isfinite(value) else None
    return None


def is_number(cell: str) -> bool:
    value = parse_number(cell)
    return value is not None and math.isfinite(value)


def parse_numbers(cells: Sequence[str], mark: DecimalMark) -> Floats:
    """Like `parse_number` for a whole column, with infinity where a cell is text."""

    def carefully(cell: str) -> float:
        value = parse_number(cell, mark)
        return math.inf if value is None else value

    def quickly(cell: str) -> float:
        try:
            return float(cell.replace(mark, "."))
        except ValueError:
            return carefully(cell)

    # float() reads nearly every column correctly, and is many times faster.
    text = ";".join(cells)
    if "_" in text or (mark == "," and "." in text):
        return np.fromiter(map(carefully, cells), float)
    with suppress(ValueError):
        values = np.fromiter(map(float, text.replace(mark, ".").split(";")), float)
        if len(values) == len(cells):
            return values
    return np.fromiter(map(quickly, cells), float)
