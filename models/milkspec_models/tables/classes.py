"""Targets that are classes: a column of text, or one that the user says to read so."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.samples import Samples
from milkspec_models.tables.table import TextTable
from milkspec_models.tables.targets import read_labels, take_targets, target_of
from milkspec_models.wording import folded, named, quoted

MAX_CLASSES = 50

_THRESHOLD = re.compile(r"(?P<column>.+?)\s*>\s*(?P<above>-?\d+(\.\d+)?)\s*")

Classes = tuple[Sequence[str], Floats]  # their names, and each sample's place among them or NaN


def column_asked(name: str) -> str:
    """The column's name without a threshold, such as the >0 of added_water_pct>0."""
    threshold = _THRESHOLD.fullmatch(name)
    return threshold["column"] if threshold else name


def find_classes(
    samples: Samples, targets: Mapping[str, int], asked: Sequence[str]
) -> dict[str, Classes]:
    """Those that were `asked` for, and the `targets` that hold text."""
    in_words = [name for name, column in targets.items() if _is_text(samples.table, column)]
    found = dict(_read(samples, name) for name in (*in_words, *asked))
    if found and (amounts := [name for name in targets if name not in in_words]):
        raise MilkspecError(
            f"Classes ({named(list(found))}) and amounts ({named(amounts)}) cannot share a model "
            "or a study: run the command once for each kind."
        )
    return found


def _is_text(table: TextTable, column: int) -> bool:
    """Whether a column holds classes. A typing error or a unit among numbers does not count."""
    filled = _filled(table.columns[column]) - {"none"}
    words = {cell for cell in filled if cell[0].isalpha()}
    if target_of(table, column) or not words:
        return False
    if any(parse_number(cell) is not None for cell in filled):
        row = next(row for row, cell in enumerate(table.columns[column]) if folded(cell) in words)
        advice = f"correct it, leave it blank, or read classes with {option('classify')}"
        raise table.refusal(row, column, f"is not a number: {advice}")
    return True


def _filled(cells: Sequence[str]) -> set[str]:
    """The distinct values, in lower case. An adulterant may well be "none"."""
    distinct = set(map(folded, set(cells)))
    return {c for c in distinct if c == "none" or not math.isnan(parse_number(c) or 0)}


def _read(samples: Samples, asked: str) -> tuple[str, Classes]:
    table = samples.table
    ((name, column),) = take_targets(table, [column_asked(asked)]).items()
    if threshold := _THRESHOLD.fullmatch(asked):
        values = samples.label(column, read_labels(table, column))
        is_above = np.where(np.isnan(values), np.nan, values > float(threshold["above"]))
        return f"{name}_above_{threshold['above']}", (("no", "yes"), is_above)
    filled = _filled(table.columns[column])
    if len(filled) > MAX_CLASSES:
        raise MilkspecError(
            f"{quoted(name)} has {len(filled):,} different values, and the limit is "
            f"{MAX_CLASSES} classes: choose another column."
        )
    if "none" not in filled and None not in map(parse_number, filled):
        values = samples.label(column, read_labels(table, column))
        levels = np.unique(values[np.isfinite(values)])
        places = np.where(np.isnan(values), np.nan, np.searchsorted(levels, values))
        # The ending keeps a class such as 10 from being taken for a measured 10.
        return f"{name}_class", ([f"{level:.15g}" for level in levels], places)
    cells = samples.category(column)
    names = sorted({cell for cell in cells if folded(cell) in filled}, key=folded)
    codes = {cell: code for code, cell in enumerate(names)}
    return name, (names, np.array([codes.get(cell, np.nan) for cell in cells], float))
