"""A simulated season at an intake: every supplier's can in every shift, as a head reads it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from milkspec.emulator.optics import Floats
from milkspec.emulator.readings import as_measured
from milkspec.simulator.appearance import WHITE_STANDARD, placed, reflectance_of
from milkspec.simulator.herds import SHIFTS_IN_YEAR, Herd, shift_of
from milkspec.simulator.milk import Milk

# What reaches the intake from a herd in a run of shifts.
Practice = Callable[[Herd, range], list[Milk]]


def waters(added_water_pct: float, start: int, rising_for: int = 1) -> Practice:
    """From the delivery numbered `start` (the first is 0), at once or by equal steps."""

    def deliver(herd: Herd, shifts: range) -> list[Milk]:
        shares = np.clip((np.arange(len(shifts)) - start + 1) / rising_for, 0, 1).tolist()
        pairs = zip(herd.milks(shifts), shares, strict=True)
        return [milk.diluted(share * added_water_pct) if share else milk for milk, share in pairs]

    return deliver


def skims(fat_taken_pct: float, start: int) -> Practice:
    """Takes this share of the fat."""

    def deliver(herd: Herd, shifts: range) -> list[Milk]:
        milks, left = herd.milks(shifts), 1 - fat_taken_pct / 100
        skimmed = [milk.with_fat(left * milk.composition.fat_pct) for milk in milks[start:]]
        return milks[:start] + skimmed

    return deliver


def replaces_a_cow(start: int) -> Practice:
    def deliver(herd: Herd, shifts: range) -> list[Milk]:
        renewed = replace(herd, cows=(*herd.cows[1:], max(herd.cows) + 1))
        return herd.milks(shifts[:start]) + renewed.milks(shifts[start:])

    return deliver


@dataclass(frozen=True, eq=False)
class Season:
    suppliers: list[str]
    shifts: range  # as `herds.shift_of` numbers them
    milks: list[Sequence[Milk]]  # by shift, then by supplier
    seed: int

    def read(self, tube: int = 0) -> Floats:
        """Reflectances by shift, supplier and band. Another `tube` is a retest of every can.

        The white standard is put in afresh for each shift, and each tube is put in by hand.
        """
        white_hand, hand = (np.random.default_rng([self.seed, n]) for n in (1, 2 + tube))
        whites = [placed(WHITE_STANDARD, white_hand) for _ in self.shifts]
        tubes = [placed(reflectance_of(milk), hand) for cans in self.milks for milk in cans]
        readings = as_measured(tubes, self.seed, whites=whites, repeat=tube)
        return readings.reshape(len(self.shifts), len(self.suppliers), -1)

    def true_values(self, target: str) -> Floats:
        """By shift and supplier."""
        return np.array([[getattr(can.composition, target) for can in row] for row in self.milks])


def simulated_season(
    suppliers: int, days: int, seed: int = 0, practices: Mapping[int, Practice] | None = None
) -> Season:
    """Two deliveries a day from each supplier, from a time of year that the seed picks.

    `practices` says what some suppliers do to their milk, by their place in the list.
    """
    days_into_year = int(np.random.default_rng([seed, 0]).integers(SHIFTS_IN_YEAR // 2))
    first = shift_of(datetime(2026, 1, 1)) + 2 * days_into_year
    shifts = range(first, first + 2 * days)
    names = [f"S{number + 1:03}" for number in range(suppliers)]
    by_supplier = [
        (practices or {}).get(place, Herd.milks)(Herd(name, seed), shifts)
        for place, name in enumerate(names)
    ]
    return Season(names, shifts, list(zip(*by_supplier, strict=True)), seed)
