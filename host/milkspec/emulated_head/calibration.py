"""The default plan as the nominal emulated head would read it, without running a head."""

from dataclasses import asdict

import numpy as np

from milkspec.calibration.plan import default_plan
from milkspec.emulator.readings import as_measured
from milkspec.simulator.appearance import WHITE_STANDARD, placed, reflectance_of
from milkspec.simulator.bottles import milk_labelled, milk_poured
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_head.white import CALIBRATION_TUBES
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs


def simulated_calibration(seed: int = 0) -> Dataset:
    """Another seed has other milks."""
    plan, hand = default_plan(), np.random.default_rng([seed, 240])
    tubes, labels = [], []
    for mix in plan:
        if mix.is_can:
            milk, known = milk_labelled(f"{seed} {mix.milk}"), {"added_water_pct": 0.0}
        else:
            parts_ml = {f"{seed} {bottle}": ml for bottle, ml in mix.bottles.items()}
            milk = milk_poured(parts_ml | {"water": mix.water_ml})
            known = asdict(milk.composition)
        tubes.append(placed(reflectance_of(milk), hand))
        labels.append([known.get(name, np.nan) for name in MILK_TARGET_NAMES])
    whites = [placed(WHITE_STANDARD, hand) for _ in plan[::CALIBRATION_TUBES]]
    return Dataset(
        inputs=Inputs("reflectance", tuple(map(float, WAVELENGTHS_NM))),
        sample_ids=tuple(mix.sample_id for mix in plan),
        rows=as_measured(tubes, seed, whites=whites),
        labels=dict(zip(MILK_TARGET_NAMES, np.array(labels).T, strict=True)),
        groups=tuple(mix.milk for mix in plan),
        simulated=True,
    )
