"""Decides whether a table's bands are reflectance, or the chip's own values at one exposure."""

import re
from collections.abc import Sequence
from typing import Any, cast, get_args

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, check_exposure
from milkspec_models.arrays import Floats
from milkspec_models.model import InputKind, Inputs
from milkspec_models.options import option
from milkspec_models.tables.bands import has_papers_names
from milkspec_models.tables.numbers import parse_number
from milkspec_models.tables.samples import Samples
from milkspec_models.tables.table import Table, plain
from milkspec_models.wording import listed, named, quoted

_CHIP_KINDS = ("counts", "calibrated")
_REFLECTANCE_RANGE = (-0.05, 1.5)
_NOT_SIMULATED = {"", "0", "0.0", "false", "no", "n", "f"}
MILK_KIND_HEADINGS = ("milkkind", "kindofmilk")
_ABOUT_THE_TABLE = ("inputs", "simulated", "holder", *MILK_KIND_HEADINGS)
# The plain headings under which loggers record how a reading was taken.
_EXPOSURE_SETTING = re.compile(
    r"(sensor|as7265x)?("
    r"gainx?|datatype|(integration|integ|int(?=time|cycles)|i(?=time)|exposure|exp(?=time))"
    r"(time|cycles)?"
    r"|(white|ir|uv)?(leds?|bulbs?|lamps?|illumination|lightsource)(white|ir|uv)?(current)?"
    r"|(white|ir|uv)(current|ma)|currentma"
    r")(setting|mode|type|state|on)?(ms|us|s|ma)?"
)
_AFTER_A_NUMBER = re.compile(r"(?<=\d) ?(x|×|ma|ms)$", re.IGNORECASE)


def _stated_kind(table: Table) -> InputKind | None:
    """What the table's own `inputs` column says."""
    kind = sole_value(table, "inputs")
    if kind and kind.lower() not in get_args(InputKind):
        raise MilkspecError(
            f"{table.name} has {quoted(kind)} in its inputs column: write reflectance, counts or "
            "calibrated there, or rename the column."
        )
    return cast(InputKind, kind.lower()) if kind else None


def decide_kind(table: Table, asked: InputKind | None, bands: Floats) -> InputKind:
    stated = _stated_kind(table)
    if asked and stated not in (None, "unstated", asked):
        raise MilkspecError(
            f"{table.name} says that it holds {stated}: leave out {option('kind', asked)}."
        )
    if kind := asked or stated:
        return kind
    values = bands[np.isfinite(bands)]
    # The paper's names train well in either order, but a head must have the true one.
    if not values.size or has_papers_names(table):
        return "unstated"
    low, high = np.percentile(values, (1, 99))  # a few wild spectra decide nothing
    lowest, highest = _REFLECTANCE_RANGE
    return "reflectance" if lowest <= low and high <= highest else "unstated"


def decide_exposure(
    table: Table, kind: InputKind, asked: dict[str, Any] | None
) -> dict[str, Any] | None:
    """The settings that were asked for, completed from the table's own columns."""
    if kind not in _CHIP_KINDS:
        if asked:
            kinds = " or ".join(option("kind", each) for each in _CHIP_KINDS)
            raise MilkspecError(f"An exposure applies only to the chip's own values: give {kinds}.")
        return None
    exposure = _logged_exposure(table, asked or {}, "was given") | (asked or {})
    if absent := [option(key) for key in DEFAULT_EXPOSURE if key not in exposure]:
        raise MilkspecError(
            f"The chip's values mean something only at one exposure: give {listed(absent)}."
        )
    check_exposure(exposure)
    return exposure


def check_suits(table: Table, inputs: Inputs) -> None:
    """Refuse a table whose stated kind of input or exposure differs from the model's."""
    stated = _stated_kind(table)
    if stated and inputs.kind not in (stated, "unstated"):
        held = "values of an unstated kind" if stated == "unstated" else stated
        raise MilkspecError(
            f"{table.name} holds {held} but the model reads {inputs.kind}: use a table and a "
            "model of the same kind."
        )
    if inputs.exposure:
        _logged_exposure(table, inputs.exposure, "is the model's")


def setting_columns(table: Table) -> list[int]:
    """The columns that say how the readings were taken."""
    keys = enumerate(map(plain, table.header))
    return [c for c, key in keys if key in _ABOUT_THE_TABLE or _EXPOSURE_SETTING.fullmatch(key)]


def varying_settings(table: Table) -> list[str]:
    return [table.header[c] for c, cells in _exposures(table).items() if len({*cells} - {""}) > 1]


def check_replicates_alike(samples: Samples) -> None:
    """Refuse replicates taken at different exposures, because their mean has no meaning."""
    table, mixed = samples.table, {}
    for column, cells in _exposures(table).items():
        firsts: dict[int, str | float] = {}
        for sample, cell in zip(samples.of_row.tolist(), cells, strict=True):
            if cell != "" and firsts.setdefault(sample, cell) != cell:
                mixed[table.header[column]] = samples.ids[sample]
                break
    if mixed:
        raise MilkspecError(
            f"In {table.name}, rows of one sample ({quoted(next(iter(mixed.values())))}) differ "
            f"in {named(list(mixed))}, so they cannot be averaged: keep the rows of one exposure."
        )


def is_simulated(table: Table) -> bool:
    column = table.find("simulated")
    cells = () if column is None else set(table.columns[column])
    return any(cell.lower() not in _NOT_SIMULATED for cell in cells)


def sole_value(table: Table, name: str) -> str | None:
    """The single value of a column that describes the whole table, if there is one."""
    column = table.find(name)
    cells = () if column is None else dict.fromkeys(table.columns[column])
    values = list({cell.casefold(): cell for cell in cells if cell}.values())
    if len(values) > 1:
        raise MilkspecError(
            f"{table.name} mixes {named(values)} in its {name} column, and a model suits only "
            "one: split the table."
        )
    return values[0] if values else None


def _exposures(table: Table) -> dict[int, Sequence[str | float]]:
    """The cells of each column about exposure, in which 16, 16.0 and 16x are the same."""
    found: dict[int, Sequence[str | float]] = {}
    for column, title in enumerate(table.header):
        if _EXPOSURE_SETTING.fullmatch(plain(title)):
            settings = {cell: _setting(cell) for cell in set(table.columns[column])}
            found[column] = [settings[cell] for cell in table.columns[column]]
    return found


def _setting(cell: str) -> str | float:
    value = parse_number(_AFTER_A_NUMBER.sub("", cell).replace(",", "."))
    if value is None or cell.lower() == "none":
        return cell.casefold()
    return "" if np.isnan(value) else int(value) if value.is_integer() else value


def _logged_exposure(table: Table, other: dict[str, Any], whose: str) -> dict[str, Any]:
    """What the table's own columns say, which must be one exposure and agree with the `other`."""
    if varying := varying_settings(table):
        raise MilkspecError(
            f"The rows of {table.name} differ in {named(varying)}, and the chip's values can be "
            "compared only at one exposure: keep the rows of one."
        )
    logged = {}
    for key in DEFAULT_EXPOSURE:
        if (column := table.find(key)) is None:
            continue
        for value in {*map(_setting, set(table.columns[column]))} - {""}:
            logged[key] = value
            if other.get(key, value) != value:
                raise MilkspecError(
                    f"{table.name} was measured with {key} {value}, but {other[key]:g} {whose}: "
                    "use one exposure throughout."
                )
    return logged
