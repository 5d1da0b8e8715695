"""The settings at which readings were taken. Readings at different ones are never mixed."""

import re
from typing import Any

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from milkspec_models.arrays import Floats
from milkspec_models.tables.bands import wavelength_named
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.samples import Samples, first_row_alike
from milkspec_models.tables.table import TextTable
from milkspec_models.wording import folded, named, quoted

# The words with which loggers head a setting, unless the column is about something else.
_SETTING = re.compile(
    r"\b(a?gain|atime|integ(rat\w+)?|exposure|shutter|cycles|leds?|bulbs?|lamps?|illumination"
    r"|(i|int|exp) ?time|data ?type|light ?source|(white|ir|uv) ?(current|ma)|current ?ma)\b"
)
_SOMETHING_ELSE = re.compile(r"\b(temp\w*|hours|age|weight|daily)\b")
_AFTER_A_NUMBER = re.compile(r"(?<=\d) ?(x|×|ma|ms)$")
# One doubling of a setting, and the smallest step of the chip's gain, each less a margin.
_DOUBLED, _GAIN_STEP = 1.8, 3


def exposure_columns(table: TextTable) -> list[int]:
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|[\W_]+", " ", title) for title in table.header)
    return [
        column
        for column, words in enumerate(map(folded, spaced))
        if _SETTING.search(words) and not _SOMETHING_ELSE.search(words)
        if not wavelength_named(table.header[column])
    ]


def varying_settings(table: TextTable) -> list[str]:
    return [table.header[c] for c in exposure_columns(table) if len(_settings(table, c)) > 1]


def check_replicates_alike(samples: Samples, bands: Floats) -> None:
    """Refuse replicates taken at different exposures, because their mean has no meaning.

    A setting may have any heading, or none. The readings then show it by their brightness.
    """
    table, spread = samples.table, _spread_in_brightness(samples, bands)
    for suspects in (exposure_columns(table), table.untaken() if spread > _DOUBLED else []):
        settings = {c: first_row_alike(table.columns[c], _setting) for c in suspects}
        mixed = {c: rows for c in suspects if len(rows := samples.dissenting_rows(settings[c]))}
        if mixed:
            sample = samples.ids[samples.of_row[min(rows[0] for rows in mixed.values())]]
            brightness = f" (and {spread:.1f} times in brightness)" if spread > _DOUBLED else ""
            raise MilkspecError(
                f"In {table.name}, rows of one sample ({quoted(sample)}) differ in "
                f"{named([table.titles[c] for c in mixed])}{brightness}, so they cannot be "
                "averaged: keep the rows of one exposure."
            )
    if spread > _GAIN_STEP:
        raise MilkspecError(
            f"In {table.name}, the rows of a typical sample differ {spread:.1f} times in "
            "brightness, so they cannot be averaged: keep the rows of one exposure."
        )


def logged_exposure(table: TextTable, other: dict[str, Any], whose: str) -> dict[str, Any]:
    """What the table's own columns say, which must be one exposure and agree with the `other`."""
    if varying := varying_settings(table):
        raise MilkspecError(
            f"The rows of {table.name} differ in {named(varying)}, and the chip's values can be "
            "compared only at one exposure: keep the rows of one."
        )
    columns = {key: column for key in DEFAULT_EXPOSURE if (column := table.find(key)) is not None}
    logged = {key: value for key, column in columns.items() for value in _settings(table, column)}
    for key, value in logged.items():
        if other.get(key, value) != value:
            raise MilkspecError(
                f"{table.name} was measured with {key} {value}, but {other[key]:g} {whose}: use "
                "one exposure throughout."
            )
    return logged


def _spread_in_brightness(samples: Samples, bands: Floats) -> float:
    """The brightest reading of a sample over its darkest: the median of those with replicates."""
    totals, filled = np.nansum(np.abs(bands), axis=1), np.isfinite(bands).sum(axis=1)
    of_row, levels = samples.of_row[totals > 0], totals[totals > 0] / filled[totals > 0]
    brightest, darkest = np.zeros(len(samples.ids)), np.full(len(samples.ids), np.inf)
    np.maximum.at(brightest, of_row, levels)
    np.minimum.at(darkest, of_row, levels)
    ratios = (brightest / darkest)[np.bincount(of_row, minlength=len(darkest)) > 1]
    return float(np.median(ratios)) if len(ratios) else 1


def _settings(table: TextTable, column: int) -> set[str | float]:
    return set(map(_setting, set(table.columns[column]))) - {""}


def _setting(cell: str) -> str | float:
    """16, 16.0 and 16x are the same setting. It is blank if the cell gives none."""
    text = folded(cell)
    value = parse_number(_AFTER_A_NUMBER.sub("", text).replace(",", "."))
    if value is None or text == "none":
        return text
    return "" if np.isnan(value) else int(value) if value.is_integer() else value
