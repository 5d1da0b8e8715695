"""Simulated suppliers, whose milk varies from milking to milking and with the season.

Everything follows from the seed, the supplier's ID and the shift. So any process can ask for any
can at any time and get the same milk: a retest, or the lab a day later.
"""

import zlib
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from milkspec.emulator.optics import Floats
from milkspec.simulator.milk import (
    CORRELATION_WITH_LAST_MILKING,
    COWS_IN_HERD,
    MILKING_SD,
    TRAITS,
    Milk,
    cow_traits,
)

SHIFTS_IN_YEAR = 730

# Assumed. Winter milk is richer, paler for want of grass, and arrives colder.
_MIDWINTER = np.array([0.2, 0.1, 0, 0, 0, 0.03, 0, 0.02, -0.25, -0.05, 0.05, -2])
# Real cows differ in how much their fat, protein and lactose swing: by this SD of the logarithm.
_UNSTEADINESS = 0.35
_SHIFTS_IN_BLOCK = 128
_SHIFTS_REMEMBERED = 12  # by then, a milking's effect on later ones has fallen below 0.1 %


def shift_of(time: datetime) -> int:
    """Shifts are numbered on from the start of the calendar, two to a day."""
    return 2 * time.toordinal() + (time.hour >= 12)


@dataclass(frozen=True)
class Herd:
    """Any ID has a herd. Another number in `cows` is another cow."""

    supplier: str
    seed: int = 0
    cows: tuple[int, ...] = tuple(range(COWS_IN_HERD))

    def milk(self, shift: int) -> Milk:
        return self.milks(range(shift, shift + 1))[0]

    def milks(self, shifts: range) -> list[Milk]:
        """The herd's milk as it leaves the cows, in each of a run of shifts."""
        winter = np.cos(2 * np.pi * np.array(shifts) / (2 * 365.2425))
        traits = np.mean([self._cow(cow, shifts) for cow in self.cows], axis=0)
        return [Milk.with_traits(each) for each in traits + np.outer(winter, _MIDWINTER)]

    def litres(self, shift: int) -> float:
        usual = self._random().uniform(6, 40)
        return round(2 * usual * self._random(0, 0, shift).normal(1, 0.07)) / 2

    def _cow(self, cow: int, shifts: range) -> Floats:
        random = self._random(1, cow)
        usual = cow_traits(random)
        swing = MILKING_SD.copy()
        swing[:3] *= np.exp(random.normal(-(_UNSTEADINESS**2), _UNSTEADINESS))
        first_block, start = divmod(shifts.start - _SHIFTS_REMEMBERED, _SHIFTS_IN_BLOCK)
        blocks = range(first_block, shifts.stop // _SHIFTS_IN_BLOCK + 1)
        shape = _SHIFTS_IN_BLOCK, TRAITS
        shocks = np.vstack([self._random(2, cow, each).standard_normal(shape) for each in blocks])
        today, kept = (
            shocks[start:][: _SHIFTS_REMEMBERED + len(shifts)],
            CORRELATION_WITH_LAST_MILKING,
        )
        scores = sum(
            kept**age * today[_SHIFTS_REMEMBERED - age :][: len(shifts)]
            for age in range(_SHIFTS_REMEMBERED)
        )
        traits: Floats = usual + swing * np.sqrt(1 - kept**2) * scores
        return traits

    def _random(self, *purpose: int) -> np.random.Generator:
        entropy = self.seed, zlib.crc32(self.supplier.encode())
        return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=purpose))
