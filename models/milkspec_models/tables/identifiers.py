"""Which column holds the sample IDs, and which IDs of two files are the same."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from milkspec_models.arrays import Indices
from milkspec_models.tables.column_report import GROUP, SAMPLE_ID
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.tables.targets import target_of
from milkspec_models.wording import folded

_ID_NAMES = ("sampleid", "sampleno", "samplenumber", "samplecode", "samplename", "sample", "id")
# In a table of spectra these may name a reused vessel, so there they are not taken as IDs.
_BOTTLE = re.compile(r"(lab)?(sample|bottle|vial|tube|barcode|label)(id|no|nr|num|number|code)?")
_MEASURE_OR_MOMENT = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*|\d+([-/.])\w+\1\d+( .*)?|.*\d:\d\d.*")


def names_the_id(title: str) -> bool:
    return plain(title) in _ID_NAMES


def named_id_column(table: TextTable, asked: str | None = None) -> int | None:
    """The ID column: the one asked for, or given that meaning, or with a usual heading."""
    meanings = {title: table.meaning(column) for column, title in table.titles.items()}
    said = [title for title, meaning in meanings.items() if meaning == SAMPLE_ID]
    usual = [t for t in meanings if names_the_id(t) and not meanings[t]]
    usual.sort(key=lambda title: _ID_NAMES.index(plain(title)))
    column = table.require(asked) if asked else table.find(*said, *usual)
    return column if column is not None and any(table.columns[column]) else None


def possible_id_columns(table: TextTable) -> list[int]:
    """Columns of names, and those of whole numbers that stand before the values taken so far."""
    first = min((column for column, taken in table.taken.items() if taken != GROUP), default=1)
    return [
        column
        for column in table.untaken()
        if any(table.columns[column]) and not (table.meaning(column) or target_of(table, column))
        if column < first or not table.holds_numbers(column) or _names_a_bottle(table, column)
        if not any(map(_MEASURE_OR_MOMENT.fullmatch, table.columns[column][:100]))
    ]


def column_matching(table: TextTable, columns: Sequence[int], known: Collection[str]) -> int | None:
    """The one column whose IDs mostly match the `known` IDs, if there is exactly one."""
    others = set(map(_normalised_id, known))
    found: dict[tuple[str, ...], int] = {}
    for column in columns:
        own = {_normalised_id(cell) for cell in table.columns[column] if cell}
        shared = len(own & others)
        # Row numbers overlap any numbered samples, and would give each its neighbour's values.
        if _counts_rows(table, column) and own != others:
            continue
        if shared > 1 and 2 * shared > min(len(own), len(others)):
            found.setdefault(table.columns[column], column)
    return next(iter(found.values())) if len(found) == 1 else None


def lab_id_column(table: TextTable, asked: str | None, known: Collection[str]) -> int | None:
    """By its heading, by its IDs, by a heading like "Bottle", or as the only column of names."""
    column, possible = named_id_column(table, asked), possible_id_columns(table)
    bottles = [each for each in possible if _names_a_bottle(table, each)]
    if column is not None:
        # An analyser numbers its tests under "ID" or "Sample No", beside the bottles' barcodes.
        is_guess = not (asked or table.meaning(column) or table.header[column] == SAMPLE_ID)
        labels = column_matching(table, bottles, known)
        return labels if is_guess and labels is not None and _counts_rows(table, column) else column
    if (column := column_matching(table, possible, known)) is not None:
        return column
    choices = bottles or [each for each in possible if names_each_row(table, each)]
    return choices[0] if len(choices) == 1 else None


def names_each_row(table: TextTable, column: int) -> bool:
    """Whether its cells are all different, and are not just row numbers."""
    cells = list(filter(None, table.columns[column]))
    is_filled = 2 * len(cells) > len(table.lines)
    return is_filled and len(set(cells)) == len(cells) and not _counts_rows(table, column)


def _names_a_bottle(table: TextTable, column: int) -> bool:
    return bool(_BOTTLE.fullmatch(plain(table.header[column])))


def _counts_rows(table: TextTable, column: int) -> bool:
    cells = table.columns[column]
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def match_ids(ids: Sequence[str], others: Sequence[str]) -> Indices:
    """Where each ID is among the others, or -1.

    Spreadsheets turn 007 into 7 and people type s1 for S1, so those match too, unless either
    side has two IDs that differ in no other way.
    """
    exact = {other: place for place, other in enumerate(others)}
    loose = {_normalised_id(other): place for other, place in exact.items()}
    keys = [_normalised_id(each) for each in ids]
    for side in (keys, map(_normalised_id, others)):
        loose.update({key: -1 for key, count in Counter(side).items() if count > 1})
    return np.array(
        [exact.get(each, loose.get(key, -1)) for each, key in zip(ids, keys, strict=True)]
    )


def _normalised_id(sample_id: str) -> str:
    return re.sub(r"^(?=\d)0*+(\d*+)(\.0)?$", r"0\1", folded(sample_id))
