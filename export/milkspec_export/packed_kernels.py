"""Converts a group of kernels to the integers that `milkspec_head.fixed_point` uses."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebpts1

from milkspec_head.fixed_point import COEFFICIENTS, OCTAVES, ZERO
from milkspec_head.formulas import KERNELS
from milkspec_head.packed import PLACE_UNIT
from milkspec_models.arrays import Floats, Indices
from milkspec_models.model.kernel_groups import KernelGroup

# The curve starts at a squared distance of 2 to this power. Beyond its end it is below 1e-12.
_LOWEST_POWER = -32
_SIMILARITY_UNIT = 2**29
_MIN_REACH = 1 / 8  # as a share of the widest input; samples far outside it lose precision


@dataclass(frozen=True)
class PackedKernels:
    centre: Floats
    factor: Floats  # with the centre, it puts every point's inputs between -1 and 1
    curve: Indices
    gains: Indices  # a row for each term
    rows: Indices  # one for each point
    units: Floats  # of each term's sum


def pack_kernels(group: KernelGroup) -> PackedKernels:
    gains = np.array([term.gains for term in group.terms])
    centre = np.float32((group.points.min(axis=0) + group.points.max(axis=0)) / 2)
    offsets = group.points - centre
    lengths = np.sqrt(gains.max(axis=0)) + 1e-15  # of a unit of each input, as a kernel sees it
    reach = np.abs(offsets).max(axis=0) * lengths
    reach = np.maximum(reach, max(_MIN_REACH * reach.max(), 1e-3))
    factor = np.float32(lengths / reach * (1 - 1e-6))
    places = (offsets * factor + 1) * PLACE_UNIT

    # Each term's gains add up to under 2³⁰, and its weights to under 2²⁹, so no sum overflows.
    gains = gains / np.square(factor, dtype=float)
    powers = np.frexp(gains.sum(axis=1, keepdims=True) * 1.001)[1]
    # The loop's distance is then the true one times 2 ** (27 - power), and its octave 0 is 2²⁹.
    first_octaves = ZERO + powers + 2 - _LOWEST_POWER
    weights = np.zeros((len(places), len(group.terms)))
    for column, term in zip(weights.T, group.terms, strict=True):
        np.add.at(column, term.points, term.weights)
    steps = np.maximum(np.abs(weights).sum(axis=0), 1e-20) / ZERO
    return PackedKernels(
        np.asarray(centre, float),
        np.asarray(factor, float),
        _curve(group.shape),
        _whole(np.hstack([np.ldexp(gains, 30 - powers), first_octaves])),
        _whole(np.hstack([places, ZERO + weights / steps])),
        steps * 2**30 / _SIMILARITY_UNIT,
    )


@cache
def _curve(shape: str) -> Indices:
    """Polynomial coefficients for each octave of squared distance, highest power first."""
    ways = (chebpts1(COEFFICIENTS) + 1) / 2
    squared = np.outer(1 + ways, 2.0 ** (_LOWEST_POWER + np.arange(OCTAVES)))
    coefficients = np.linalg.solve(np.vander(ways), KERNELS[shape](squared, np))
    return _whole(ZERO + coefficients.T.ravel() * _SIMILARITY_UNIT)


def _whole(numbers: Floats) -> Indices:
    return np.asarray(np.rint(numbers), dtype=int)
