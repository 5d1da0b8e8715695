"""The mixing plan: what to pour from each parent milk, its skim, its cream and water.

Water alone moves every target together, and a model of such mixes learns dilution and nothing
else. Here each mix has a fat content and a share of water that were chosen apart.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import count, islice
from typing import Any

from sqlalchemy import Select, insert, select

from milkspec.calibration.lab_values import Values, lab_values
from milkspec.records import schema
from milkspec.records.database import Database
from milkspec.records.schema import results
from milkspec.simulator.mixing import WATER, Composition, density_g_ml, mix, with_fat
from milkspec_head.errors import MilkspecError

DEFAULT_MILKS = 10
MOST_MILKS = 500
_FAT_RANGE_PCT = (1.5, 6.5)
# For planning only: milk that has stood overnight, and what is above and below its cream line.
_SKIM_FAT_PCT, _MILK_FAT_PCT, _CREAM_FAT_PCT = 0.8, 3.8, 18.0
_USUAL_SNF_PCT = 8.8
_LEAST_WATER_PCT = 2
_UNWATERED = 1 / 3  # of the mixes, since most milk is sound
# Roberts' sequence: any stretch of its multiples covers a square evenly.
_STRIDES = (0.7548776662, 0.5698402910)


@dataclass(frozen=True)
class Mix:
    """A parent milk as it came is a mix too, under the parent's own ID."""

    sample_id: str
    milk: str
    milk_ml: int
    skim_ml: int = 0
    cream_ml: int = 0
    water_ml: int = 0

    @property
    def bottles(self) -> dict[str, int]:
        """The mL from each bottle that the lab must analyse. The parent is always among them."""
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
        if any("fat_pct" not in lab.get(bottle, {}) for bottle in self.bottles):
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


def extend_plan(
    database: Database, milks: int, mixes: int = 6, ml: int = 100, most_water_pct: float = 40
) -> list[Mix]:
    """Add parent milks until the plan has `milks` of them, and return the whole plan."""
    for name, value, least, most in (
        ("milks", milks, 1, MOST_MILKS),
        ("mixes of each milk", mixes, 0, 50),
        ("mL in a mix", ml, 50, 5000),
        ("percent of water at most", most_water_pct, _LEAST_WATER_PCT, 75),
    ):
        if not least <= value <= most:
            raise MilkspecError(f"Ask for {least} to {most} {name}.")
    plan, analysed = planned_mixes(database), lab_values(database)
    parents = {each.milk for each in plan}
    with database.writing() as connection:
        like = select(results.c.sample_id).where(results.c.sample_id.between("M0", "M:"))
        taken = {name.partition("-")[0] for name in (*connection.scalars(like), *analysed)}
        names = (name for n in count(1) if (name := f"M{n:02}") not in taken | parents)
        points = _points(len(plan) - len(parents))
        added = []
        for milk in islice(names, max(milks - len(parents), 0)):
            added.append(Mix(milk, milk, ml))
            for number, (richness, wetness) in enumerate(islice(points, mixes), 1):
                added.append(_mix(f"{milk}-{number}", milk, ml, richness, wetness, most_water_pct))
        if added:
            connection.execute(insert(schema.mixes), [vars(each) for each in added])
    return plan + added


def _points(start: int) -> Iterator[tuple[float, float]]:
    for n in count(start):
        yield (0.5 + n * _STRIDES[0]) % 1, (0.5 + n * _STRIDES[1]) % 1


def _mix(
    sample_id: str, milk: str, ml: int, richness: float, wetness: float, most_water_pct: float
) -> Mix:
    share = (wetness - _UNWATERED) / (1 - _UNWATERED)
    water_pct = _LEAST_WATER_PCT + share * (most_water_pct - _LEAST_WATER_PCT) if share > 0 else 0
    water_ml = round(ml * water_pct / 100)
    dairy_ml = ml - water_ml
    lowest, highest = _FAT_RANGE_PCT
    fat_pct = (lowest + richness * (highest - lowest)) * ml / dairy_ml  # before the water goes in
    is_richer = fat_pct > _MILK_FAT_PCT
    layer_pct = _CREAM_FAT_PCT if is_richer else _SKIM_FAT_PCT
    layer_ml = round(dairy_ml * min((fat_pct - _MILK_FAT_PCT) / (layer_pct - _MILK_FAT_PCT), 1))
    skim_ml, cream_ml = (0, layer_ml) if is_richer else (layer_ml, 0)
    return Mix(sample_id, milk, dairy_ml - layer_ml, skim_ml, cream_ml, water_ml)
