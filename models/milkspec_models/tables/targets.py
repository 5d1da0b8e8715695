"""The six milk targets under the names and in the units that laboratories use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.arrays import Floats
from milkspec_models.options import option
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.wording import named, quoted

IGNORE = "ignore"  # the meaning of a column that is not the target that its name suggests
_NEAR_ZERO = 0.1  # in the unit that milkspec reports


@dataclass(frozen=True)
class _Unit:
    name: str
    lowest: float
    highest: float
    factor: float = 1  # to the unit that milkspec reports
    offset: float = 0

    def fits(self, values: Floats) -> NDArray[np.bool_]:
        return (self.lowest <= values) & (values <= self.highest)

    def convert(self, values: Floats) -> Floats:
        return np.round(values * self.factor + self.offset, 12)

    def is_shown_by(self, values: Floats) -> NDArray[np.bool_]:
        """Which values speak for this unit. Values near zero fit any unit."""
        return self.fits(values) & (np.abs(self.convert(values)) > _NEAR_ZERO)


@dataclass(frozen=True)
class _Target:
    stems: tuple[str, ...]  # patterns for a normalised heading, the preferred one first
    unit_words: str  # a pattern for the units that may follow the name
    units: tuple[_Unit, ...]  # milkspec's own, then others that the values may be in
    fractions_below: float = 0  # a spreadsheet stores 3.5 % as 0.035
    per_mille_above: float = np.inf  # a column of milk whose median is higher is not in percent


_SHARE = "(ww|wv|vv|mm|mv|wt)?|g(per)?(100(ml|g)|dl|l|kg)"
_PERCENT = (_Unit("%", 0, 100),)
_TARGETS = {
    "fat_pct": _Target(("(butter)?fat(ness|a|b)?", "bf"), _SHARE, _PERCENT, 0.1, 15),
    "protein_pct": _Target(("pr(oteins?|ot|o|t)",), _SHARE, _PERCENT, 0.1, 15),
    "snf_pct": _Target(
        ("m?snf|nfs|solids?(no[nt]fat|nf)(snf)?|(nonfat|fatfree)(milk)?solids",),
        _SHARE,
        _PERCENT,
        0.2,
        30,
    ),
    "density_g_ml": _Target(
        (
            "den(sity|s)?",
            "sp(ecific)?gr(avity)?|sg",
            "clr|correctedlactometer(reading)?(clr)?",
            "lr|lactometer(reading|degrees)?(lr)?",
        ),
        "g?(ml|cm3|cc)|kgl|kgm3|gl|(deg)?(l|ld|a|q)|clr|",
        (
            _Unit("g/mL", 0.9, 1.2),
            _Unit("kg/m³", 900, 1200, 1e-3),
            _Unit("lactometer degrees", 5, 60, 1e-3, 1),
        ),
    ),
    "freezing_point_c": _Target(
        ("(fre?e?z(ing|e)?(point|pnt|pt|p)?|fr?(point|pnt|pt|p))(depression|depr|dep|d)?",),
        "(m|x?10[23]|00+1)?(deg(rees?)?|o)?c|",
        (
            _Unit("°C", -1.5, 0.05),
            _Unit("degrees below zero", -0.05, 1.5, -1),
            _Unit("m°C", -1500, 50, 1e-3),
            _Unit("m°C below zero", -50, 1500, -1e-3),
            # Milk freezes above -0.75 °C, so -90 is very watered milk in m°C.
            _Unit("hundredths of a degree", -75, 5, 1e-2),
            _Unit("hundredths below zero", -5, 75, -1e-2),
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
_SAYS_PERCENT = re.compile("pct|percent|100")
_HORTVET = re.compile(r"[°º] ?H\b|hortvet", re.IGNORECASE)
_MIN_TO_TELL_FRACTIONS = 5


def milk_target(title: str) -> str | None:
    """The target that a column's name stands for: "Fat (g/100 mL)" gives "fat_pct"."""
    return _ranked_target(title)[0]


def target_of(table: TextTable, column: int) -> str | None:
    """The milk target in a column, by what the user says it means or else by its heading."""
    return _ranked_column(table, column)[0]


def _ranked_target(title: str) -> tuple[str | None, int]:
    name = plain(title)
    if name[:1].isalpha() and len(name) <= _MAX_NAME_LETTERS:
        for target, rank, names in _NAMES:
            if names.fullmatch(name):
                return target, rank
    return None, 0


def _ranked_column(table: TextTable, column: int) -> tuple[str | None, int]:
    if meaning := table.meaning(column):
        return meaning if meaning in _TARGETS else None, -1
    return _ranked_target(table.heading(column))


