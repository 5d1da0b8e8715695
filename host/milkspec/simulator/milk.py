"""Raw milks as they vary by nature, and what people do to them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from milkspec.emulator.optics import Floats
from milkspec.simulator.mixing import WATER, Composition, density_g_ml, mix, with_fat

# A milk's traits say how far it is from the usual one in: fat, protein and lactose; the parts of
# its freezing point and density that those leave open; the logarithms of its six looks; and its
# temperature.
TRAITS = 12
COWS_IN_HERD = 2

# Fat, protein and lactose are as in 1,224 milkings of 41 cows (KU Leuven's on-farm sensor, 2017;
# github.com/vfonsecad/multivariate_calibration). No such log has the looks. A herd is assumed to
# keep three quarters of their variance as its own.
_USUAL_PCT = (3.63, 3.45, 4.70)
_COW_CORRELATIONS = np.array([[1, 0.62, -0.31], [0.62, 1, -0.28], [-0.31, -0.28, 1]])
_LOOK_SD = np.array([0.15, 0.15, 0.08, 0.35, 0.18, 0.22]) * COWS_IN_HERD**0.5
_BETWEEN_COWS_SD = np.array([0.66, 0.32, 0.14, 0.006, 0.0003, *_LOOK_SD * 0.75**0.5, 0])
MILKING_SD = np.array([0.47, 0.11, 0.085, 0.004, 0.0003, *_LOOK_SD / 2, 3 * COWS_IN_HERD**0.5])
CORRELATION_WITH_LAST_MILKING = np.array([0.07, 0.49, 0.4, 0.4, 0, *[0.4] * 6, 0])

_MINERALS_PCT = 0.75
_USUAL_FREEZING_POINT_C = -0.536
_FREEZING_POINT_C_PER_LACTOSE_PCT = -0.035
_USUAL_TEMPERATURE_C = 25.0


def cow_traits(random: np.random.Generator) -> Floats:
    """The traits of one cow's usual milk."""
    scores = random.standard_normal(TRAITS)
    scores[:3] = np.linalg.cholesky(_COW_CORRELATIONS) @ scores[:3]
    traits: Floats = scores * _BETWEEN_COWS_SD
    return traits


@dataclass(frozen=True)
class Milk:
    """A composition, and what changes its look without showing in any target (1 is usual)."""

    composition: Composition
    globule_size: float = 1.0
    small_globules: float = 1.0  # how many there are beside those of the mean size
    micelle_size: float = 1.0
    carotene: float = 1.0  # in the fat; follows the feed
    riboflavin: float = 1.0  # in the serum
    haze: float = 1.0  # a broad absorption by everything else
    temperature_c: float = _USUAL_TEMPERATURE_C

    @classmethod
    def natural(cls, random: np.random.Generator) -> Self:
        """One milking of a herd that has not been seen before."""
        cows = [cow_traits(random) + random.normal(0, MILKING_SD) for _ in range(COWS_IN_HERD)]
        return cls.with_traits(np.mean(cows, axis=0))

    @classmethod
    def with_traits(cls, traits: Floats) -> Self:
        fat, protein, lactose = np.maximum(_USUAL_PCT + traits[:3], 0.5).tolist()
        _, _, more_lactose, warmer_c, denser, *_, heat_c = traits.tolist()
        snf = protein + lactose + _MINERALS_PCT
        freezing_point = _USUAL_FREEZING_POINT_C + _FREEZING_POINT_C_PER_LACTOSE_PCT * more_lactose
        density = density_g_ml(fat, snf) + denser
        composition = Composition(fat, protein, snf, density, freezing_point + warmer_c)
        looks = [*np.exp(traits[5:-1]).tolist(), _USUAL_TEMPERATURE_C + heat_c]
        return cls(composition, *looks)

    def diluted(self, added_water_pct: float) -> Self:
        """With water making up this share of the volume."""
        parts = ((self.composition, 100 - added_water_pct), (WATER, added_water_pct))
        return replace(self, composition=mix(parts))

    def with_fat(self, fat_pct: float) -> Self:
        """Skimmed, or enriched with its own cream."""
        return replace(self, composition=with_fat(self.composition, fat_pct))
