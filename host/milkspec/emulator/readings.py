"""What the emulated head would report for many samples at once, without its bus."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from milkspec.emulator import optics
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec.emulator.optics import Floats, Optics
from milkspec_head.sensor.exposure import LEDS
from milkspec_head.sensor.i2c import I2CChip
from milkspec_head.sensor.triad import Triad


def as_measured(
    reflectances: ArrayLike,
    seed: int = 0,
    head: Optics | None = None,
    whites: ArrayLike | None = None,
    repeat: int = 0,
) -> Floats:
    """Rows of 18 reflectances as a head reads them, at the exposure that it chooses itself.

    Each of `whites` is the white standard as it was put in, and serves an equal run of rows.
    Without them, each row has a well-placed white reference of its own. Another `repeat` has new
    noise in the rows, against the same readings of the white standard.
    """
    head = head or Optics()
    clock = VirtualClock()
    chip = EmulatedChip(clock, optics=head, noise=False)
    exposure = Triad(I2CChip(chip, clock), clock).choose_exposure()
    codes = [optics.CURRENTS_MA.index(exposure[key]) for _, key, _ in LEDS]
    outputs = np.array([optics.led_output(led, code) for led, code in enumerate(codes)])
    cycles = exposure["integration"] + 1

    def counts(seen: Floats, stream: int) -> Floats:
        random = np.random.default_rng([seed, 18, stream])
        frame = partial(optics.digitise, gain=exposure["gain"], random=random)
        dark = np.full(seen.shape, cycles * optics.dark_per_cycle(chip.converter.temperature_c))
        white = head.white_per_cycle(outputs * optics.led_wander(random, len(seen)))
        lit = dark + cycles * white * seen
        return (frame(lit) + frame(lit) + frame(lit)) / 3 - frame(dark)

    samples = head.seen(np.atleast_2d(np.asarray(reflectances, dtype=float)))
    standards = np.ones_like(samples) if whites is None else head.seen(np.asarray(whites))
    references = counts(standards, 0)[np.arange(len(samples)) * len(standards) // len(samples)]
    readings: Floats = counts(samples, 1 + repeat) / references
    return readings
