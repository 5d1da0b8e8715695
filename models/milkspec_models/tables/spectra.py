"""A table's bands and features as numbers, a row per reading."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables.bands import (
    channels_misnamed,
    check_bands_run_across,
    find_bands,
    has_papers_names,
    names_a_band,
    no_bands,
)
from milkspec_models.tables.column_report import SAMPLE_ID
from milkspec_models.tables.files import read_table
from milkspec_models.tables.identifiers import names_the_id
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.reduction import bands_covered, reduce_spectra
from milkspec_models.tables.table import Table
from milkspec_models.tables.targets import milk_target
from milkspec_models.wording import counted, in_nm, named, quoted

_SATURATED_COUNT = 65535
_SATURATED_CALIBRATED = 2**32  # which a spreadsheet may have rounded to 4.29E+09
_SAME_WAVELENGTH_NM = 0.05


def open_spectra(path: Path, layout: Layout, wanted: Callable[[str], bool]) -> Table:
    def is_name(title: str) -> bool:
        return bool(wanted(title) or names_the_id(title) or milk_target(title))

    table = read_table(
        path,
        expected=lambda title: is_name(title) or names_a_band(title),
        sheet=layout.sheet,
        decimal=layout.decimal,
        meanings=layout.meanings,
    )
    if SAMPLE_ID in table.header:  # a "Tube" that names a lab's bottles must not displace it
        others = {key: meaning for key, meaning in table.meanings.items() if meaning != SAMPLE_ID}
        table = replace(table, meanings=others)
    check_bands_run_across(table)
    if not any(map(is_name, table.header)) and _is_a_reading(table.header):
        raise MilkspecError(
            f"{table.name} has values ({named(table.header, 3)}) where its header should be, and "
            "loggers differ in their order of channels: add a first row that names each band "
            "by its wavelength (410) or its channel letter (A)."
        )
    return table


def _are_sensors(wavelengths_nm: Sequence[float]) -> bool:
    return set(wavelengths_nm) <= set(WAVELENGTHS_NM)


def _is_a_reading(header: Sequence[str]) -> bool:
    """Whether the header is really a row of data: its numbers are unordered or uneven."""
    numbers = {title: value for title in header if title and (value := parse_number(title))}
    values = np.array(list(numbers.values()))
    if len(values) < 3 or _are_sensors(values.tolist()):
        return False
    if set(values.tolist()) <= set(range(len(header) + 1)):  # positions, in any order
        return False
    steps = np.diff(values)
    in_order = (steps > 0).all() or (steps < 0).all()
    in_even_steps = np.allclose(steps, steps[0], rtol=0.1)
    return not (in_order and (in_even_steps or any(map(names_a_band, numbers))))


def read_bands(
    table: Table,
    taken: Collection[int],
    layout: Layout,
    notes: list[str],
    needed_nm: Sequence[float] | None = None,
) -> tuple[list[float], Floats, set[int]]:
    """The wavelengths (all, or those needed), their readings, and the columns that gave them."""
    bands = find_bands(table, taken)
    if needed_nm and not bands:
        raise no_bands(table)
    for stray_nm, centre_nm in channels_misnamed(bands).items():
        if stray_nm not in (needed_nm or ()):
            bands[centre_nm] = bands.pop(stray_nm)
            title = quoted(table.heading(bands[centre_nm]))
            notes.append(f"Read {title} as the sensor's channel at {centre_nm:g} nm.")
    if has_papers_names(table):
        notes.append(
            "Read asUV_0 to asIR_5 as 410 to 940 nm in rising order, as the paper defines them. "
            "If your logger goes die by die, rename them A to L, then R to W."
        )
    own_nm = sorted(bands)
    reducible = not _are_sensors(own_nm) and (needed_nm is None or _are_sensors(needed_nm))
    reducing = layout.reduce and reducible
    # A fine spectrum may have a point at each band's centre, but a band is much wider.
    if reducible and needed_nm and not reducing and set(needed_nm) <= set(bands_covered(own_nm)):
        raise MilkspecError(
            f"{table.name} has finer spectra than the sensor's bands, which the model reads: "
            f"give {option('reduce', True)}."
        )
    offered_nm = bands_covered(own_nm) if reducing else own_nm
    if reducing and not offered_nm:
        raise MilkspecError(
            f"{table.name} is too coarse to reduce, which needs a value at least every 10 nm "
            f"across a band of the sensor: leave out {option('reduce', True)}."
        )
    chosen_nm = offered_nm if needed_nm is None else _choose(table, offered_nm, needed_nm)
    columns = [bands[nm] for nm in (own_nm if reducing else chosen_nm)]
    readings = read_columns(table, columns)

    saturated = (readings == _SATURATED_COUNT) | np.isclose(readings, _SATURATED_CALIBRATED, 0.002)
    readings[saturated] = np.nan
    if saturated.any():
        notes.append(
            f"Treated {counted(int(saturated.sum()), 'saturated value')} as missing, the first "
            f"at {table.place(int(saturated.any(axis=1).argmax()))}."
        )
    if reducing:
        readings = reduce_spectra(readings, own_nm, chosen_nm)
        notes.append(
            f"Reduced {len(own_nm)} wavelengths to {len(chosen_nm)} of the sensor's bands."
        )
    return chosen_nm, readings, set(columns)


def read_columns(table: Table, columns: Sequence[int]) -> Floats:
    last = max(columns, default=-1)
    for row, cells in table.short_rows.items():
        if min(columns, default=cells) < cells <= last:
            raise MilkspecError(
                f"{table.place(row)} has {cells} cells but the header names {len(table.header)}, "
                "so values may be under the wrong names: complete the line or delete it."
            )
    readings = np.empty((len(table.lines), len(columns)))
    for place, column in enumerate(columns):
        readings[:, place] = table.numbers(column)
    return readings


def _choose(table: Table, offered_nm: Sequence[float], needed_nm: Sequence[float]) -> list[float]:
    axis_nm = np.array([*offered_nm, np.inf])
    nearest_nm = {nm: float(axis_nm[np.abs(axis_nm - nm).argmin()]) for nm in needed_nm}
    absent_nm = [nm for nm in needed_nm if abs(nearest_nm[nm] - nm) > _SAME_WAVELENGTH_NM]
    if absent_nm:
        raise MilkspecError(
            f"{table.name} has no band at {in_nm(absent_nm)}, which the model needs. It has "
            f"{in_nm(offered_nm)}: add the missing bands, or train a model on these."
        )
    return [nearest_nm[nm] for nm in needed_nm]
