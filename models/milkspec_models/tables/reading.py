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
from milkspec_models.options import option
from milkspec_models.tables import kinds
from milkspec_models.tables.bands import find_bands, no_bands
from milkspec_models.tables.classes import column_asked, find_classes, without_empty_classes
from milkspec_models.tables.cleaning import clean_dataset
from milkspec_models.tables.column_report import BAND, FEATURE, GROUP, SETTING, ColumnReport
from milkspec_models.tables.identifiers import named_id_column, names_each_row, possible_id_columns
from milkspec_models.tables.lab import Source, find_groups, find_targets, join_lab
from milkspec_models.tables.layout import DEFAULT_LAYOUT, Layout
from milkspec_models.tables.samples import Samples, group_rows
from milkspec_models.tables.spectra import open_spectra, read_bands, read_columns
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.targets import target_of
from milkspec_models.wording import in_nm, named, quoted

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
    layout: Layout = DEFAULT_LAYOUT,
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
    taken = _columns_named(table, [*named_targets, *filter(None, (group, layout.sample_id))])
    if lab:
        in_lab = replace(layout, sheet=lab_sheet)
        band_columns = set(find_bands(table, taken).values())
        samples, joined = join_lab(table, band_columns, lab, named_targets, in_lab, notes)
        sources = [_own_source(samples), joined]
    else:
        samples = _find_samples(table, layout)
        sources = [_own_source(samples)]
    if samples.id_column is None:
        notes.append(f"{table.name} has no sample_id, so each row counts as a sample of its own.")

    taken |= set(samples.meanings)
    feature_columns = _find_features(table, features, taken)
    wavelengths_nm, bands, band_columns = read_bands(
        table, {*taken, *feature_columns}, layout, notes
    )
    if not wavelengths_nm and not feature_columns:
        raise no_bands(table)
    otherwise = f"give a file of lab results with {option('lab')}, "
    target_columns = find_targets(sources[-1].table, named_targets, otherwise)
    if not lab and (both := set(feature_columns) & set(target_columns.values())):
        raise MilkspecError(
            f"{quoted(table.header[min(both)])} is both a feature and a target: choose the "
            f"targets with {option('targets')}."
        )

    classes = {}
    if classify is not None:
        plain_targets = find_targets(sources[-1].table, targets) if targets else {}
        classes = find_classes(sources[-1], plain_targets, classify, notes)
    labels = {name: found.labels for name, found in classes.items()} or {
        name: sources[-1].labels(column, notes) for name, column in target_columns.items()
    }
    kinds.check_replicates_alike(samples)
    # No head runs a classifier, so it needs no advice on what a head would refuse.
    inputs = _describe(
        table, wavelengths_nm, bands, kind, exposure, notes, for_a_head and not classes
    )
    inputs = replace(inputs, features=tuple(table.header[column] for column in feature_columns))
    groups, grouped_by = find_groups(sources, group)
    meanings = {source: dict(source.samples.meanings) for source in sources}
    meanings[sources[0]] = _input_meanings(samples, band_columns, feature_columns)
    meanings[sources[-1]] |= {column: name for name, column in target_columns.items()}
    if grouped_by:
        meanings[grouped_by].setdefault(grouped_by.table.require(group or GROUP), GROUP)
    columns: dict[str, tuple[str, ...]] = {}
    for source in reversed(sources):
        columns |= _other_columns(source, meanings[source])
    readings = np.hstack([bands, read_columns(table, feature_columns)])
    dataset = replace(
        _average(samples, inputs, readings, notes),
        labels=labels,
        groups=groups,
        columns=columns,
        classes={name: found.names for name, found in classes.items()},
        column_reports=tuple(ColumnReport.of(source.table, meanings[source]) for source in sources),
    )
    return without_empty_classes(
        clean_dataset(dataset, table.name, targets_asked=bool(named_targets))
    )


def read_samples(path: Path, inputs: Inputs, *, layout: Layout = DEFAULT_LAYOUT) -> Dataset:
    """Read what a model takes: every sample, in the table's order, with gaps left as NaN."""
    samples, readings, meanings, notes = _read_inputs(path, inputs, (), layout)
    kinds.check_replicates_alike(samples)
    return replace(
        _average(samples, inputs, readings, notes),
        columns=_other_columns(_own_source(samples), meanings),
        column_reports=(ColumnReport.of(samples.table, meanings),),
    )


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
    path: Path, inputs: Inputs, *, columns: Sequence[str] = (), layout: Layout = DEFAULT_LAYOUT
) -> Log:
    """Read what a model takes from every row, and the named `columns` beside it."""
    samples, readings, meanings, notes = _read_inputs(path, inputs, columns, layout)
    dataset = Dataset(
        inputs,
        tuple(samples.ids[sample] for sample in samples.of_row.tolist()),
        readings,
        labels={},
        simulated=kinds.is_simulated(samples.table),
        notes=tuple(notes),
        column_reports=(ColumnReport.of(samples.table, meanings),),
    )
    return Log(dataset, samples.table)


