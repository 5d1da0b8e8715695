"""A model's inputs for explanations: the parts that get credit, and how they vary together.

A part is a band, a stretch of a fine spectrum, or a named feature.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from milkspec_head.features import region_of
from milkspec_models.arrays import Floats
from milkspec_models.model import Inputs

_MAX_BANDS = 32  # more bands are merged into this many runs of neighbours
_REGION_TITLES = {"uv": "UV to green", "vis": "green to red", "ir": "near infrared"}
_MIN_RIDGE = 1e-6
_EXAMPLES_PER_DIRECTION = 4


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


@dataclass(frozen=True, eq=False)
class InputCovariance:
    """The covariance of the training inputs, which shows whether a spectrum is realistic."""

    centre: Floats
    spread: Floats
    correlation: Floats  # positive definite

    @classmethod
    def of(cls, examples: Floats) -> Self:
        centre, spread = examples.mean(axis=0), examples.std(axis=0)
        spread = np.where(spread > 1e-9 * np.abs(centre), spread, np.abs(centre) + 1)
        standard = (examples - centre) / spread
        correlation = standard.T @ standard / len(examples)
        # Components too weak to estimate from so few examples are treated as noise.
        known, ridge = max(1, len(examples) // _EXAMPLES_PER_DIRECTION), _MIN_RIDGE
        if known < len(centre):
            ridge += np.linalg.svd(standard, compute_uv=False)[known] ** 2 / len(examples)
        return cls(centre, spread, correlation + ridge * np.eye(len(centre)))

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(self.correlation).astype(float)

    def own_part(self, standard: Floats, columns: list[int]) -> Floats:
        """What the other inputs do not predict of these, for rows in standard units."""
        block = self.precision[np.ix_(columns, columns)]
        return np.linalg.solve(block, self.precision[columns] @ standard.T).T.astype(float)

    def contrast(self, standard: Floats, columns: list[int]) -> float:
        """How far one row's inputs stand above what the others predict, in standard deviations."""
        block = self.precision[np.ix_(columns, columns)]
        return float((self.precision[columns] @ standard).sum() / np.sqrt(block.sum()))

    def standardise(self, rows: Floats) -> Floats:
        return (rows - self.centre) / self.spread
