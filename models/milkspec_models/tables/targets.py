"""The six milk targets under the names and in the units that laboratories use."""

import re
from dataclasses import dataclass

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.tables.table import Table, plain
from milkspec_models.tables.wording import named, quoted


@dataclass(frozen=True)
class _Spelling:
    stem: str  # of a column's plain name
    units: str  # that may follow it
    unit: str  # that milkspec reports
    lowest: float
    highest: float
    # What else the values may be in. No two ranges overlap, so the values tell which it is.
    other_units: tuple[tuple[str, float], ...] = ()
    fractions_below: float = 0  # a spreadsheet stores 3.5 % as 0.035


_PER_MILLE = "gl|gkg"
_SHARE = f"(pct|percent|percentage)?(ww|wv|vv|mm|mv)?|g(per)?100(ml|g)|gdl|{_PER_MILLE}"
_SPELLINGS = {
    "fat_pct": _Spelling("(butter)?fat(ness)?", _SHARE, "%", 0, 100, fractions_below=0.1),
    "protein_pct": _Spelling(
        "(crude|total|true)?proteins?", _SHARE, "%", 0, 100, fractions_below=0.1
    ),
    "snf_pct": _Spelling(
        "m?snf|solids?no[nt]fat(snf)?|nonfatsolids", _SHARE, "%", 0, 100, fractions_below=0.2
    ),
    "density_g_ml": _Spelling(
        "density", "g?(ml|cm3|cc)|kgl|kgm3|gl|", "g/mL", 0.9, 1.2, (("kg/m3", 1e-3),)
    ),
    "freezing_point_c": _Spelling(
        "freez(ing|e)(point)?(depression)?|fpd?",
        "m?(deg|o)?c|",
        "°C",
        -1.5,
        0.05,
        (("degrees below zero", -1), ("m°C", 1e-3), ("m°C below zero", -1e-3)),
    ),
    # A cryoscope reports a little less than no water for milk that is richer than its base.
    "added_water_pct": _Spelling(
        "addedwater|wateradded|extraneouswater", _SHARE, "%", -20, 100, fractions_below=1
    ),
}
_NAMES = {
    target: re.compile(
        f"(lab|ref|reference)?(pct|percent)?(milk)?({spelling.stem})(content|amount)?(in)?"
        f"(?P<unit>{spelling.units})"
    )
    for target, spelling in _SPELLINGS.items()
}
_FEWEST_TO_TELL_FRACTIONS = 5


def milk_target(title: str) -> str | None:
    """The target that a column's name stands for: "Fat (g/100 mL)" gives "fat_pct"."""
    name = plain(title)
    return next((target for target, names in _NAMES.items() if names.fullmatch(name)), None)


def find_target(table: Table, name: str) -> int | None:
    """The column of that name or, for a milk target, of any name that means the same."""
    target = milk_target(name)
    if target is None or name in table.header:
        return table.find(name)
    found = [column for column, title in enumerate(table.header) if milk_target(title) == target]
    if len(found) > 1:
        titles = named([table.header[column] for column in found])
        raise MilkspecError(f"{table.name} has {target} in {titles}: choose one with --target.")
    return found[0] if found else None


def read_labels(table: Table, column: int, notes: list[str]) -> Floats:
    """A column of lab values; for a milk target, in milkspec's unit and within what is possible."""
    values, title = table.numbers(column), table.header[column]
    target = milk_target(title)
    if target is None or np.isnan(values).all():
        return values
    spelling = _SPELLINGS[target]
    if conversion := _conversion(title, target, float(np.nanmedian(values))):
        unit, factor = conversion
        values = np.round(values * factor, 12)
        notes.append(f"Converted {quoted(title)} from {unit} to {spelling.unit}.")
    for row in np.flatnonzero((values < spelling.lowest) | (values > spelling.highest)):
        raise table.refusal(
            row,
            column,
            f"is not from {spelling.lowest:g} to {spelling.highest:g} {spelling.unit}: "
            "correct it or its unit, or leave the cell blank",
        )
    positive = values[values > 0]
    if len(positive) >= _FEWEST_TO_TELL_FRACTIONS and positive.max() <= spelling.fractions_below:
        raise table.refusal(
            np.nanargmax(values),
            column,
            "is the largest, so these look like fractions: write 3.5 % as the plain number 3.5, "
            "or give the column a name of your own to use it as it is",
        )
    return values


def _conversion(title: str, target: str, typical: float) -> tuple[str, float] | None:
    spelling = _SPELLINGS[target]
    name = _NAMES[target].fullmatch(plain(title))
    if spelling.unit == "%" and name and re.fullmatch(_PER_MILLE, name["unit"]):
        return "parts per thousand", 0.1
    if spelling.lowest <= typical <= spelling.highest:
        return None
    for unit, factor in spelling.other_units:
        if spelling.lowest <= typical * factor <= spelling.highest and abs(typical * factor) > 0.05:
            return unit, factor
    return None
