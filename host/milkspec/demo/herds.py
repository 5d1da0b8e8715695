"""Simulated suppliers, each with milk of its own that varies a little from day to day."""

import zlib
from dataclasses import asdict, replace
from datetime import datetime, timedelta

import numpy as np

from milkspec.simulator.appearance import placed, reflectance_of
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import Composition, density_g_ml
from milkspec_models.arrays import Floats

WATERED = "104"
_WATERED_FOR = timedelta(days=4)
_WATER_PCT = (30, 48)  # at first, and from then on
_CHECK_MILK = Milk(Composition(3.7, 3.3, 8.9, round(density_g_ml(3.7, 8.9), 4), -0.536))


class Herds:
    """Any ID has a herd, so a visitor may type what they like."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._watered_from = datetime.now() - _WATERED_FOR

    def tube(self, supplier: str, when: datetime) -> Floats:
        usual = Milk.natural(_own_random(supplier))
        milk = usual.with_fat(usual.composition.fat_pct + 0.4 + self._random.normal(0, 0.12))
        milk = replace(milk, temperature_c=self._random.normal(25, 2))
        if supplier == WATERED and when >= self._watered_from:
            so_far = (when - self._watered_from) / _WATERED_FOR
            milk = milk.diluted(float(np.interp(so_far, (0, 1), _WATER_PCT)))
        return placed(reflectance_of(milk), self._random)

    def litres(self, supplier: str) -> float:
        usual = _own_random(supplier).uniform(6, 40)
        return round(2 * usual * self._random.normal(1, 0.07)) / 2

    def check_sample(self) -> tuple[Floats, dict[str, float]]:
        """A tube of the check milk, and its known values."""
        return placed(reflectance_of(_CHECK_MILK), self._random), asdict(_CHECK_MILK.composition)


def _own_random(supplier: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(supplier.encode()))
