"""What a learner sees of a sample, as programs fitted to training rows without their labels."""

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Derived, Scale


def feature_program(name: str, rows: Floats, wavelengths_nm: tuple[float, ...]) -> Program:
    """A feature set of the bands, followed by the other inputs as they are."""
    program = Program(rows.shape[1])
    bands = made = tuple(range(len(wavelengths_nm)))
    if name == "log" and bands:
        made = program.add(Apply("log"), program.add(_near_one(rows[:, bands]), bands))
    elif name in ("derived", "fusion") and len(bands) > 1:
        made = program.add(Derived(np.array(wavelengths_nm, dtype=float)), bands)
        made = bands + made if name == "fusion" else made
    program.outputs = (*made, *range(len(bands), program.inputs))
    return program


def _near_one(bands: Floats) -> Scale:
    """Bring bands to a mean of 1, first lifting any that come near zero or below."""
    lowest, spread = bands.min(axis=0), bands.std(axis=0)
    lift = np.where(lowest > 0.01 * spread, 0, np.where(spread > 0, spread, 1) - lowest)
    return Scale(-lift, 1 / (bands + lift).mean(axis=0))


def standardising(x: Floats) -> Scale:
    """To a mean of 0 and a spread of 1. A constant column becomes 0 for every later sample too."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    varies = spread > 1e-6 * np.abs(centre) + 1e-12
    return Scale(centre, varies / np.where(varies, spread, 1))
