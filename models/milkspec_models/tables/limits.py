"""The largest table that is read, so that a wrong file cannot use up the memory."""

from milkspec_head.errors import MilkspecError

MAX_BYTES = 100_000_000  # of a file, and of the text in a workbook's cells
MAX_UNPACKED_BYTES = 400_000_000  # of a workbook's XML
MAX_CELLS = 10_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 16_384


def check_size(name: str, size: int, most: int, unit: str) -> None:
    if size > most:
        raise MilkspecError(
            f"{name} is past the limit of {most:,} {unit}: split it, or delete what is not needed."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    check_size(name, rows, MAX_ROWS, "rows")
    check_size(name, columns, MAX_COLUMNS, "columns")
    check_size(name, rows * columns, MAX_CELLS, "cells")
