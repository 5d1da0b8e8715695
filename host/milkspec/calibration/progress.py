"""A calibration's progress: which tubes have been read, and which bottles analysed."""

from dataclasses import dataclass

from milkspec.calibration.lab_values import lab_values
from milkspec.calibration.measuring import Tube, tubes_to_read
from milkspec.calibration.plan import Mix, planned_mixes
from milkspec.calibration.suggestions import awaited_bottles
from milkspec.records.store import Store


@dataclass(frozen=True)
class Progress:
    plan: list[Mix]
    tubes_left: list[Tube]
    bottles: list[str]
    bottles_left: list[str]
    """Those whose mixes have been read come first."""

    @property
    def mixes(self) -> list[Mix]:
        """The milks and what is poured from them, without the ordinary cans."""
        return [mix for mix in self.plan if not mix.is_can]

    @property
    def mixes_left(self) -> int:
        return len(self.tubes_left) - self.cans_left

    @property
    def cans(self) -> int:
        return len(self.plan) - len(self.mixes)

    @property
    def cans_left(self) -> int:
        return sum(tube.is_can for tube in self.tubes_left)

    @property
    def milks(self) -> list[str]:
        return list(dict.fromkeys(mix.milk for mix in self.mixes))

    def mix_named(self, sample_id: str) -> Mix | None:
        return next((mix for mix in self.plan if mix.sample_id == sample_id), None)

    def next_mix(self, after: str = "") -> Mix | None:
        """The next mix to read. Skipped mixes are offered again at the end."""
        start = self.plan.index(last) + 1 if (last := self.mix_named(after)) else 0
        left = {tube.sample_id for tube in self.tubes_left}
        return next((m for m in self.plan[start:] + self.plan[:start] if m.sample_id in left), None)


def calibration_progress(store: Store, head: str | None) -> Progress:
    if not (plan := planned_mixes(store)):
        return Progress([], [], [], [])
    bottles = list(dict.fromkeys(bottle for mix in plan for bottle in mix.bottles))
    found = lab_values(store, bottles)
    lacking = [bottle for bottle in bottles if "fat_pct" not in found.get(bottle, {})]
    bottles_left = list(dict.fromkeys([*awaited_bottles(store), *lacking]))
    return Progress(plan, tubes_to_read(store, head) if head else [], bottles, bottles_left)
