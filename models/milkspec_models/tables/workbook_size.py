"""Estimates the memory that a workbook needs from its XML, before loading it.

Calamine sets memory aside for the whole rectangle of a sheet, however little is in it, and copies a
shared string into every cell that uses it. When memory runs out, it ends the process.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from string import ascii_uppercase, digits
from zipfile import ZipFile

from milkspec_models.tables.limits import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_UNPACKED_BYTES,
    check_shape,
    check_size,
)

_PIECE_BYTES = 1_000_000
_TAG_BYTES = 1_000
_CELL_BYTES = 32
_BYTES_PER_XML_BYTE = 3  # for the list of filled cells, which doubles as it grows
_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]{1,9}+\d{1,12}+)["'][^<>/]*+>""")
_ROW_OR_CELL_WITHOUT_ADDRESS = re.compile(
    rb"""<(?:\w++:)?(?:(row)\b(?:[^<>]*?\sr=["'](\d{1,12}))?|c\b(?![^<>]*?\sr=))"""
)
_LONG_TEXT = re.compile(rb">[^<]{100,}+")  # shorter texts cannot add up to much
_SHARED_STRING_END = re.compile(rb"</(?:\w++:)?si>")
_SHARED_STRING_USE = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w++:)?v>(\d{1,12})""")
_EMPTY_STRING_BYTES = len("<si><t></t></si>")


def check_workbook_size(name: str, archive: ZipFile) -> None:
    unpacked = sum(part.file_size for part in archive.infolist())
    check_size(name, unpacked, MAX_UNPACKED_BYTES, "bytes unpacked")
    lengths = _shared_string_lengths(archive)
    cells = text_bytes = 0
    for part in archive.namelist():
        if not part.lower().endswith(".xml"):
            continue
        extent = _Extent()
        for piece in _pieces(archive, part):
            extent.include(piece)
            check_shape(name, extent.rows, extent.columns)
            uses = Counter(map(int, _SHARED_STRING_USE.findall(piece)))
            text_bytes += sum(lengths[n] * count for n, count in uses.items() if n < len(lengths))
            text_bytes += sum(map(len, _LONG_TEXT.findall(b">" + piece)))
            check_size(name, text_bytes, MAX_BYTES, "bytes of text in its cells")
        cells += extent.rows * extent.columns
        check_size(name, cells, MAX_CELLS, "cells in all its sheets")
    # Ask for the memory here, where a lack of it is a MemoryError. Its pages are never touched.
    bytes(_CELL_BYTES * cells + _BYTES_PER_XML_BYTE * unpacked + text_bytes)


class _Extent:
    """The rows and columns that a sheet uses. Its stated size may be missing or wrong."""

    def __init__(self) -> None:
        self.rows = 0
        self._last_addressed = self._max_unaddressed = 0
        self._row = self._unaddressed = 0

    @property
    def columns(self) -> int:
        """A cell without an address stands right of the one before it."""
        return self._last_addressed + self._max_unaddressed

    def include(self, xml: bytes) -> None:
        if addresses := b" ".join(_FILLED_CELL.findall(xml)).upper():
            letters = set(addresses.translate(None, digits.encode()).split())
            numbers = set(addresses.translate(None, ascii_uppercase.encode()).split())
            self.rows = max(self.rows, *map(int, numbers))
            self._last_addressed = max(self._last_addressed, *map(_column_number, letters))
        for is_row, number in _ROW_OR_CELL_WITHOUT_ADDRESS.findall(xml):
            if is_row:
                self._row, self._unaddressed = int(number or self._row + 1), 0
                continue
            if not self._unaddressed:
                self.rows = max(self.rows, self._row)
            self._unaddressed += 1
            self._max_unaddressed = max(self._max_unaddressed, self._unaddressed)


def _column_number(letters: bytes) -> int:
    return sum((c - ord("@")) * 26**i for i, c in enumerate(letters[::-1]))


def _shared_string_lengths(archive: ZipFile) -> list[int]:
    ends, offset = [0], 0
    for part in archive.namelist():
        if part.lower().endswith("sharedstrings.xml"):
            for piece in _pieces(archive, part):
                ends += (offset + found.end() for found in _SHARED_STRING_END.finditer(piece))
                offset += len(piece)
    return [max(end - start - _EMPTY_STRING_BYTES, 0) for start, end in pairwise(ends)]


def _pieces(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A part's XML in pieces, cut before a closing tag so that a cell stays with its value."""
    rest = b""
    with archive.open(part) as xml:
        while more := xml.read(_PIECE_BYTES):
            piece = rest + more
            places = (piece.rfind(tag, -_TAG_BYTES) for tag in (b"</", b"<"))
            cut = next((place for place in places if place >= 0), len(piece))
            yield piece[:cut]
            rest = piece[cut:]
    yield rest
