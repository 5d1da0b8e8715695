"""From a sample's reflectance to counts: the LEDs, the filters, the holder and the noise.

Arrays end in an axis of 18 bands in wavelength order, or of three LEDs: white, IR and UV.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Copied from the datasheet (v1-04, pages 14-18), so that mistakes in the driver show up.
CHANNELS_NM = (
    (610, 680, 730, 760, 810, 860),  # AS72651: R S T U V W
    (560, 585, 645, 705, 900, 940),  # AS72652: G H I J K L
    (410, 435, 460, 485, 510, 535),  # AS72653: A B C D E F
)
CENTRES_NM = np.sort(np.ravel(CHANNELS_NM)).astype(float)
BAND_OF_CHANNEL = np.searchsorted(CENTRES_NM, CHANNELS_NM)  # by die and slot
DIE_OF_BAND = np.argsort(np.ravel(CHANNELS_NM)) // 6
GAINS = (1.0, 3.7, 16.0, 64.0)
CURRENTS_MA = (12.5, 25.0, 50.0, 100.0)

# Counts in 50 cycles at full gain and 12.5 mA, rounded from a real Triad facing white paper
# (github.com/KyleLopin/sklearn_scripts). The gap between the white and IR LEDs is real.
_ON_PAPER = np.array([
    [70, 900, 3000, 1200, 2100, 2900, 1400, 1600, 2700, 950, 530, 320, 250, 150, 120, 45, 60, 45],
    [7, 6, 7, 8, 15, 9, 11, 20, 6, 40, 11, 13, 11, 19, 240, 410, 400, 90],
    [4400, 1500, 580, 460, 220, 80, 65, 45, 10, 80, 6, 35, 4, 4, 4, 2, 15, 13],
])  # fmt: skip
# Light at each current, from the same log: a 3.3 V supply cannot drive the white and UV LEDs hard.
_OUTPUT = np.array([[1, 1.9, 3.5, 4.0], [1, 2.05, 4.0, 6.9], [1, 1.4, 1.75, 1.9]])
# An assumption: a white standard 3 mm away returns three times what that paper did.
_HOLDER_GAIN = 3.0
# Typical of two real boards.
_FACTORS = np.array([
    0.88, 0.96, 0.91, 0.89, 0.75, 0.70, 0.49, 0.46, 1.17,
    0.39, 1.05, 0.39, 0.86, 0.86, 0.89, 1.18, 0.58, 0.91,
])  # fmt: skip

_DARK_PER_CYCLE = 5 / 60  # at full gain and 25 °C (page 15)
_READ_NOISE_COUNTS = 0.6
_SHOT_VARIANCE_PER_COUNT = 5e-4  # at full gain; gives the 0-2 counts seen in real replicates
_LED_WANDER = np.array([0.001, 0.001, 0.003])  # from one sample to the next


@dataclass(frozen=True, eq=False)
class Optics:
    """One head. The defaults are the nominal head, which sees reflectance as it is."""

    brightness: float = 1.0
    # A white reference cancels these two.
    led_strengths: Floats = field(default_factory=lambda: np.ones(3))
    sensitivities: Floats = field(default_factory=lambda: np.ones(18))
    # It does not cancel these: where each filter really lies, how much of the light that spreads
    # in the milk each die catches, and the share of its light that glances off the glass.
    shifts_nm: Floats = field(default_factory=lambda: np.zeros(18))
    depths: Floats = field(default_factory=lambda: np.ones(18))
    glare: Floats = field(default_factory=lambda: np.zeros(18))

    @classmethod
    def of_head(cls, seed: int) -> Self:
        """A random head, within the datasheet's tolerances of ±10 nm, ±12 % and ±10 %."""
        random = np.random.default_rng([seed, 7265])
        by_die = random.normal(size=(3, 3))[:, DIE_OF_BAND]
        return cls(
            led_strengths=random.uniform(0.9, 1.1, 3),
            sensitivities=np.exp(0.1 * by_die[0]) * random.uniform(0.88, 1.12, 18),
            shifts_nm=np.clip(random.normal(0, 3.3, 18), -10, 10),
            depths=1 + random.normal(0, 0.05) + 0.03 * by_die[1],
            glare=0.015 * np.abs(by_die[2]),
        )

    @property
    def factory_factors(self) -> Floats:
        factors: Floats = _FACTORS / self.sensitivities
        return factors

    def seen(self, reflectance: Floats) -> Floats:
        """The reflectance that this head reports for a sample. White stays white."""
        slope = np.gradient(reflectance, CENTRES_NM, axis=-1)
        shifted = np.maximum(reflectance + self.shifts_nm * slope, 0)
        seen: Floats = self.glare + (1 - self.glare) * shifted**self.depths
        return seen

    def white_per_cycle(self, outputs: Floats) -> Floats:
        """Counts a cycle from the white standard at full gain, for each LED's relative output."""
        scale = self.brightness * _HOLDER_GAIN / 50 * self.sensitivities
        counts: Floats = (outputs * self.led_strengths) @ _ON_PAPER * scale
        return counts


def led_output(led: int, current_code: int) -> float:
    return float(_OUTPUT[led, current_code])


def led_wander(random: np.random.Generator, *shape: int) -> Floats:
    """Each LED's output as a share of its usual one, which follows supply and temperature."""
    return random.normal(1, _LED_WANDER, (*shape, 3))


def dark_per_cycle(temperature_c: float) -> float:
    return float(_DARK_PER_CYCLE * 2 ** ((temperature_c - 25) / 10))


def digitise(charge: Floats, gain: float, random: np.random.Generator | None) -> Floats:
    """Whole counts, from what would be counted at full gain. With no generator, no noise."""
    share = gain / GAINS[-1]
    counts = charge * share
    if random is not None:
        variance = _READ_NOISE_COUNTS**2 + _SHOT_VARIANCE_PER_COUNT * share * counts
        counts = counts + np.sqrt(variance) * random.standard_normal(counts.shape)
    return np.maximum(np.rint(counts), 0)