def _read_inputs(
    path: Path, inputs: Inputs, columns: Sequence[str], layout: Layout
) -> tuple[Samples, Floats, dict[int, str], list[str]]:
    """The samples, a reading for each row, what each column was taken as, and notes."""
    asked = set(map(plain, [*inputs.features, *columns, *filter(None, [layout.sample_id])]))
    table = open_spectra(path, layout, lambda title: plain(title) in asked)
    kinds.check_suits(table, inputs)
    notes = list(table.notes)
    samples = _find_samples(table, layout)
    feature_columns = [table.require(name) for name in inputs.features]
    beside = {table.require(name): name for name in columns}
    readings, band_columns = read_columns(table, feature_columns), set[int]()
    if inputs.wavelengths_nm:
        taken = {*feature_columns, *beside, *samples.meanings}
        _, bands, band_columns = read_bands(table, taken, layout, notes, inputs.wavelengths_nm)
        readings = np.hstack([bands, readings])
    meanings = _input_meanings(samples, band_columns, feature_columns) | beside
    return samples, readings, meanings, notes


def _find_samples(table: Table, layout: Layout) -> Samples:
    """Group rows by sample ID. A first column with no heading counts if its IDs are unique.

    Pandas and R save IDs that way. As it is only a guess, it must not cause rows to be averaged.
    """
    column = named_id_column(table, layout.sample_id)
    if column is None and not table.heading(0) and names_each_row(table, 0):
        column = 0 if 0 in possible_id_columns(table, range(1, len(table.header))) else None
    return group_rows(table, column)


def _own_source(samples: Samples) -> Source:
    return Source(samples, np.arange(len(samples.ids)))


def _input_meanings(
    samples: Samples, bands: Collection[int], features: Collection[int]
) -> dict[int, str]:
    settings = dict.fromkeys(kinds.setting_columns(samples.table), SETTING)
    inputs = dict.fromkeys(bands, BAND) | dict.fromkeys(features, FEATURE)
    return settings | inputs | samples.meanings


def _matches(title: str, pattern: str) -> bool:
    return plain(title) == plain(pattern) or fnmatchcase(title.lower(), pattern.lower())


def _columns_named(table: Table, names: Sequence[str]) -> set[int]:
    return {column for name in names if (column := table.find(name)) is not None}


def _find_features(table: Table, patterns: Sequence[str], taken: Collection[int]) -> list[int]:
    """Find feature columns. A glob skips lab values and bookkeeping, which would leak labels."""
    free = {
        column: title
        for column, title in enumerate(table.header)
        if title and column not in taken and plain(title) not in _BOOKKEEPING
        if not target_of(table, column)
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
            f"rename such columns, or give {option('reduce', True)} for finer spectra."
        )
    elif for_a_head and wavelengths_nm and kind == "unstated":
        notes.append(
            "The table does not say what its bands are, so a head will refuse this model: state "
            f"it with {option('kind')}, as reflectance, counts or calibrated."
        )
    if wavelengths_nm and absent_nm and not foreign_nm:
        notes.append(f"{table.name} has no band at {in_nm(absent_nm)}.")
    if kind != "reflectance" and (settings := kinds.varying_settings(table)):
        notes.append(f"Rows differ in {named(settings)}, so their bands may not be comparable.")
    return Inputs(kind, tuple(wavelengths_nm), (), exposure, kinds.sole_value(table, "holder"))


def _other_columns(source: Source, meanings: dict[int, str]) -> dict[str, tuple[str, ...]]:
    return {
        title: tuple(source.arrange(source.samples.text(column)))
        for column, title in enumerate(source.table.header)
        if title and meanings.get(column) in (None, GROUP, SETTING)
    }


def _average(samples: Samples, inputs: Inputs, readings: Floats, notes: list[str]) -> Dataset:
    rows, replicates = readings, []
    if len(samples.ids) < len(readings):
        rows, replicates = samples.mean(readings), samples.split(readings)
        title = samples.table.title(samples.id_column or 0)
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
