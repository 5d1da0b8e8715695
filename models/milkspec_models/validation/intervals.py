"""Conformal intervals from held-out errors, wider for a stranger sample (Lei et al., 2018)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Clip, Linear

COVERAGE = 0.9
_WIDEST = 5.0  # the novelty past which intervals stop growing


@dataclass(frozen=True)
class Margins:
    """From a value to the ends of its interval, before widening."""

    below: float
    above: float


def widening(novelty: Program) -> Program:
    """From the novelty to the factor on every interval's width."""
    held = Clip(np.zeros(1), np.array([_WIDEST]))
    return followed_by(novelty, held, Apply("square"), weighted_sum([1], 1), Apply("sqrt"))


def find_margins(errors: Floats, novelty: Floats, honest: NDArray[np.bool_]) -> Margins:
    """Wide enough for all samples together, and at each end for the undiluted ones alone.

    A regression leans towards the mean of its table. Where that is watered milk, the misses of an
    interval that is right on average fall on honest milk, and on the side that accuses it.
    """
    scores = errors / widening(Program(1, outputs=(0,))).run(novelty[:, None])[:, 0]
    half = _conformal_quantile(np.abs(scores), COVERAGE)
    if not honest.any():
        return Margins(half, half)
    one_sided = (1 + COVERAGE) / 2
    below, above = (_conformal_quantile(side * scores[honest], one_sided) for side in (1, -1))
    return Margins(max(half, below), max(half, above))


def with_interval(value: Program, factor: Program, margins: Margins, bounds: Floats) -> Program:
    """Value, low and high, given the program of the widening."""
    triple = Linear(np.array([[1, 1, 1], [0, -margins.below, margins.above]]), np.zeros(3))
    held = Clip(np.full(3, bounds[0]), np.full(3, bounds[1]))
    return followed_by(side_by_side([value, factor]), triple, held)


def interval_ends(values: Floats, novelty: Floats, margins: Margins, bounds: Floats) -> Floats:
    """A row of low and high for each value, as a model would give them."""
    value, factor = Program(2, outputs=(0,)), widening(Program(2, outputs=(1,)))
    program = with_interval(value, factor, margins, bounds)
    return program.run(np.column_stack([values, novelty]))[:, 1:]


def _conformal_quantile(scores: Floats, share: float) -> float:
    rank = min(int(np.ceil(share * (len(scores) + 1))), len(scores))
    return float(np.sort(scores)[rank - 1])
