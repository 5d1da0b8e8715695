"""A calibration set of simulated milks, as a careful centre would prepare and read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from milkspec.emulator.optics import Floats
from milkspec.emulator.readings import as_measured
from milkspec.simulator.appearance import WHITE_STANDARD, placed, reflectance_of
from milkspec.simulator.milk import Milk
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES, MILK_TARGETS

MAX_SAMPLES = 200_000
_SAMPLES_OF_PARENT = 5
HEADER = (
    *("sample_id", "group", "simulated", "inputs"),
    *MILK_TARGET_NAMES,
    *map(str, WAVELENGTHS_NM),
)


@dataclass(frozen=True, eq=False)
class Sample:
    sample_id: str
    group: str  # the parent milk
    milk: Milk
    reflectance: Floats  # of the tube as it was put in, for `EmulatedChip.place`

    @property
    def labels(self) -> dict[str, float]:
        return {name: getattr(self.milk.composition, name) for name in MILK_TARGET_NAMES}


def simulated_samples(seed: int = 0) -> Iterator[Sample]:
    """An endless run of samples: each parent milk as it came, then four things made from it."""
    random = np.random.default_rng(seed)
    numbers = count(1)
    for parent in count(1):
        for milk in _preparations(Milk.natural(random), random):
            tube = placed(reflectance_of(milk), random)
            yield Sample(f"sim-{next(numbers):04}", f"milk-{parent:03}", milk, tube)


def _preparations(milk: Milk, random: np.random.Generator) -> list[Milk]:
    """Fat varies apart from water, or a model would learn dilution and nothing else."""
    skimmed_or_creamed = [milk.with_fat(fat) for fat in random.uniform(0.5, 6.5, 2).tolist()]
    return [
        milk,
        milk.diluted(random.uniform(2, 30)),
        milk.diluted(random.uniform(30, 75)),
        skimmed_or_creamed[0],
        skimmed_or_creamed[1].diluted(random.uniform(2, 60)),
    ]


def simulated_table(samples: int = 200, seed: int = 0) -> list[Sequence[object]]:
    """Rows under `HEADER`, read with the noise of the nominal emulated head.

    The white standard is put in afresh for each parent milk.
    """
    if not 1 <= samples <= MAX_SAMPLES:
        raise MilkspecError(f"Ask for 1 to {MAX_SAMPLES:,} samples.")
    if seed < 0:
        raise MilkspecError("Give a seed of zero or more.")
    hand = np.random.default_rng([seed, 1])
    whites = [placed(WHITE_STANDARD, hand) for _ in range(0, samples, _SAMPLES_OF_PARENT)]
    drawn = list(islice(simulated_samples(seed), len(whites) * _SAMPLES_OF_PARENT))
    readings = as_measured([sample.reflectance for sample in drawn], seed, whites=whites)
    rows: list[Sequence[object]] = []
    for sample, bands in zip(drawn[:samples], readings.round(5).tolist(), strict=False):
        labels = sample.labels
        values = [round(labels[name], decimals + 1) for name, _, _, decimals in MILK_TARGETS]
        rows.append([sample.sample_id, sample.group, "true", "reflectance", *values, *bands])
    return rows
