"""A tube holder for an emulated head, which simulates whatever milk the head is asked for."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np

from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.suppliers import Suppliers
from milkspec.emulator.optics import Optics
from milkspec.fleet.home import Home
from milkspec.simulator.appearance import WHITE_STANDARD, placed, reflectance_of
from milkspec.simulator.bottles import milk_labelled, milk_poured, milk_with
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import Composition
from milkspec_head.analyser import WHITE
from milkspec_head.messages import SAMPLE

_FILE = "poured-1.jsonl"  # the number is the format's version


class DairyHolder(Holder):
    """Each tube and each white standard is put in by hand, and so a little differently.

    What it pours is written down, for a retest and for the simulated lab.
    """

    def __init__(
        self, home: Home, head: str, seed: int | None = None, optics: Optics | None = None
    ) -> None:
        self.suppliers = Suppliers(home, head)
        self.poured = poured_milks(home, head)
        self._file = home.private_folder("emulated", head) / _FILE
        # The same steps give the same readings, but a restart does not repeat earlier ones.
        own_seed = [zlib.crc32(head.encode()), len(self.poured)]
        self._hand = np.random.default_rng(own_seed if seed is None else seed)
        super().__init__(int(self._hand.integers(2**16)), optics)

    def place(self, sample: Mapping[str, Any]) -> None:
        if sample["kind"] == WHITE:
            self.chip.place(placed(WHITE_STANDARD, self._hand))
        elif self.tubes:
            super().place(sample)
        else:
            self.chip.place(placed(reflectance_of(self._pour(sample)), self._hand))

    def _pour(self, sample: Mapping[str, Any]) -> Milk:
        key = sample["journal"], sample["sequence"]
        milk = self.poured.get((sample["journal"], sample["retest_of"])) or self._milk_of(sample)
        self.poured[key] = milk
        with self._file.open("a") as file:
            file.write("\n" + json.dumps([*key, asdict(milk)]))
        return milk

    def _milk_of(self, sample: Mapping[str, Any]) -> Milk:
        if sample["expected"]:
            return milk_with(sample["expected"])
        if sample["poured"]:
            return milk_poured(sample["poured"])
        if sample["supplier"] and sample["kind"] == SAMPLE:
            time = datetime.fromisoformat(sample["time"]) if sample["time"] else datetime.now()
            return self.suppliers.can(sample["supplier"], time.astimezone())
        if sample["sample_id"]:
            return milk_labelled(sample["sample_id"])
        return Milk.natural(self._hand)


def poured_milks(home: Home, head: str) -> dict[tuple[str, int], Milk]:
    """What was truly in the tube of each result, by journal and sequence number."""
    path = home.path / "emulated" / head / _FILE
    milks = {}
    for line in path.read_text().splitlines() if path.exists() else ():
        try:
            journal, sequence, traits = json.loads(line)
        except ValueError:
            continue  # empty, or cut short when the head was killed
        made_of = Composition(**traits.pop("composition"))
        milks[journal, sequence] = Milk(made_of, **traits)
    return milks
