"""The six milk targets under the names and in the units that laboratories use."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables.table import Table, plain
from milkspec_models.wording import named, quoted

IGNORE = "ignore"  # the meaning of a column that is not the target that its name suggests


@dataclass(frozen=True)
class _Unit:
    name: str
    lowest: float
    highest: float
    factor: float = 1  # to the unit that milkspec reports
    offset: float = 0

    def fits(self, values: Floats) -> NDArray[np.bool_]:
        return (self.lowest <= values) & (values <= self.highest)

    def is_shown_by(self, values: Floats) -> NDArray[np.bool_]:
        """Which values can only be in this unit. Values near zero fit any unit."""
        return self.fits(values) & (np.abs(values * self.factor + self.offset) > 0.05)


@dataclass(frozen=True)
class _Target:
    stems: tuple[str, ...]  # patterns for a normalised heading, the preferred one first
    unit_words: str  # a pattern for the units that may follow the name
    units: tuple[_Unit, ...]  # milkspec's own, then others that the values may be in
    fractions_below: float = 0  # a spreadsheet stores 3.5 % as 0.035


_SHARE = "(ww|wv|vv|mm|mv|wt)?|g(per)?(100(ml|g)|dl|l|kg)"
_PERCENT = (_Unit("%", 0, 100),)
_TARGETS = {
    "fat_pct": _Target(("(butter)?fat(ness|a|b)?", "bf"), _SHARE, _PERCENT, 0.1),
    "protein_pct": _Target(("pr(oteins?|ot|o|t)",), _SHARE, _PERCENT, 0.1),
    "snf_pct": _Target(
        ("m?snf|nfs|solids?(no[nt]fat|nf)(snf)?|(nonfat|fatfree)(milk)?solids",),
        _SHARE,
        _PERCENT,
        0.2,
    ),
    "density_g_ml": _Target(
        (
            "den(sity|s)?",
            "sp(ecific)?gr(avity)?|sg",
            "clr|correctedlactometer(reading)?(clr)?",
            "lr|lactometer(reading|degrees)?(lr)?",
        ),
        "g?(ml|cm3|cc)|kgl|kgm3|gl|(deg)?(l|ld|a)|clr|",
        (
            _Unit("g/mL", 0.9, 1.2),
            _Unit("kg/m³", 900, 1200, 1e-3),
            _Unit("lactometer degrees", 5, 60, 1e-3, 1),
        ),
    ),
    "freezing_point_c": _Target(
        ("(fre?e?z(ing|e)?(point|pnt|pt|p)?|fr?(point|pnt|pt|p))(depression|depr|dep|d)?",),
        "m?(deg(rees?)?|o)?c|",
        (
            _Unit("°C", -1.5, 0.05),
            _Unit("degrees below zero", -0.05, 1.5, -1),
            _Unit("m°C", -1500, 50, 1e-3),
            _Unit("m°C below zero", -50, 1500, -1e-3),
        ),
    ),
    # A cryoscope reports slightly negative water for milk that is richer than its reference.
    "added_water_pct": _Target(
        ("(add(ed)?|extra(neous)?)(water|h2o)|wateradd(ed)?", "awm?"),
        _SHARE,
        (_Unit("%", -20, 100),),
        1,
    ),
}
# Words that may stand on either side of a name and leave its meaning as it is.
_FILLER = (
    "(?:lab|ref(erence)?|milk|cru(de)?|true?|tot(al)?|content|amount|value|result|test|in"
    "|pct|percent(age)?|gerber|kjeldahl|ir|(at)?(15|20)(deg|o)?c)*"
)
_NAMES = [
    (target, rank, re.compile(f"{_FILLER}({stem})({_FILLER}({about.unit_words})){{1,2}}{_FILLER}"))
    for target, about in _TARGETS.items()
    for rank, stem in enumerate(about.stems)
]
_MAX_NAME_LETTERS = 60
_PER_MILLE = re.compile(r"‰|(?<![^\W_])[gг][\W_]*(per ?)?(l|kg|л|кг)(?![^\W_])", re.IGNORECASE)  # noqa: RUF001
_HORTVET = re.compile(r"[°º] ?H\b|hortvet", re.IGNORECASE)
_MIN_TO_TELL_FRACTIONS = 5


def milk_target(title: str) -> str | None:
    """The target that a column's name stands for: "Fat (g/100 mL)" gives "fat_pct"."""
    return _ranked_target(title)[0]