def take_targets(table: TextTable, asked: Sequence[str]) -> dict[str, int]:
    """The column of each target that is asked for, or else of each milk target that is there."""
    found: dict[str, int] = {}
    for name in asked or MILK_TARGET_NAMES:
        column = _find_target(table, name)
        if column is None and not asked:
            continue
        column = table.require(name) if column is None else column
        target = table.taken[column] = target_of(table, column) or name
        if found.setdefault(target, column) != column:
            raise MilkspecError(f"{quoted(name)} is a second column for {target}: choose one.")
    return found


def no_targets(table: TextTable, advice: str = "") -> MilkspecError:
    return MilkspecError(
        f"{table.name} has no lab values of milk among {named([*table.titles.values()])}: {advice}"
        f"name another quantity with {option('targets')}, or "
        f"{how_to_give_a_meaning(MILK_TARGET_NAMES)}."
    )


def how_to_give_a_meaning(targets: Sequence[str], heading: str = "HEADING") -> str:
    return (
        f"say what a column means with {option('meanings', {heading: 'NAME'})}, where NAME is "
        f"{' or '.join(filter(None, (', '.join(targets[:-1]), *targets[-1:])))}"
    )


def _find_target(table: TextTable, name: str) -> int | None:
    """The column of that name or, for a milk target, of any name that means the same."""
    target = milk_target(name)
    if target is None or name in table.header:
        return table.find(name)
    ranked = {column: _ranked_column(table, column) for column in table.titles}
    ranks = {column: rank for column, (held, rank) in ranked.items() if held == target}
    found = [column for column, rank in ranks.items() if rank == min(ranks.values())]
    if len(found) > 1:
        titles = [table.titles[column] for column in found]
        ignoring = option("meanings", dict.fromkeys(titles[1:], IGNORE))
        how = f", such as with {ignoring}" if len(set(map(plain, titles))) == len(titles) else ""
        raise MilkspecError(f"{table.name} has {target} in {named(titles)}: keep one{how}.")
    return found[0] if found else None


def read_labels(table: TextTable, column: int) -> Floats:
    """A column of lab values; for a milk target, in milkspec's unit and within what is possible."""
    written, target = table.numbers(column), target_of(table, column)
    if target is None or np.isnan(written).all():
        return written
    about, heading = _TARGETS[target], table.heading(column)
    if _HORTVET.search(heading):
        raise MilkspecError(
            f"{quoted(heading)} in {table.name} is in degrees Hortvet: ask the lab for °C."
        )
    own, units = about.units[0], about.units
    if own.name == "%" and _PER_MILLE.search(heading):
        units = (_Unit("parts per thousand", 10 * own.lowest, 10 * own.highest, 0.1),)
    unit = _unit_of_column(table, column, written, units)
    values = written if unit is own else unit.convert(written)
    row = int(np.isfinite(values).argmax())
    if unit is not own:
        table.notes.append(
            f"Converted {quoted(heading)} from {unit.name} to {own.name}: "
            f"{written[row]:g} is {values[row]:g}."
        )
    if (values > 0).sum() >= _MIN_TO_TELL_FRACTIONS and np.nanmax(values) <= about.fractions_below:
        complaint = "is the largest, so these look like fractions: write 3.5 % as the plain number"
        advice = "3.5, or give the column a name of your own to use it as it is"
        raise table.refusal(np.nanargmax(values), column, f"{complaint} {advice}")
    if np.nanmedian(values) > about.per_mille_above and not _SAYS_PERCENT.search(plain(heading)):
        complaint = "is too much for milk in percent: add the unit to the heading, as (g/L) or (%)"
        raise table.refusal(np.nanargmax(values), column, complaint)
    return values


def _unit_of_column(
    table: TextTable, column: int, values: Floats, units: tuple[_Unit, ...]
) -> _Unit:
    """The unit that most values are in. Every value must fit it."""
    unit = max(units, key=lambda each: each.is_shown_by(values).sum())
    for other in units:
        for row in np.flatnonzero(other.is_shown_by(values) & ~unit.is_shown_by(values)):
            complaint = f"looks like {other.name}, but the rest of the column is in {unit.name}"
            raise table.refusal(row, column, f"{complaint}: write them all in one unit")
    for row in np.flatnonzero(np.isfinite(values) & ~unit.fits(values)):
        complaint = f"is not from {unit.lowest:g} to {unit.highest:g} {unit.name}"
        raise table.refusal(row, column, f"{complaint}: correct it, or leave the cell blank")
    return unit
