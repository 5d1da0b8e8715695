"""A table of spectra as a `Dataset`: to train on, or for a model to predict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.model import InputKind, Inputs
from milkspec_models.tables import kinds
from milkspec_models.tables.bands import no_bands
from milkspec_models.tables.classes import column_asked, find_classes, without_empty_classes
from milkspec_models.tables.lab import Source, find_groups, find_targets, join_lab
from milkspec_models.tables.samples import Samples, find_samples
from milkspec_models.tables.screening import screen
from milkspec_models.tables.spectra import Layout, open_spectra, read_bands, read_columns
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.targets import milk_target
from milkspec_models.tables.wording import in_nm, named, quoted

_AS_IT_COMES = Layout()
_BOOKKEEPING = ("group", "fold", "inputs", "simulated", "holder")


def read_dataset(
    path: Path,
    *,
    targets: Sequence[str] = (),
    classify: Sequence[str] | None = None,
    group: str | None = None,
    features: Sequence[str] = (),
    lab: Path | None = None,
    lab_sheet: str | None = None,
    kind: InputKind | None = None,
    exposure: dict[str, Any] | None = None,
    layout: Layout = _AS_IT_COMES,
    for_a_head: bool = True,
) -> Dataset:
    """Read samples to learn from.

    `targets` default to the milk targets that the table has, and `group` to a column of that
    name. `features` are names or globs of further inputs. With a `lab` file, all labels come from
    it, since those beside the spectra may be a head's own predictions.

    `classify` names columns to read as classes, and lets targets that hold text be classes too.
    It is None for a caller that can only use amounts. `for_a_head` notes what a head would refuse.
    """
    named_targets = [*targets, *map(column_asked, classify or ())]
    asked = [*named_targets, *features, *filter(None, (group, layout.sample_id))]
    table = open_spectra(path, layout, lambda title: any(_matches(title, name) for name in asked))
    notes = list(table.notes)
    samples = find_samples(table, layout.sample_id)
    if samples.id_column is None:
        notes.append(f"{table.name} has no sample_id, so each row counts as a sample of its own.")
    sources = [Source(samples, np.arange(len(samples.ids)))]
    if lab:
        sources.append(join_lab(samples, lab, lab_sheet, layout, named_targets, notes))

    taken = _columns_named(table, [*named_targets, *filter(None, [group])]) | _id_column(samples)
    feature_columns = _find_features(table, features, taken)
    wavelengths_nm, bands, band_columns = read_bands(
        table, {*taken, *feature_columns}, layout, notes
    )
    if not wavelengths_nm and not feature_columns:
        raise no_bands(table)
    target_columns = find_targets(sources[-1].table, named_targets)
    if not lab and (both := set(feature_columns) & set(target_columns.values())):
        raise MilkspecError(
            f"{quoted(table.header[min(both)])} is both a feature and a target: choose the "
            "targets with --target."
        )

    classes = {}
    if classify is not None:
        plain_targets = find_targets(sources[-1].table, targets) if targets else {}
        classes = find_classes(sources[-1], plain_targets, classify, notes)
    labels = {name: found.labels for name, found in classes.items()} or {
        name: sources[-1].labels(column, notes) for name, column in target_columns.items()
    }
    # No head runs a classifier, so it needs no advice on what a head would refuse.
    inputs = _describe(
        table, wavelengths_nm, bands, kind, exposure, notes, for_a_head and not classes
    )
    inputs = replace(inputs, features=tuple(table.header[column] for column in feature_columns))
    used = {*band_columns, *feature_columns, *(() if lab else target_columns.values())}
    columns = _other_columns(sources[-1], target_columns.values()) if lab else {}
    columns |= _other_columns(sources[0], used)
    readings = np.hstack([bands, read_columns(table, feature_columns)])
    dataset = replace(
        _average(samples, inputs, readings, notes),
        labels=labels,
        groups=find_groups(sources, group),
        columns=columns,
        classes={name: found.names for name, found in classes.items()},
    )
    return without_empty_classes(screen(dataset, table.name, targets_asked=bool(named_targets)))


def read_samples(path: Path, inputs: Inputs, *, layout: Layout = _AS_IT_COMES) -> Dataset:
    """Read what a model takes: every sample, in the table's order, with gaps left as NaN."""
    samples, readings, used, notes = _read_inputs(path, inputs, (), layout)
    columns = _other_columns(Source(samples, np.arange(len(samples.ids))), used)
    return replace(_average(samples, inputs, readings, notes), columns=columns)


@dataclass(frozen=True, eq=False)
class Log:
    """A table of deliveries, in which each row counts by itself whatever its sample ID."""

    dataset: Dataset
    table: Table  # with the same rows

    def text(self, name: str) -> tuple[str, ...]:
        return self.table.columns[self.table.require(name)]

    def times(self, name: str, zone: tzinfo | None = None) -> list[datetime | None]:
        return self.table.times(self.table.require(name), zone)


