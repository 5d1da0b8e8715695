"""The 18 photodiodes and their converter, which gather light in two banks (pages 19-21)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from milkspec.emulator import optics
from milkspec.emulator.behaviour import Faults, Quirks
from milkspec.emulator.optics import Floats, Optics
from milkspec_head.interfaces import Clock

_CONTINUOUS, _ONE_SHOT = 2, 3
_BANKS = (
    np.isin(optics.CENTRES_NM, (680, 730, 760, 810, 560, 585, 645, 900, 410, 435, 460, 510)),
    np.isin(optics.CENTRES_NM, (610, 730, 760, 860, 560, 585, 705, 940, 410, 435, 485, 535)),
)
# An LED dims as it warms up.
_SAG = 0.003
_WARMING_US = 1e6


class Converter:
    """Works lazily: whatever reads it or changes the light calls `catch_up` first."""

    def __init__(
        self, clock: Clock, head: Optics, quirks: Quirks, faults: Faults, seed: int, noise: bool
    ) -> None:
        self.optics = head
        self.temperature_c = 27
        self.gain_code = self.integration = self.mode = 0
        self.ready = False
        self.counts: list[int] | None = None  # in wavelength order; None before the first frame
        self._clock, self._quirks, self._faults = clock, quirks, faults
        self._random = np.random.default_rng(seed) if noise else None
        self._seen: Floats = np.ones(18)
        self._stray: Floats = np.zeros(18)
        self._wander: Floats = np.ones(3)
        self._bulbs: dict[int, tuple[int, int]] = {}  # current code and since when, by LED
        self._banks_left: list[int] = []
        self._charge: Floats = np.zeros(18)
        self._frame: Floats = np.zeros(18)
        self._cycles = 0
        self._gathered_until_us = self._bank_end_us = 0.0

    def place(self, reflectance: ArrayLike) -> None:
        values = np.asarray(reflectance, dtype=float)
        if values.shape != (18,) or not np.isfinite(values).all():
            raise ValueError("A sample is 18 finite reflectances, in wavelength order.")
        self.catch_up()
        self._seen = self.optics.seen(values)
        if self._random is not None:
            self._wander = optics.led_wander(self._random)

    def leak(self, counts: ArrayLike) -> None:
        self.catch_up()
        self._stray = np.broadcast_to(np.asarray(counts, dtype=float) / 50, 18)

    def switch_bulb(self, led: int, current_code: int | None) -> None:
        self.catch_up()
        _, since_us = self._bulbs.pop(led, (0, self._clock.now_us()))
        if current_code is not None:
            self._bulbs[led] = (current_code, since_us)

    def set_mode(self, mode: int) -> None:
        self.catch_up()
        self.mode = mode
        if self._quirks.trigger_restarts_shot or not self._banks_left:
            self._begin_frame(self._clock.now_us())

    def restart(self) -> None:
        self.ready, self.counts = False, None
        self._begin_frame(self._clock.now_us())

    def catch_up(self) -> None:
        now_us = self._clock.now_us()
        while self._banks_left and self._bank_end_us <= now_us:
            self._gather(self._bank_end_us)
            self._finish_bank(now_us)
        if self._banks_left:
            self._gather(now_us)

    def _begin_frame(self, start_us: float) -> None:
        self._banks_left = [0, 1] if self.mode >= _CONTINUOUS else [self.mode]
        self._cycles = max(1, self.integration + self._quirks.extra_cycle)
        self._frame = np.zeros(18)
        self._begin_bank(start_us)

    def _begin_bank(self, start_us: float) -> None:
        self._charge = np.zeros(18)
        self._gathered_until_us = start_us
        self._bank_end_us = start_us + self._cycles * self._quirks.cycle_us

    def _gather(self, until_us: float) -> None:
        middle_us = (self._gathered_until_us + until_us) / 2
        outputs = np.zeros(3)
        for led, (code, since_us) in self._bulbs.items():
            if led not in self._faults.dead_leds:
                warmth = 1 - math.exp((since_us - middle_us) / _WARMING_US)
                outputs[led] = optics.led_output(led, code) * (1 - _SAG * warmth)
        rate = self.optics.white_per_cycle(outputs * self._wander) * self._seen
        rate += self._stray + optics.dark_per_cycle(self.temperature_c)
        self._charge += rate * ((until_us - self._gathered_until_us) / self._quirks.cycle_us)
        self._gathered_until_us = until_us

    def _finish_bank(self, now_us: int) -> None:
        bank = _BANKS[self._banks_left.pop(0)]
        counts = optics.digitise(self._charge, optics.GAINS[self.gain_code], self._random)
        full_scale = min(1024 * (self.integration + 1) - 1, 65535)
        counts[counts >= full_scale] = 65535 if self._quirks.saturation_is_marked else full_scale
        self._frame[bank] = counts[bank]
        end_us = self._bank_end_us
        if self._banks_left:
            self._begin_bank(end_us)
            return
        if not self._faults.never_ready:
            self.counts = self._frame.astype(int).tolist()
            self.ready = True
        if self.mode != _ONE_SHOT:
            # After a long idle time only the last frame can be read, so skip the others.
            frame_us = 2 * (self.integration + 1) * self._quirks.cycle_us
            self._begin_frame(end_us + max(0, (now_us - end_us) // frame_us - 1) * frame_us)
