"""Lab values and groups: from the table of spectra, or from a second file joined by sample ID."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.arrays import Floats
from milkspec_models.tables.files import read_table
from milkspec_models.tables.samples import Indices, Samples, find_samples, match_ids
from milkspec_models.tables.spectra import Layout
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.targets import find_target, milk_target, read_labels
from milkspec_models.tables.wording import counted, named, quoted


@dataclass(frozen=True, eq=False)
class Source:
    """A table's columns, in the order of the samples that have spectra."""

    samples: Samples
    places: Indices  # of each of those among `samples`, or -1

    @property
    def table(self) -> Table:
        return self.samples.table

    def labels(self, column: int, notes: list[str]) -> Floats:
        values = self.samples.label(column, read_labels(self.table, column, notes))
        return np.append(values, np.nan)[self.places]

    def arrange(self, cells: Sequence[str]) -> list[str]:
        return [cells[place] if place >= 0 else "" for place in self.places.tolist()]


def join_lab(
    spectra: Samples,
    path: Path,
    sheet: str | None,
    layout: Layout,
    targets: Sequence[str],
    notes: list[str],
) -> Source:
    asked = set(map(plain, targets))
    table = read_table(
        path,
        expected=lambda title: bool(milk_target(title)) or plain(title) in asked,
        sheet=sheet,
        decimal=layout.decimal,
    )
    notes += table.notes
    # A lab seldom heads its IDs as the logger does.
    as_named = layout.sample_id and table.find(layout.sample_id) is not None
    lab = find_samples(table, layout.sample_id if as_named else None)
    for samples in (spectra, lab):
        if samples.id_column is None:
            raise MilkspecError(
                f"{samples.table.name} has no sample IDs to join lab values by: add a sample_id "
                "column, or name yours with --sample-id."
            )
    places = match_ids(spectra.ids, lab.ids)
    places[_unnamed(spectra)] = -1
    if (places < 0).all():
        raise MilkspecError(
            f"No sample of {table.name} ({named(lab.ids, 3)}) is in {spectra.table.name} "
            f"({named(spectra.ids, 3)}): use the same IDs in both."
        )
    if spare := [lab.ids[place] for place in np.setdiff1d(np.arange(len(lab.ids)), places)]:
        notes.append(
            f"No spectrum for {counted(len(spare), 'sample')} of {table.name}: {named(spare)}."
        )
    return Source(lab, places)


def _unnamed(samples: Samples) -> list[bool]:
    return [not cell for cell in samples.text(samples.id_column or 0)]


def find_targets(table: Table, asked: Sequence[str]) -> dict[str, int]:
    """The column of each target that is asked for, or else of each milk target that is there."""
    found: dict[str, int] = {}
    for name in asked or MILK_TARGET_NAMES:
        column = find_target(table, name)
        if column is None and not asked:
            continue
        column = table.require(name) if column is None else column
        target = milk_target(name) or name
        if found.setdefault(target, column) != column:
            raise MilkspecError(f"{quoted(name)} is a second column for {target}: choose one.")
    if not found:
        raise MilkspecError(
            f"{table.name} has no lab values of milk among {named(table.header)}: name a column "
            "with --target, or a file of lab results with --lab."
        )
    return found


def find_groups(sources: Sequence[Source], asked: str | None) -> tuple[str, ...] | None:
    """Each sample's group, or a blank, from the first source that fills in the column."""
    found = [(s, column) for s in sources if (column := s.table.find(asked or "group")) is not None]
    if asked and not found:
        sources[0].table.require(asked)
    for source, column in found:
        if any(groups := source.arrange(source.samples.category(column))):
            return tuple(groups)
    return ("",) * len(sources[0].places) if asked else None
