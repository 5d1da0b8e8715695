"""Reads delimited text (CSV, TSV, a serial monitor's log) as rows of cells."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import compress

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.limits import MAX_CELLS, MAX_ROWS, check_size

Rows = list[tuple[int, tuple[str, ...]]]  # each with the number of its line

_SEPARATORS = "\t;|,"  # the comma loses a tie, since it may be a decimal mark
_QUOTED_CELL = re.compile(r'(?<![^\s;|,])(?:"[^"]*")++(?![^\s;|,])')
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|.++")
_TRIAL_CHARACTERS = 400_000
_TRIAL_LINES = 200

# What a serial monitor or a logger puts before a line: "09:15:01.120 -> ", "[  1.204] RX: ".
# It is a time, then arrows or tags. A tag's line has no other colon, or it would name a value.
_CLOCK = r"(?:[-\d/.]{8,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+|,\d{3}(?= ))?+(?: ?[AP]M|Z)?"
_BRACKETED = r"\[[\w ]{0,12}\d[-:./][-\w :./]{1,30}\]|[EWID] \(\d+\)"
_MARK = r"-?>|←|[-:] |[A-Za-z]+(?:: | - )(?=(?:[^:=,;\t]*+[,;\t]){2}[^:=]*+$)"
_LEAD_IN = re.compile(
    rf"(?:(?P<sure>(?:{_BRACKETED})(?!\t)|<?{_CLOCK} ?-?>)|{_CLOCK}|{_MARK})"
    rf"(?: ?(?:{_MARK})){{0,4}}+(?![,;|])[ \t]?"
)
_ENDS_IN_SPACED_NUMBERS = re.compile(r"[^\t;|,]*\d +-?\d[-+\d.eE]* *")
# As a sketch prints them: 410nm: 12.5, "A":12.5 or A[12.50].
_NAMED_VALUE = re.compile(
    r"""\b(\w[\w .()]{0,40}+)["']?(?:[:=] *+["']?|\[(?=-?\d+\.))(?!\w\[)([^\s,;|"'\]}]++)"""
)
_MIN_NAMED_VALUES = 6


def read_delimited(name: str, content: bytes) -> tuple[Rows, str]:
    """The rows that are not blank, and their separator."""
    text = re.sub(r'\A"?sep=.*?(?=[\r\n])', "", _decode(name, content))  # a hint for Excel
    text = re.sub(r"\x1b\[[\d;]*+m", "", text)  # a terminal's colours
    line_count = max(text.count("\n"), text.count("\r"))
    check_size(name, line_count, MAX_ROWS, "rows")
    if _has_lead_ins(_first_lines(text)):
        text = "".join(x[m.end() :] if (m := _LEAD_IN.match(x)) else x for x in _lines(text))
    trial = _first_lines(text)
    if _is_mostly(trial, _names_its_values):
        check_size(name, sum(map(text.count, ":=[")), MAX_CELLS, "cells")
        return _rows_of_named_values(name, _lines(text)), ","
    separator = delimiter = _find_separator(text, trial)
    if separator == " ":
        if all("  " in line.strip() and not re.search(r"\d -?\d", line) for line in trial):
            delimiter = "\t"  # the columns are lined up, and "Added water" is one heading
        text = re.sub(r"(?m)(?<=^#) +|(?<=\d) (?=nm\b)|^ +|(?<! ) ++(?=\r?$)", "", text)
        text = re.sub("  +", delimiter, text)
    check_size(name, text.count(delimiter) + line_count, MAX_CELLS, "cells")

    reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for row in reader:
            if any(cells := tuple(map(str.strip, row))):
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise MilkspecError(
            f"{name}, line {line} cannot be split into cells ({error}): check its quotation marks."
        ) from None
    return rows, separator


def _decode(name: str, content: bytes) -> str:
    try:
        text = unicodedata.normalize("NFC", content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise MilkspecError(
            f'{name} is not UTF-8 text: save it as "CSV UTF-8" or as an .xlsx workbook.'
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise MilkspecError(
            f'{name}, line {line} has a NUL character: delete it, or save as "CSV UTF-8".'
        )
    return text


def _lines(text: str) -> Iterator[str]:
    """The lines, with their endings. io.StringIO would use four bytes for each character."""
    return (found[0] for found in _LINE.finditer(text))


def _first_lines(text: str) -> list[str]:
    return list(filter(str.strip, text[:_TRIAL_CHARACTERS].splitlines()))[:_TRIAL_LINES]


def _is_mostly(lines: list[str], suits: Callable[[str], object]) -> bool:
    """Whether most lines suit. Each is weighted by its digits, so that titles barely count."""
    digits = [sum(map(line.count, "0123456789")) for line in lines]
    return 2 * sum(compress(digits, map(suits, lines))) > sum(digits)


def _has_lead_ins(lines: list[str]) -> bool:
    """What could be part of a first cell, such as a bare time, counts if the header has it too."""
    with_cells = [line for line in lines if set(line) & set(_SEPARATORS)] or lines
    found = list(map(_LEAD_IN.match, with_cells))
    return all(found) or 2 * sum(bool(each and each["sure"]) for each in found) >= len(found)


def _names_its_values(line: str) -> bool:
    if sum(map(line.count, ":=[")) < _MIN_NAMED_VALUES:
        return False
    names = [name for name, _ in _NAMED_VALUE.findall(line)]
    not_clocks = [name for name in names if not name.isdigit() or len(name) > 2]  # as 06:15 is
    return len(not_clocks) >= _MIN_NAMED_VALUES


def _rows_of_named_values(name: str, lines: Iterable[str]) -> Rows:
    rows: Rows = []
    header: tuple[str, ...] = ()
    for line, text in enumerate(lines, 1):
        names, values = list(zip(*_NAMED_VALUE.findall(text), strict=True)) or ((), ())
        if not header and _names_its_values(text):
            header, rows = names, [(line, tuple(map(str.strip, names)))]
        if header and names == header:
            rows.append((line, values))
        elif _names_its_values(text):
            raise MilkspecError(
                f"{name}, line {line} names different values from line {rows[0][0]}: complete the "
                "line or delete it."
            )
        elif header and text.strip():
            rows.append((line, (text.strip(),)))
    return rows


def _find_separator(text: str, trial: list[str]) -> str:
    """The separator that splits most lines evenly. Titles and decimal commas fool csv.Sniffer."""
    if _is_mostly(trial, _ENDS_IN_SPACED_NUMBERS.fullmatch):
        return " "
    lines = _first_lines(_QUOTED_CELL.sub("", text[:_TRIAL_CHARACTERS]))
    width, alike = {}, {}
    for separator in _SEPARATORS:
        widths = [1, 1, *(line.count(separator) + 1 for line in lines)]
        width[separator] = sorted(widths)[-2]  # a header and one row, at least
        alike[separator] = sum(cells > max(1, width[separator] / 2) for cells in widths)
    widest = max(width.values())
    if widest == 1:
        return max(reversed(_SEPARATORS), key=text.count)
    return max((each for each in _SEPARATORS if 3 * width[each] > widest), key=alike.__getitem__)
