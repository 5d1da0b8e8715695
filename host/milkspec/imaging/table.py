"""Measured images as the table that `train` and `study` read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from milkspec.imaging.labels import Cell, Labels
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.table import plain
from milkspec_models.wording import counted, quoted

Parts = dict[str, dict[str, float]]  # the features of each patch, cell or turn; "" is the whole


@dataclass(frozen=True)
class FeatureTable:
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str]


def tabulate(labels: Labels, measured: Sequence[Parts], simulated: Sequence[bool]) -> FeatureTable:
    """A row per part. Each has its own sample ID, since rows that share one are averaged."""
    columns = {"group": labels.groups, "image": labels.images, **labels.columns}
    if any(simulated):
        columns = {title: cells for title, cells in columns.items() if plain(title) != "simulated"}
        columns["simulated"] = [str(flag).lower() for flag in simulated]
    features = list(next(iter(measured[0].values())))
    for title in labels.columns.keys() & set(features):
        raise MilkspecError(f"The label {quoted(title)} has the name of a feature: rename it.")
    rows: list[list[Cell]] = [
        [
            f"{image}#{part}" if part else image,
            *(cells[place] for cells in columns.values()),
            *map(_rounded, values.values()),
        ]
        for place, (image, parts) in enumerate(zip(labels.images, measured, strict=True))
        for part, values in parts.items()
    ]
    summary = (
        f"{counted(len(rows), 'row')} from "
        f"{counted(len(measured), 'simulated image' if all(simulated) else 'image')}, in "
        f"{counted(len(set(labels.groups)), 'group')} by {labels.grouped_by}."
    )
    return FeatureTable(["sample_id", *columns, *features], rows, [*labels.notes, summary])


def _rounded(value: float) -> Cell:
    return "" if math.isnan(value) else float(f"{value:.10g}")
