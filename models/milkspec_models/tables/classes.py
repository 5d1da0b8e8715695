"""Targets that are classes: a column of text, or one that the user says to read so."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.options import option
from milkspec_models.tables.lab import Source, find_targets
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.targets import target_of
from milkspec_models.wording import named, quoted

MAX_CLASSES = 50

_THRESHOLD = re.compile(r"(?P<column>.+?)\s*>\s*(?P<above>-?\d+(\.\d+)?)\s*")


@dataclass(frozen=True, eq=False)
class Classes:
    names: tuple[str, ...]
    labels: Floats  # each sample's place among the names, or NaN


def column_asked(name: str) -> str:
    """The column's name without a threshold, such as the >0 of added_water_pct>0."""
    threshold = _THRESHOLD.fullmatch(name)
    return threshold["column"] if threshold else name


def find_classes(
    source: Source, targets: dict[str, int], asked: Sequence[str], notes: list[str]
) -> dict[str, Classes]:
    """Those that were `asked` for, and the `targets` that hold text."""
    in_words = [name for name, column in targets.items() if _is_text(source, column)]
    found = dict(_read(source, name, targets[name], notes) for name in in_words)
    found |= dict(_read_asked(source, name, notes) for name in asked)
    if found and (amounts := [name for name in targets if name not in in_words]):
        raise MilkspecError(
            f"Classes ({named(list(found))}) and amounts ({named(amounts)}) cannot share a model "
            "or a study: run the command once for each kind."
        )
    return found


def without_empty_classes(dataset: Dataset) -> Dataset:
    """Remove the classes whose samples were all left out."""
    labels, classes = dict(dataset.labels), {}
    for target, names in dataset.classes.items():
        known = np.isfinite(labels[target])
        present = np.unique(labels[target][known])
        labels[target] = np.where(known, np.searchsorted(present, labels[target]), np.nan)
        classes[target] = tuple(names[int(code)] for code in present)
    return replace(dataset, labels=labels, classes=classes)


def _is_text(source: Source, column: int) -> bool:
    """Whether a column holds classes. A typing error or a unit among numbers does not count."""
    cells = source.table.columns[column]
    filled = _filled(cells) - {"none"}
    words = {cell for cell in filled if cell[0].isalpha()}
    if target_of(source.table, column) or not words:
        return False
    if any(parse_number(cell) is not None for cell in filled):
        row = next(row for row, cell in enumerate(cells) if cell.lower() in words)
        advice = f"correct it, leave it blank, or read classes with {option('classify')}"
        raise source.table.refusal(row, column, f"is not a number: {advice}")
    return True


def _filled(cells: Sequence[str]) -> set[str]:
    """The distinct values, in lower case. An adulterant may well be "none"."""
    distinct = set(map(str.lower, cells))
    return {c for c in distinct if c == "none" or not math.isnan(parse_number(c) or 0)}


def _read_asked(source: Source, asked: str, notes: list[str]) -> tuple[str, Classes]:
    ((name, column),) = find_targets(source.table, [column_asked(asked)]).items()
    if threshold := _THRESHOLD.fullmatch(asked):
        values = source.labels(column, notes)
        is_above = np.where(np.isnan(values), np.nan, values > float(threshold["above"]))
        return f"{name}_above_{threshold['above']}", Classes(("no", "yes"), is_above)
    return _read(source, name, column, notes)


def _read(source: Source, name: str, column: int, notes: list[str]) -> tuple[str, Classes]:
    filled = _filled(source.table.columns[column])
    if len(filled) > MAX_CLASSES:
        raise MilkspecError(
            f"{quoted(name)} has {len(filled):,} different values, and the limit is "
            f"{MAX_CLASSES} classes: choose another column."
        )
    if "none" not in filled and None not in map(parse_number, filled):
        values = source.labels(column, notes)
        levels = np.unique(values[np.isfinite(values)])
        places = np.where(np.isnan(values), np.nan, np.searchsorted(levels, values))
        # The ending keeps a class such as 10 from being taken for a measured 10.
        return f"{name}_class", Classes(tuple(f"{level:.15g}" for level in levels), places)
    cells = source.arrange(source.samples.category(column))
    names = sorted({cell for cell in cells if cell.lower() in filled}, key=str.lower)
    codes = {cell: code for code, cell in enumerate(names)}
    return name, Classes(tuple(names), np.array([codes.get(cell, np.nan) for cell in cells], float))
