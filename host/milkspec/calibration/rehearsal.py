"""Calibration with no hardware: simulated milk behind every label, and a lab that knows it."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from milkspec.fleet.home import Home
from milkspec.rig.holder import Holder
from milkspec.simulator.appearance import placed, reflectance_of
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import WATER, mix
from milkspec_head.analyser import WHITE
from milkspec_head.targets import MILK_TARGET_NAMES, MILK_TARGETS

if TYPE_CHECKING:
    from milkspec.calibration.plan import Mix

LAB_HEADER = ("sample_id", "simulated", *MILK_TARGET_NAMES)
_LAYERS_FAT_PCT = {"skim": (0.4, 1.2), "cream": (14.0, 22.0)}


class SharedHolder(Holder):
    """An emulated head's holder, into which `scan` and `check` can put a tube."""

    def __init__(self, home: Home, head: str, seed: int) -> None:
        super().__init__(seed)
        self._tube = _tube_file(home, head)
        self._tube.unlink(missing_ok=True)
        self._hand = np.random.default_rng(seed)

    def place(self, sample: Mapping[str, Any]) -> None:
        if sample["kind"] != WHITE and self._tube.exists():
            self.tubes.append(placed(np.array(json.loads(self._tube.read_text())), self._hand))
            self._tube.unlink()
        super().place(sample)


def put_in_holder(home: Home, head: str, milk: Milk) -> None:
    _tube_file(home, head).write_text(json.dumps(reflectance_of(milk).tolist()))


def milk_labelled(label: str, plan: "Sequence[Mix]" = ()) -> Milk:
    """A mix of the plan, a parent's skim or cream, or else a natural milk: always the same one."""
    for planned in plan:
        if planned.sample_id == label:
            parts = [(milk_labelled(name).composition, ml) for name, ml in planned.bottles.items()]
            poured = mix([*parts, (WATER, planned.water_ml)])
            return replace(milk_labelled(planned.milk), composition=poured)
    random = np.random.default_rng(zlib.crc32(label.encode()))
    parent, _, layer = label.rpartition("-")
    if layer in _LAYERS_FAT_PCT:
        return milk_labelled(parent).with_fat(random.uniform(*_LAYERS_FAT_PCT[layer]))
    return Milk.natural(random)


def milk_with(values: Mapping[str, float]) -> Milk:
    """A check sample: a milk of the usual look, with these values."""
    usual = milk_labelled("check").composition
    known = {name: value for name, value in values.items() if name in MILK_TARGET_NAMES}
    return Milk(replace(usual, **known))


def lab_results(plan: "Sequence[Mix]") -> list[Sequence[object]]:
    """Rows under `LAB_HEADER`, for every bottle that the plan sends to the lab."""
    rows: list[Sequence[object]] = []
    for label in dict.fromkeys(label for planned in plan for label in planned.bottles):
        found = asdict(milk_labelled(label).composition)
        if label.rpartition("-")[2] in _LAYERS_FAT_PCT:
            rows.append([label, "true", round(found["fat_pct"], 2), *[""] * (len(found) - 1)])
        else:
            values = (round(found[name], decimals + 1) for name, _, _, decimals in MILK_TARGETS)
            rows.append([label, "true", *values])
    return rows


def lab_mark(home: Home) -> Path:
    """Exists once the simulated lab has served this home. Its values must label no real milk."""
    return home.path / "simulated-lab"


def _tube_file(home: Home, head: str) -> Path:
    return home.private_folder("emulated", head) / "tube.json"