def read_log(
    path: Path, inputs: Inputs, *, columns: Sequence[str] = (), layout: Layout = _AS_IT_COMES
) -> Log:
    """Read what a model takes from every row, and the named `columns` beside it."""
    samples, readings, _, notes = _read_inputs(path, inputs, columns, layout)
    ids = tuple(samples.ids[sample] for sample in samples.of_row.tolist())
    simulated = kinds.is_simulated(samples.table)
    dataset = Dataset(inputs, ids, readings, labels={}, simulated=simulated, notes=tuple(notes))
    return Log(dataset, samples.table)


def _read_inputs(
    path: Path, inputs: Inputs, columns: Sequence[str], layout: Layout
) -> tuple[Samples, Floats, set[int], list[str]]:
    asked = set(map(plain, [*inputs.features, *columns, *filter(None, [layout.sample_id])]))
    table = open_spectra(path, layout, lambda title: plain(title) in asked)
    kinds.check_suits(table, inputs)
    notes = list(table.notes)
    samples = find_samples(table, layout.sample_id)
    feature_columns = [table.require(name) for name in inputs.features]
    readings = read_columns(table, feature_columns)
    used = {*feature_columns, *map(table.require, columns)}
    if inputs.wavelengths_nm:
        taken = used | _id_column(samples)
        _, bands, band_columns = read_bands(table, taken, layout, notes, inputs.wavelengths_nm)
        readings, used = np.hstack([bands, readings]), used | band_columns
    return samples, readings, used, notes


def _matches(title: str, pattern: str) -> bool:
    return plain(title) == plain(pattern) or fnmatchcase(title.lower(), pattern.lower())


def _columns_named(table: Table, names: Sequence[str]) -> set[int]:
    return {column for name in names if (column := table.find(name)) is not None}


def _id_column(samples: Samples) -> set[int]:
    return set() if samples.id_column is None else {samples.id_column}


def _find_features(table: Table, patterns: Sequence[str], taken: Collection[int]) -> list[int]:
    """A glob passes over lab values and bookkeeping, which would give the answer away."""
    free = {
        column: title
        for column, title in enumerate(table.header)
        if title and column not in taken and plain(title) not in _BOOKKEEPING
        if not milk_target(title)
    }
    found = []
    for pattern in patterns:
        if pattern in table.header or not set(pattern) & set("*?["):
            found.append(table.require(pattern))
            continue
        # Case counts where it can: B_mean is blue, and b_mean the b of CIELAB.
        titles = [title for title in free.values() if fnmatchcase(title, pattern)]
        titles = titles or [t for t in free.values() if fnmatchcase(t.lower(), pattern.lower())]
        if not titles:
            raise MilkspecError(
                f"No column of {table.name} matches {quoted(pattern)}: choose from "
                f"{named(table.header, 12)}."
            )
        found += map(table.require, titles)
    return list(dict.fromkeys(found))


def _describe(
    table: Table,
    wavelengths_nm: Sequence[float],
    bands: Floats,
    asked: InputKind | None,
    exposure: dict[str, Any] | None,
    notes: list[str],
    for_a_head: bool,
) -> Inputs:
    kind = kinds.decide_kind(table, asked, bands)
    exposure = kinds.decide_exposure(table, kind, exposure)
    absent_nm = [nm for nm in WAVELENGTHS_NM if nm not in wavelengths_nm]
    foreign_nm = [nm for nm in wavelengths_nm if nm not in WAVELENGTHS_NM]
    if for_a_head and foreign_nm:
        notes.append(
            f"The sensor has no band at {in_nm(foreign_nm)}, so a head will refuse this model: "
            "rename such columns, or give --reduce for finer spectra."
        )
    elif for_a_head and wavelengths_nm and kind == "unstated":
        notes.append(
            "Nothing shows what the bands are, so a head will refuse this model: state it "
            "with --inputs reflectance, counts or calibrated."
        )
    if wavelengths_nm and absent_nm and not foreign_nm:
        notes.append(f"{table.name} has no band at {in_nm(absent_nm)}.")
    if kind != "reflectance" and (settings := kinds.varying_settings(table)):
        notes.append(f"Rows differ in {named(settings)}, so their bands may not be comparable.")
    return Inputs(kind, tuple(wavelengths_nm), (), exposure, kinds.sole_value(table, "holder"))


def _other_columns(source: Source, used: Collection[int]) -> dict[str, tuple[str, ...]]:
    return {
        title: tuple(source.arrange(source.samples.text(column)))
        for column, title in enumerate(source.table.header)
        if title and column not in used and column != source.samples.id_column
    }


def _average(samples: Samples, inputs: Inputs, readings: Floats, notes: list[str]) -> Dataset:
    rows, replicates = readings, []
    if len(samples.ids) < len(readings):
        rows, replicates = samples.mean(readings), samples.split(readings)
        title = samples.table.header[samples.id_column or 0]
        notes.append(f"Averaged {len(readings):,} rows by {quoted(title)} into {len(rows):,}.")
    return Dataset(
        inputs,
        samples.ids,
        rows,
        labels={},
        replicates=tuple(replicates),
        simulated=kinds.is_simulated(samples.table),
        notes=tuple(notes),
    )
