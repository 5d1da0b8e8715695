"""A target as a straight line in its signal and the added water.

The line is fitted against the true water, so it holds whatever share of the milk is watered.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.intake.signals import LINEAR, Signal
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program

# A learner must be better by this much over the milks, as it is the best of many. The linear signal
# need only be better: a few milks would often fail to prove that fat shows in a spectrum.
_WORTH_STANDARD_ERRORS = 2.5


@dataclass(frozen=True, eq=False)
class Line:
    signal: Signal | None  # with none, the line gives the average of unwatered milk
    undiluted: Program
    per_water_pct: float

    def at(self, water_pct: Program) -> Program:
        both = side_by_side([self.undiluted, water_pct])
        return followed_by(both, weighted_sum([1, self.per_water_pct]))


@dataclass(frozen=True, eq=False)
class LineFitter:
    labels: Floats  # NaN where there is none
    water_pct: Floats
    water_estimate: Signal
    groups: Indices

    def best(self, signals: Sequence[Signal], weights: Floats) -> Line:
        """`signals` come simplest first. `weights` multiply the samples' errors."""
        weights = weights * np.isfinite(
            sum(own.held_out for own in (self.water_estimate, *signals))
        )
        best, least = self.fit(None, weights)
        for signal in signals:
            line, squares = self.fit(signal, weights)
            gains = least - squares
            needed = 0 if signal.method == LINEAR else _WORTH_STANDARD_ERRORS
            if gains.mean() * np.sqrt(len(gains) - 1) > needed * gains.std():
                best, least = line, squares
        return best

    def fit(self, signal: Signal | None, weights: Floats) -> tuple[Line, Floats]:
        """The line, and each milk's squared errors."""
        used = [signal] if signal else []
        if signal and signal.method != LINEAR:
            used.append(self.water_estimate)  # to undo the learner's own allowance for water
        columns = [*(own.held_out for own in used), self.water_pct, np.ones(len(weights))]
        table = np.column_stack([*columns, self.labels])
        rows = np.isfinite(table).all(axis=1) & (weights > 0)
        table = table[rows] * weights[rows, None]
        *slopes, per_water_pct, offset = line = np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
        # A mean computed without a sample's own group correlates negatively with that sample.
        if slopes and slopes[0] <= 0:
            return self.fit(None, weights)

        milks = np.unique(self.groups[rows], return_inverse=True)[1]
        squares = np.bincount(milks, (table[:, :-1] @ line - table[:, -1]) ** 2)
        optimism = len(squares) / max(len(squares) - len(used), 0.5)
        inputs = side_by_side([own.program for own in used or [self.water_estimate]])
        undiluted = followed_by(inputs, weighted_sum(slopes or [0], offset))
        return Line(signal, undiluted, float(per_water_pct)), np.asarray(squares * optimism, float)
