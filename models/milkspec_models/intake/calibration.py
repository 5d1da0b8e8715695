"""Converts signals to values that suit an intake, with intervals that hold at every dilution.

A regression is biased towards the mean of its table, and so finds water in honest milk. Here water
is estimated without that bias, and the interval is centred on that estimate. The reported value is
zero until watering is more likely than not. Every other target is the undiluted milk's value, minus
what that much water takes away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.intake.lines import Line, LineFitter
from milkspec_models.intake.samples import is_ordinary, is_unwatered
from milkspec_models.intake.signals import Signal
from milkspec_models.intake.water import Water, fit_water
from milkspec_models.model.compose import chained, followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Linear, Reduce

_MINOR_WEIGHT = 0.3  # in a line, of a sample that is unlike the milk that the line is for
_AVERAGE = "the average of unwatered milk, less the water"


@dataclass(frozen=True, eq=False)
class Intake:
    """Each target has two fitted lines. For water, both are simply the water itself."""

    water_column: int
    water: Water
    value_lines: list[Line]  # fitted for ordinary milk
    interval_lines: list[Line]  # fitted for any milk, skimmed or creamed too
    labels: Floats  # those that it learnt from

    def value(self, target: int) -> Program:
        return self.value_lines[target].at(self.water.likeliest_pct)

    def method(self, target: int) -> str:
        signal = self.value_lines[target].signal
        return signal.method if signal else _AVERAGE

    def errors(self, rows: Floats, labels: Floats) -> Floats:
        """What each margin must allow for: water's own error, and the others' at the true water."""
        given_pct = labels[:, [self.water_column]]
        water_pct = np.where(np.isnan(given_pct), self.water.likeliest_pct.run(rows), given_pct)
        undiluted = side_by_side([line.undiluted for line in self.interval_lines]).run(rows)
        values = undiluted + water_pct * [line.per_water_pct for line in self.interval_lines]
        errors: Floats = values - labels
        errors[:, [self.water_column]] = self.water.errors(rows, given_pct)
        return errors

    def triples(self, factor: Program, margins: Sequence[float]) -> Program:
        """Each target's value, low and high. An interval takes in every dilution in water's."""
        dilutions = self.water.interval_pct(factor, margins[self.water_column])
        triples = []
        for target, line in enumerate(self.interval_lines):
            margin, slope = margins[target] * (target != self.water_column), line.per_water_pct
            up, down = max(slope, 0), min(slope, 0)
            # The rows weigh the undiluted milk, the least water, the most water and the widening.
            weights = np.array([[1, 1], [up, down], [down, up], [-margin, margin]], float)
            inputs = side_by_side([line.undiluted, dilutions, factor])
            interval = followed_by(inputs, Linear(weights, np.zeros(2)))
            triples.append(chained(side_by_side([self.value(target), interval]), _VALUE_HELD))
        return side_by_side(triples)


def _value_held() -> Program:
    """From a value and an interval to the same, with the value moved inside if need be."""
    program, (value, low, high) = Program(3), range(3)
    above_low = program.add(Reduce("largest"), (value, low))
    program.outputs = (*program.add(Reduce("smallest"), (*above_low, high)), low, high)
    return program


_VALUE_HELD = _value_held()


def fit_intake(
    signals: Sequence[Sequence[Signal]],
    labels: Floats,
    groups: Indices,
    water: int,
    fat: int | None,
    unwatered: float,
) -> Intake | None:
    """`signals` has each target's, the simplest first. None if none of them can see water.

    `water` and `fat` are places among the targets, and `unwatered` is a share of deliveries.
    """
    fat_pct = np.full(len(labels), np.nan) if fat is None else labels[:, fat]
    found = fit_water(signals[water], labels[:, water], fat_pct, groups, unwatered)
    if not found:
        return None

    water_pct = np.nan_to_num(labels[:, water])  # a milk with no value for it is a delivery
    ordinary = is_ordinary(water_pct, fat_pct, groups)
    value_lines, interval_lines = [], []
    for target, own in enumerate(signals):
        if target == water:
            nothing = followed_by(found.estimate.program, weighted_sum([0]))
            value_line = interval_line = Line(found.estimate, nothing, 1.0)
        else:
            fitter = LineFitter(labels[:, target], water_pct, found.estimate, groups)
            interval_line = fitter.best(own, np.where(is_unwatered(water_pct), 1, _MINOR_WEIGHT))
            value_line, _ = fitter.fit(interval_line.signal, np.where(ordinary, 1, _MINOR_WEIGHT))
        value_lines.append(value_line)
        interval_lines.append(interval_line)
    return Intake(water, found, value_lines, interval_lines, labels)
