"""An emulated sensor with a queue of tubes to measure."""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from milkspec.emulator.behaviour import Quirks
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec.emulator.optics import Optics
from milkspec.simulator.samples import simulated_samples
from milkspec_head.analyser import WHITE
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.triad import Triad

_MIN_SLEEP_US = 10_000  # the system is slow over shorter ones


class PacedClock(VirtualClock):
    """With `is_real_time`, waiting takes as long as it would with a real sensor."""

    is_real_time = False
    _owed_us = 0

    def sleep_us(self, duration_us: int, /) -> None:
        super().sleep_us(duration_us)
        self._owed_us += duration_us * self.is_real_time
        if self._owed_us > _MIN_SLEEP_US:
            time.sleep(self._owed_us / 1e6)
            self._owed_us = 0


class Holder:
    """Each measurement takes the next of `tubes` or, with none waiting, a simulated milk."""

    def __init__(
        self, seed: int = 1, optics: Optics | None = None, quirks: Quirks | None = None
    ) -> None:
        self.clock = PacedClock()
        self.chip = EmulatedChip(self.clock, seed, optics=optics, quirks=quirks)
        self.sensor = Triad(I2CChip(self.chip, self.clock, self.chip.reset_pin), self.clock)
        self.tubes: deque[ArrayLike] = deque()
        self._milks = simulated_samples(seed)

    def place(self, sample: Mapping[str, Any]) -> None:
        """The head says what it is about to read: the `kind`, and what the operator gave."""
        if sample["kind"] == WHITE:
            self.chip.place(np.ones(len(WAVELENGTHS_NM)))
        else:
            self.chip.place(self.tubes.popleft() if self.tubes else next(self._milks).reflectance)