def target_of(table: Table, column: int) -> str | None:
    """The milk target in a column, by what the user says it means or else by its heading."""
    return _ranked_column(table, column)[0]


def _ranked_target(title: str) -> tuple[str | None, int]:
    name = plain(title)
    if name[:1].isalpha() and len(name) <= _MAX_NAME_LETTERS:
        for target, rank, names in _NAMES:
            if names.fullmatch(name):
                return target, rank
    return None, 0


def _ranked_column(table: Table, column: int) -> tuple[str | None, int]:
    if meaning := table.meaning(column):
        return meaning if meaning in _TARGETS else None, -1
    return _ranked_target(table.heading(column))


def find_target(table: Table, name: str) -> int | None:
    """The column of that name or, for a milk target, of any name that means the same."""
    target = milk_target(name)
    if target is None or name in table.header:
        return table.find(name)
    ranked = {column: _ranked_column(table, column) for column in range(len(table.header))}
    ranks = {column: rank for column, (held, rank) in ranked.items() if held == target}
    found = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    if len(found) > 1:
        titles = [table.title(column) for column in found]
        ignoring = option("meanings", dict.fromkeys(titles[1:], IGNORE))
        how = f", such as with {ignoring}" if len(set(map(plain, titles))) == len(titles) else ""
        raise MilkspecError(f"{table.name} has {target} in {named(titles)}: keep one{how}.")
    return found[0] if found else None


def read_labels(table: Table, column: int, notes: list[str]) -> Floats:
    """A column of lab values; for a milk target, in milkspec's unit and within what is possible."""
    written, target = table.numbers(column), target_of(table, column)
    if target is None or np.isnan(written).all():
        return written
    about, heading = _TARGETS[target], table.heading(column)
    if _HORTVET.search(heading):
        raise MilkspecError(
            f"{quoted(heading)} in {table.name} is in degrees Hortvet: ask the lab for °C."
        )
    own = about.units[0]
    units = about.units
    if own.name == "%" and _PER_MILLE.search(heading):
        units = (_Unit("parts per thousand", 10 * own.lowest, 10 * own.highest, 0.1),)
    unit = _unit_of_column(table, column, written, units)
    values = written
    if unit is not own:
        values = np.round(written * unit.factor + unit.offset, 12)
        row = int(np.isfinite(written).argmax())
        notes.append(
            f"Converted {quoted(heading)} from {unit.name} to {own.name}: "
            f"{written[row]:g} is {values[row]:g}."
        )
    positive = values[values > 0]
    if len(positive) >= _MIN_TO_TELL_FRACTIONS and positive.max() <= about.fractions_below:
        raise table.refusal(
            np.nanargmax(values),
            column,
            "is the largest, so these look like fractions: write 3.5 % as the plain number 3.5, "
            "or give the column a name of your own to use it as it is",
        )
    return values


def _unit_of_column(table: Table, column: int, values: Floats, units: tuple[_Unit, ...]) -> _Unit:
    """The unit that most values are in. Every value must fit it."""
    unit = max(units, key=lambda each: each.is_shown_by(values).sum())
    for other in units:
        for row in np.flatnonzero(other.is_shown_by(values) & (other is not unit)):
            complaint = f"looks like {other.name}, but the rest of the column is in {unit.name}"
            raise table.refusal(row, column, f"{complaint}: write them all in one unit")
    for row in np.flatnonzero(np.isfinite(values) & ~unit.fits(values)):
        complaint = f"is not from {unit.lowest:g} to {unit.highest:g} {unit.name}"
        raise table.refusal(row, column, f"{complaint}: correct it, or leave the cell blank")
    return unit
