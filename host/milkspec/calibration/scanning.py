"""The rules for reading a calibration's tubes, at a terminal or on a page."""

from dataclasses import dataclass
from typing import Any

from milkspec.calibration.lab_values import simulated_lab_mark
from milkspec.calibration.measuring import keep_status, measure_and_keep
from milkspec.calibration.plan import planned_mixes
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead
from milkspec.fleet.results import Status
from milkspec.records.selection import Selection
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CALIBRATION


class WhiteNeededError(MilkspecError):
    """The white standard must be read first. The tube has not been read."""


@dataclass(frozen=True)
class Scanner:
    home: Home
    store: Store
    head: RemoteHead

    def status(self) -> Status:
        status = keep_status(self.store, self.head)
        if not status["simulated"] and simulated_lab_mark(self.home).exists():
            raise MilkspecError(
                f"{self.home.path} has simulated lab values, which would label real milk: "
                f"enrol {self.head.name} in another home."
            )
        return status

    def needs_white(self) -> bool:
        return "reference" in self.status()["needs"]

    def read(self, sample_id: str, milk: str | None = None) -> int:
        """Return the stored result's number. A mix is by default of its parent's kind of `milk`."""
        if self.needs_white():
            raise WhiteNeededError("The head needs the white standard first.")
        details: dict[str, Any] = {"kind": CALIBRATION, "sample_id": sample_id, "milk": milk}
        # An emulated head pours its own tubes, and so needs the recipe.
        for mix in planned_mixes(self.store):
            if mix.sample_id == sample_id and not mix.is_can:
                details["poured"] = mix.bottles | {"water": mix.water_ml}
                details["milk"] = milk or self._kind_of(mix.milk)
        result = measure_and_keep(self.home, self.store, self.head, **details)
        if "reference_drifted" in result["flags"]:
            raise WhiteNeededError(
                "The sensor has warmed or cooled, so that reading does not count."
            )
        return int(result["sequence"])

    def _kind_of(self, sample_id: str) -> str | None:
        readings = self.store.records(Selection(sample_id=sample_id), limit=1)
        return readings[0].milk if readings else None
