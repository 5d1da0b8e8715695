"""What a table's bands are: reflectance, or the chip's own values at one exposure."""

from typing import Any, cast, get_args

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, check_exposure
from milkspec_models.arrays import Floats
from milkspec_models.model import InputKind, Inputs
from milkspec_models.tables.bands import has_papers_names
from milkspec_models.tables.table import Table
from milkspec_models.tables.wording import listed, named, quoted

_CHIP_KINDS = ("counts", "calibrated")
_REFLECTANCE_RANGE = (-0.05, 1.5)
_NOT_SIMULATED = {"", "0", "0.0", "false", "no", "n", "f"}
_LOGGED_SETTINGS = (*DEFAULT_EXPOSURE, "integration time", "led", "led current")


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
            f"{table.name} says that it holds {stated}: leave out --inputs {asked}."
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
            raise MilkspecError("An exposure goes with --inputs counts or calibrated: give one.")
        return None
    logged = _logged_exposure(table)
    _check_same_exposure(table, logged, asked or {}, "was given")
    exposure = logged | (asked or {})
    if absent := [key for key in DEFAULT_EXPOSURE if key not in exposure]:
        options = listed(["--" + key.replace("_", "-") for key in absent])
        raise MilkspecError(
            f"The chip's values mean something only at one exposure: give {options}."
        )
    check_exposure(exposure)
    return exposure


def check_suits(table: Table, inputs: Inputs) -> None:
    """Refuse a table which says that it holds something else than a model reads."""
    stated = _stated_kind(table)
    if stated and inputs.kind not in (stated, "unstated"):
        held = "values of an unstated kind" if stated == "unstated" else stated
        raise MilkspecError(
            f"{table.name} holds {held} but the model reads {inputs.kind}: use a table and a "
            "model of the same kind."
        )
    if inputs.exposure:
        _check_same_exposure(table, _logged_exposure(table), inputs.exposure, "is the model's")


def varying_settings(table: Table) -> list[str]:
    columns = [column for name in _LOGGED_SETTINGS if (column := table.find(name)) is not None]
    return [table.header[c] for c in columns if len(set(table.columns[c]) - {""}) > 1]


def is_simulated(table: Table) -> bool:
    column = table.find("simulated")
    cells = () if column is None else set(table.columns[column])
    return any(cell.lower() not in _NOT_SIMULATED for cell in cells)


def sole_value(table: Table, name: str) -> str | None:
    """What a column says of the whole table, if it is there."""
    column = table.find(name)
    cells = () if column is None else dict.fromkeys(table.columns[column])
    values = list({cell.casefold(): cell for cell in cells if cell}.values())
    if len(values) > 1:
        raise MilkspecError(
            f"{table.name} mixes {named(values)} in its {name} column, and a model suits only "
            "one: split the table."
        )
    return values[0] if values else None


def _logged_exposure(table: Table) -> dict[str, Any]:
    exposure = {}
    for key in DEFAULT_EXPOSURE:
        if sole_value(table, key):
            value = float(np.fmax.reduce(table.numbers(table.require(key))))  # passes over blanks
            if not np.isnan(value):
                exposure[key] = int(value) if value.is_integer() else value
    return exposure


def _check_same_exposure(
    table: Table, logged: dict[str, Any], other: dict[str, Any], whose: str
) -> None:
    for key, value in logged.items():
        if other.get(key, value) != value:
            raise MilkspecError(
                f"{table.name} was measured with {key} {value:g}, but {other[key]:g} {whose}: "
                "use one exposure throughout."
            )
