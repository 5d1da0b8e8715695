"""The calibration plan: a few milks to dilute and send to the lab, and many cans only to read.

The mixes show which way water and fat move a spectrum, and a few milks are enough for that. How
honest milks differ from one another takes hundreds of tubes to learn, but no lab and no pouring.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import count, islice
from typing import Any

from sqlalchemy import Select, insert, or_, select

from milkspec.calibration.lab_values import Values, lab_values
from milkspec.records import schema
from milkspec.records.database import Database
from milkspec.records.schema import results
from milkspec.simulator.mixing import WATER, Composition, density_g_ml, mix, with_fat
from milkspec_head.errors import MilkspecError

DEFAULT_MILKS, DEFAULT_MIXES, DEFAULT_CANS = 14, 3, 200
DEFAULT_ML, DEFAULT_MAX_WATER_PCT = 100, 50
MAX_MILKS, MAX_CANS = 500, 999
_CAN_PREFIX, _CAN_FORM, _MILK_FORM = "C", "C{:03}", "M{:02}"
# A milk's first mixes are two dilutions, and one with less fat or, for every other milk, more.
_FIRST_WATER_SHARES, _FIRST_FATS_PCT = (1.0, 0.7), (2.3, 5.0)
# Any further mixes vary both, and apart from each other.
_FAT_RANGE_PCT = (1.5, 6.5)
# For planning only: milk that has stood overnight, and what is above and below its cream line.
_SKIM_FAT_PCT, _MILK_FAT_PCT, _CREAM_FAT_PCT = 0.8, 3.8, 18.0
_USUAL_SNF_PCT = 8.8
_MIN_WATER_PCT = 2
_UNWATERED = 1 / 3  # of the mixes, since most milk is sound
# Roberts' sequence: any stretch of its multiples covers a square evenly.
_STRIDES = (0.7548776662, 0.5698402910)


@dataclass(frozen=True)
class Mix:
    """A parent milk as it came is a mix too, under its own ID. So is an ordinary can."""

    sample_id: str
    milk: str
    milk_ml: int
    skim_ml: int = 0
    cream_ml: int = 0
    water_ml: int = 0

    @property
    def is_can(self) -> bool:
        """Any can from the queue, which is taken to be unwatered and goes to no lab."""
        return self.milk.startswith(_CAN_PREFIX)

    @property
    def bottles(self) -> dict[str, int]:
        """The mL from each bottle that the lab must analyse. The parent is always among them."""
        if self.is_can:
            return {}
        layers = {f"{self.milk}-skim": self.skim_ml, f"{self.milk}-cream": self.cream_ml}
        return {self.milk: self.milk_ml} | {name: ml for name, ml in layers.items() if ml}

    @property
    def recipe(self) -> str:
        parts = self.bottles | {"water": self.water_ml}
        return " + ".join(f"{ml} mL {name}" for name, ml in parts.items() if ml)

    def labels(self, lab: Mapping[str, Values]) -> Values:
        """By mass balance, once every bottle's fat is known; only of what the lab measured.

        The lab's own values of the mix come first.
        """
        own = lab.get(self.sample_id, {})
        if self.is_can or any("fat_pct" not in lab.get(bottle, {}) for bottle in self.bottles):
            return dict(own)
        found = {"added_water_pct": 0.0} | lab[self.milk]
        parent = _completed(found)
        parts = [(WATER, float(self.water_ml))]
        for bottle, ml in self.bottles.items():
            # Skim and cream have their parent's serum, so their fat is all that must be measured.
            layer = with_fat(parent, min(lab[bottle]["fat_pct"], 99))
            known = {name: value for name, value in lab[bottle].items() if hasattr(layer, name)}
            parts.append((replace(layer, **known), ml))
        mixed = asdict(mix(parts))
        return {name: round(value, 6) for name, value in mixed.items() if name in found} | own


def _completed(found: Values) -> Composition:
    """What the lab did not measure only weighs the parts, which a usual value does well enough."""
    fat, snf = found["fat_pct"], found.get("snf_pct", _USUAL_SNF_PCT)
    usual = Composition(fat, math.nan, snf, density_g_ml(fat, snf), math.nan)
    return replace(usual, **{name: value for name, value in found.items() if hasattr(usual, name)})


def planned_mixes(database: Database) -> list[Mix]:
    query = select(*(schema.mixes.c[part.name] for part in fields(Mix))).order_by(
        schema.mixes.c.number
    )
    with database.reading() as connection:
        return [Mix(*row) for row in connection.execute(query)]


def mix_ids() -> Select[Any]:
    return select(schema.mixes.c.sample_id).correlate(None)


def can_ids() -> Select[Any]:
    return mix_ids().where(schema.mixes.c.milk.startswith(_CAN_PREFIX))


def extend_plan(
    database: Database,
    milks: int,
    mixes: int = DEFAULT_MIXES,
    ml: int = DEFAULT_ML,
    max_water_pct: float = DEFAULT_MAX_WATER_PCT,
    cans: int = DEFAULT_CANS,
) -> list[Mix]:
    """Add to the plan until it has that many parent `milks` and `cans`, and return all of it."""
    for name, value, least, most in (
        ("milks", milks, 1, MAX_MILKS),
        ("mixes of each milk", mixes, 0, 50),
        ("mL in a mix", ml, 50, 5000),
        ("percent of water at most", max_water_pct, _MIN_WATER_PCT, 75),
        ("cans", cans, 0, MAX_CANS),
    ):
        if not least <= value <= most:
            raise MilkspecError(f"Ask for {least} to {most} {name}.")
    plan, analysed = planned_mixes(database), lab_values(database)
    parents = {each.milk for each in plan if not each.is_can}
    with database.writing() as connection:
        alike = (results.c.sample_id.between(f"{own}0", f"{own}:") for own in ("M", _CAN_PREFIX))
        read = connection.scalars(select(results.c.sample_id).where(or_(*alike)))
        used = (*read, *analysed, *(each.milk for each in plan))
        taken = {name.partition("-")[0] for name in used}

        def free(form: str, wanted: int) -> Iterator[str]:
            names = map(form.format, count(1))
            return islice((name for name in names if name not in taken), max(wanted, 0))

        new_milks = free(_MILK_FORM, milks - len(parents))
        added = _mixes(new_milks, len(parents), mixes, ml, max_water_pct)
        more_cans = cans - sum(each.is_can for each in plan)
        added += [Mix(can, can, ml) for can in free(_CAN_FORM, more_cans)]
        if added:
            connection.execute(insert(schema.mixes), [vars(each) for each in added])
    return plan + added


def default_plan() -> list[Mix]:
    """As `extend_plan` makes it in an empty home."""
    milks = map(_MILK_FORM.format, range(1, DEFAULT_MILKS + 1))
    cans = map(_CAN_FORM.format, range(1, DEFAULT_CANS + 1))
    mixes = _mixes(milks, 0, DEFAULT_MIXES, DEFAULT_ML, DEFAULT_MAX_WATER_PCT)
    return mixes + [Mix(can, can, DEFAULT_ML) for can in cans]


def _mixes(
    milks: Iterable[str], first: int, mixes: int, ml: int, max_water_pct: float
) -> list[Mix]:
    planned = []
    for place, milk in enumerate(milks, first):
        planned.append(Mix(milk, milk, ml))
        for number, aim in enumerate(islice(_aims(place, mixes, max_water_pct), mixes), 1):
            planned.append(_mix(f"{milk}-{number}", milk, ml, *aim))
    return planned


def _aims(place: int, mixes: int, max_water_pct: float) -> Iterator[tuple[float, float]]:
    """The fat before any water goes in, and the water, of each mix of the milk at this place."""
    for share in _FIRST_WATER_SHARES:
        yield _MILK_FAT_PCT, share * max_water_pct
    yield _FIRST_FATS_PCT[place % 2], 0
    for number in count(place * mixes):
        richness, wetness = ((0.5 + number * stride) % 1 for stride in _STRIDES)
        share = (wetness - _UNWATERED) / (1 - _UNWATERED)
        water_pct = _MIN_WATER_PCT + share * (max_water_pct - _MIN_WATER_PCT) if share > 0 else 0
        lowest, highest = _FAT_RANGE_PCT
        yield (lowest + richness * (highest - lowest)) / (1 - water_pct / 100), water_pct


def _mix(sample_id: str, milk: str, ml: int, fat_pct: float, water_pct: float) -> Mix:
    water_ml = round(ml * water_pct / 100)
    dairy_ml = ml - water_ml
    is_richer = fat_pct > _MILK_FAT_PCT
    layer_pct = _CREAM_FAT_PCT if is_richer else _SKIM_FAT_PCT
    layer_ml = round(dairy_ml * min((fat_pct - _MILK_FAT_PCT) / (layer_pct - _MILK_FAT_PCT), 1))
    skim_ml, cream_ml = (0, layer_ml) if is_richer else (layer_ml, 0)
    return Mix(sample_id, milk, dairy_ml - layer_ml, skim_ml, cream_ml, water_ml)
