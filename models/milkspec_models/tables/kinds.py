"""What a table says of itself: the kind of its values, their exposure, and its holder."""

from collections.abc import Sequence
from typing import Any, cast, get_args

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, check_exposure
from milkspec_models.arrays import Floats
from milkspec_models.model import InputKind, Inputs
from milkspec_models.options import option
from milkspec_models.tables.bands import has_papers_names
from milkspec_models.tables.column_report import SETTING
from milkspec_models.tables.exposure import exposure_columns, logged_exposure, varying_settings
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.wording import folded, in_nm, listed, named, quoted

MILK_KIND_HEADINGS = ("milkkind", "kindofmilk")
_ABOUT_THE_TABLE = ("inputs", "simulated", "holder", *MILK_KIND_HEADINGS)
_CHIP_KINDS = ("counts", "calibrated")
_REFLECTANCE_RANGE = (-0.05, 1.5)
_NOT_SIMULATED = {"", "0", "0.0", "false", "no", "n", "f"}


def take_settings(table: TextTable) -> None:
    about = [c for c in table.untaken() if plain(table.header[c]) in _ABOUT_THE_TABLE]
    table.taken = dict.fromkeys([*about, *exposure_columns(table)], SETTING) | table.taken


def describe_inputs(
    table: TextTable,
    wavelengths_nm: Sequence[float],
    bands: Floats,
    asked: InputKind | None,
    exposure: dict[str, Any],
) -> Inputs:
    """The kind and exposure that were asked for, completed from the table's own columns."""
    stated = _stated_kind(table)
    if asked and stated not in (None, "unstated", asked):
        raise MilkspecError(
            f"{table.name} says that it holds {stated}: leave out {option('kind', asked)}."
        )
    kind = asked or stated or _likely_kind(table, bands)
    if kind in _CHIP_KINDS:
        exposure = logged_exposure(table, exposure, "was given") | exposure
        if absent := [option(key) for key in DEFAULT_EXPOSURE if key not in exposure]:
            raise MilkspecError(
                f"The chip's values mean something only at one exposure: give {listed(absent)}."
            )
        check_exposure(exposure)
    elif exposure:
        kinds = " or ".join(option("kind", each) for each in _CHIP_KINDS)
        raise MilkspecError(f"An exposure applies only to the chip's own values: give {kinds}.")
    if kind != "reflectance" and (varying := varying_settings(table)):
        table.notes.append(f"Rows differ in {named(varying)}, so they may not be comparable.")
    absent_nm = [nm for nm in WAVELENGTHS_NM if nm not in wavelengths_nm]
    if absent_nm and wavelengths_nm and set(wavelengths_nm) <= set(WAVELENGTHS_NM):
        table.notes.append(f"{table.name} has no band at {in_nm(absent_nm)}.")
    return Inputs(kind, tuple(wavelengths_nm), (), exposure or None, _sole_value(table, "holder"))


def note_what_a_head_refuses(table: TextTable, inputs: Inputs) -> None:
    if foreign_nm := [nm for nm in inputs.wavelengths_nm if nm not in WAVELENGTHS_NM]:
        table.notes.append(
            f"The sensor has no band at {in_nm(foreign_nm)}, so a head will refuse this model: "
            f"rename such columns, or give {option('reduce', True)} for finer spectra."
        )
    elif inputs.wavelengths_nm and inputs.kind == "unstated":
        table.notes.append(
            "The table does not say what its bands are, so a head will refuse this model: state "
            f"it with {option('kind')}, as reflectance, counts or calibrated."
        )


def check_suits(table: TextTable, inputs: Inputs) -> None:
    """Refuse a table whose stated kind of input or exposure differs from the model's."""
    stated = _stated_kind(table)
    if stated and inputs.kind not in (stated, "unstated"):
        held = "values of an unstated kind" if stated == "unstated" else stated
        raise MilkspecError(
            f"{table.name} holds {held} but the model reads {inputs.kind}: use a table and a "
            "model of the same kind."
        )
    if inputs.exposure:
        logged_exposure(table, inputs.exposure, "is the model's")


def is_simulated(table: TextTable) -> bool:
    return not _values(table, "simulated").keys() <= _NOT_SIMULATED


def _stated_kind(table: TextTable) -> InputKind | None:
    kind = _sole_value(table, "inputs")
    if kind and folded(kind) not in get_args(InputKind):
        raise MilkspecError(
            f"{table.name} has {quoted(kind)} in its inputs column: write reflectance, counts or "
            "calibrated there, or rename the column."
        )
    return cast(InputKind, folded(kind)) if kind else None


def _likely_kind(table: TextTable, bands: Floats) -> InputKind:
    values = bands[np.isfinite(bands)]
    # The paper's names train well in either order, but a head must have the true one.
    if not values.size or has_papers_names(table):
        return "unstated"
    low, high = np.percentile(values, (1, 99))  # a few wild spectra decide nothing
    lowest, highest = _REFLECTANCE_RANGE
    return "reflectance" if lowest <= low and high <= highest else "unstated"


def _values(table: TextTable, name: str) -> dict[str, str]:
    """The different values in a column, if the table has it, by their folded text."""
    cells = () if (column := table.find(name)) is None else dict.fromkeys(table.columns[column])
    return {folded(cell): cell for cell in cells if cell}


def _sole_value(table: TextTable, name: str) -> str | None:
    values = list(_values(table, name).values())
    if len(values) > 1:
        raise MilkspecError(
            f"{table.name} mixes {named(values)} in its {name} column, and a model suits only "
            "one: split the table."
        )
    return values[0] if values else None
