"""The things that get credit for a result: bands, stretches of a fine spectrum, named features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_head.features import region_of
from milkspec_models.arrays import Floats
from milkspec_models.model import Inputs

_MAX_BANDS = 32  # more are told in this many stretches of neighbours
_REGION_TITLES = {"uv": "UV to green", "vis": "green to red", "ir": "near infrared"}


@dataclass(frozen=True)
class Part:
    name: str
    columns: tuple[int, ...]  # of the model's inputs
    region: str  # for a named feature, its name up to the first underscore
    wavelength_nm: float | None = None


def parts_of(inputs: Inputs) -> list[Part]:
    """Every input is in exactly one part, and the parts are in the order of the inputs."""
    axis_nm, parts = np.array(inputs.wavelengths_nm), []
    if len(axis_nm):
        for columns in np.array_split(np.arange(len(axis_nm)), min(len(axis_nm), _MAX_BANDS)):
            first, last = axis_nm[columns[[0, -1]]]
            ends = f"{first:g}" if len(columns) == 1 else f"{first:.4g}–{last:.4g}"
            middle_nm = float(axis_nm[columns].mean())
            region = _REGION_TITLES[region_of(middle_nm)]
            parts.append(Part(f"{ends} nm", tuple(columns.tolist()), region, middle_nm))
    for column, name in enumerate(inputs.features, len(axis_nm)):
        parts.append(Part(name, (column,), name.partition("_")[0] or name))
    return parts


def totals_by_region(parts: Sequence[Part], values: Floats) -> dict[str, float]:
    totals = dict.fromkeys((part.region for part in parts), 0.0)
    for part, value in zip(parts, values.tolist(), strict=True):
        totals[part.region] += value
    return totals


def shares(sizes: Floats) -> Floats:
    """Sizes over their sum; all zero for a model that reads nothing."""
    return np.asarray(sizes / (sizes.sum() or 1))
