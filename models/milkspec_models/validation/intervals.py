"""Conformal intervals from held-out errors, wider for a more novel sample (Lei et al., 2018)."""

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Clip, Linear

COVERAGE = 0.9
_MAX_NOVELTY = 5.0  # the novelty above which intervals stop growing


def widening(novelty: Program) -> Program:
    """From the novelty to the factor on every interval's width."""
    held = Clip(np.zeros(1), np.array([_MAX_NOVELTY]))
    return followed_by(novelty, held, Apply("square"), weighted_sum([1], 1), Apply("sqrt"))


def find_margin(errors: Floats, novelty: Floats) -> float:
    """The half-width of the interval before widening. NaN errors are ignored."""
    scores = np.abs(errors) / widening(Program(1, outputs=(0,))).run(novelty[:, None])[:, 0]
    scores = np.sort(scores[np.isfinite(scores)])
    if not len(scores):
        return 0.0
    return float(scores[min(int(np.ceil(COVERAGE * (len(scores) + 1))), len(scores)) - 1])


def with_interval(value: Program, factor: Program, margin: float) -> Program:
    """Value, low and high, given the program of the widening."""
    triple = Linear(np.array([[1, 1, 1], [0, -margin, margin]]), np.zeros(3))
    return followed_by(side_by_side([value, factor]), triple)
