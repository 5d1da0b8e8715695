"""A table's bands and features as numbers, a row per reading."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.preprocessing.reduction import bands_covered, reduce_spectra
from milkspec_models.tables import bands
from milkspec_models.tables.bands import MIN_CHANNELS, wavelength_named
from milkspec_models.tables.column_report import BAND, FEATURE, SAMPLE_ID
from milkspec_models.tables.files import read_table
from milkspec_models.tables.identifiers import names_the_id
from milkspec_models.tables.layout import Layout
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.tables.targets import milk_target, target_of
from milkspec_models.wording import counted, in_nm, named, quoted

_SATURATED_COUNT = 65535
_SATURATED_CALIBRATED = 2**32  # which a spreadsheet may have rounded to 4.29E+09
_SAME_WAVELENGTH_NM = 0.05
_WAVELENGTH_AXIS = re.compile(r"(wave(length)?s?|wl|lambda|λ)(nm)?|nm")
_BOOKKEEPING = ("group", "fold", "inputs", "simulated", "holder")


def open_spectra(path: Path, layout: Layout, patterns: Sequence[str | None]) -> TextTable:
    """`patterns` are the names or globs of the other columns that the caller will want."""
    asked = [pattern.lower() for pattern in (*patterns, layout.sample_id) if pattern]

    def is_name(title: str) -> bool:
        is_asked = any(plain(title) == plain(p) or fnmatchcase(title.lower(), p) for p in asked)
        return bool(is_asked or names_the_id(title) or milk_target(title) or _is_axis(title))

    table = read_table(path, layout, expected=lambda t: is_name(t) or wavelength_named(t))
    if SAMPLE_ID in table.header:  # a "Tube" that names a lab's bottles must not displace it
        table.meanings = {key: each for key, each in table.meanings.items() if each != SAMPLE_ID}
    # Below a header of the sensor's bands, counts may rise from line to line like wavelengths.
    has_channels = len({*map(wavelength_named, table.header)} & {*WAVELENGTHS_NM}) >= MIN_CHANNELS
    if not has_channels and any(_lists_bands(table, c) for c in range(len(table.header[:8]))):
        raise MilkspecError(
            f"The bands of {table.name} run down the file, one to a line: transpose the table, "
            "so that each band is a column and each reading is a row."
        )
    if not any(map(is_name, table.header)) and _is_a_reading(table.header):
        raise MilkspecError(
            f"{table.name} has values ({named(table.header, 3)}) where its header should be, and "
            f"loggers differ in their order of channels: add a first row, and {bands.ADVICE}."
        )
    return table


def _is_axis(title: str) -> bool:
    return bool(_WAVELENGTH_AXIS.fullmatch(plain(title)))


def _are_sensors(wavelengths_nm: Collection[float]) -> bool:
    return set(wavelengths_nm) <= set(WAVELENGTHS_NM)


def _lists_bands(table: TextTable, column: int) -> bool:
    """Whether a column names a band on each line. Its heading may be the first of them."""
    cells = (table.header[column], *table.columns[column][:500])
    every = [wavelength_named(re.split("[:=]", cell)[0]) for cell in cells]
    found = list(filter(None, every))
    is_headless = not column and every[0] and len({a < b for a, b in pairwise(found)}) == 1
    if not (is_headless or _is_axis(cells[0])):
        found = [nm for nm in found if nm in WAVELENGTHS_NM]
    fewest = MIN_CHANNELS if len(table.header) < MIN_CHANNELS else 2 * MIN_CHANNELS
    return len(set(found)) >= fewest and 2 * len(found) > len(cells)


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
    return not (in_order and (in_even_steps or any(map(wavelength_named, numbers))))


def take_features(table: TextTable, patterns: Sequence[str]) -> list[int]:
    """Find feature columns. A glob skips lab values and bookkeeping, which would leak labels."""
    titles = [table.header[c] for c in table.untaken() if patterns and not target_of(table, c)]
    free = [title for title in titles if title and plain(title) not in _BOOKKEEPING]
    found: dict[int, str] = {}
    for pattern in patterns:
        titles = [pattern]
        if pattern not in table.header and set(pattern) & set("*?["):
            # Case counts where it can: B_mean is blue, and b_mean the b of CIELAB.
            titles = [title for title in free if fnmatchcase(title, pattern)]
            titles = titles or [t for t in free if fnmatchcase(t.lower(), pattern.lower())]
        if not titles:
            raise MilkspecError(
                f"No column of {table.name} matches {quoted(pattern)}: choose from "
                f"{named(table.header, 12)}."
            )
        found |= dict.fromkeys(map(table.require, titles), FEATURE)
    table.taken |= found
    return list(found)


def take_bands(
    table: TextTable, reduce: bool, needed_nm: Sequence[float] | None = None
) -> tuple[list[float], Floats]:
    """The wavelengths (all, or those needed) and their readings."""
    found, notes = bands.find_bands(table), table.notes
    if needed_nm and not found:
        raise bands.no_bands(table)
    for stray_nm, centre_nm in bands.channels_misnamed(found).items():
        if stray_nm not in (needed_nm or ()):
            found[centre_nm] = found.pop(stray_nm)
            title = quoted(table.heading(found[centre_nm]))
            notes.append(f"Read {title} as the sensor's channel at {centre_nm:g} nm.")
    if bands.has_papers_names(table):
        notes.append(
            "Read asUV_0 to asIR_5 as 410 to 940 nm in rising order, as the paper defines them. "
            "If your logger goes die by die, rename them A to L, then R to W."
        )
    own_nm = sorted(found)
    if not _are_sensors(own_nm) and not bands.says_its_unit(table, found[own_nm[0]]):
        notes.append(
            f"The headings give no unit, and were read as {own_nm[0]:g} to {own_nm[-1]:g} nm. If "
            "they are positions or wavenumbers, rename them by wavelength."
        )
    reducible = not _are_sensors(own_nm) and (needed_nm is None or _are_sensors(needed_nm))
    reducing = reduce and reducible
    # A fine spectrum may have a point at each band's centre, but a band is much wider.
    if reducible and needed_nm and not reduce and set(needed_nm) <= set(bands_covered(own_nm)):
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
    columns = [found[nm] for nm in (own_nm if reducing else chosen_nm)]
    table.taken |= dict.fromkeys(columns, BAND)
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
        notes.append(f"Reduced {len(own_nm)} wavelengths to {len(chosen_nm)} bands of the sensor.")
    return chosen_nm, readings


def read_columns(table: TextTable, columns: Sequence[int]) -> Floats:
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


def _choose(table: TextTable, offered_nm: list[float], needed_nm: Sequence[float]) -> list[float]:
    axis_nm = np.array([*offered_nm, np.inf])
    nearest_nm = {nm: float(axis_nm[np.abs(axis_nm - nm).argmin()]) for nm in needed_nm}
    absent_nm = [nm for nm in needed_nm if abs(nearest_nm[nm] - nm) > _SAME_WAVELENGTH_NM]
    if absent_nm:
        raise MilkspecError(
            f"{table.name} has no band at {in_nm(absent_nm)}, which the model needs. It has "
            f"{in_nm(offered_nm)}: add the missing bands, or train a model on these."
        )
    return [nearest_nm[nm] for nm in needed_nm]
