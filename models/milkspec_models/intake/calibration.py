"""Converts signals to values that suit an intake, with intervals that hold at every dilution.

A regression is biased towards the mean of its table, and so finds water in honest milk. Here water
is estimated without that bias, and the interval is centred on that estimate. The reported value is
zero until watering is more likely than not. Every other target is the undiluted milk's value, minus
what that much water takes away.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import kendalltau

from milkspec_models.arrays import Floats, Indices
from milkspec_models.intake.lines import Line, LineFitter
from milkspec_models.intake.samples import is_ordinary, is_unwatered
from milkspec_models.intake.signals import Signal
from milkspec_models.model.compose import chained, followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Clip, Linear, Reduce

_WATERED_UP_TO_PCT = 50  # watered milk is taken to be anywhere up to this
_MAX_WATER_PCT = 100
# Watered milk is read less exactly than the rest, and only an interval's top has to reach it.
_UPWARD_REACH = 1.25
_MIN_CORRELATION = 0.25  # of a signal with water; below it, there is nothing to calibrate
_WORTH_AGREEMENT = 0.1  # of Somers' D, for a later signal of water to replace a simpler one
_MINOR_WEIGHT = 0.3  # in a line, of a sample that is unlike the milk that the line is for
_AVERAGE = "the average of unwatered milk, less the water"


@dataclass(frozen=True, eq=False)
class Intake:
    """Each target has two fitted lines. For water, both are simply the water estimate."""

    water: int  # its place among the targets
    estimate: Program  # of added water: right on average at every dilution, and so often below 0
    likeliest: Program  # the added water to report
    value_lines: list[Line]  # fitted for ordinary milk
    interval_lines: list[Line]  # fitted for any milk, skimmed or creamed too
    labels: Floats  # those that it learnt from

    def value(self, target: int) -> Program:
        return self.value_lines[target].at(self.likeliest)

    def method(self, target: int) -> str:
        signal = self.value_lines[target].signal
        return signal.method if signal else _AVERAGE

    def errors(self, rows: Floats, labels: Floats) -> Floats:
        """What each margin must allow for: water's own error, and the others' at the true water."""
        water_pct = labels[:, [self.water]]
        water_pct = np.where(np.isnan(water_pct), self.likeliest.run(rows), water_pct)
        undiluted = side_by_side([line.undiluted for line in self.interval_lines]).run(rows)
        values = undiluted + water_pct * [line.per_water_pct for line in self.interval_lines]
        values[:, [self.water]] = self.estimate.run(rows)
        return np.asarray(values - labels)

    def triples(self, factor: Program, margins: Sequence[float]) -> Program:
        """Each target's value, low and high. An interval takes in every dilution in water's."""
        reach = margins[self.water]
        ends = Linear(np.array([[1, 1], [-reach, _UPWARD_REACH * reach]], float), np.zeros(2))
        # An estimate far below 0 is chance, and no proof that there is less water than usual.
        lowest_top = min(reach, _MAX_WATER_PCT) / 2
        held = Clip(np.array([0, lowest_top]), np.full(2, float(_MAX_WATER_PCT)))
        dilutions = followed_by(side_by_side([self.estimate, factor]), ends, held)
        triples = []
        for target, line in enumerate(self.interval_lines):
            margin, slope = margins[target] * (target != self.water), line.per_water_pct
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
    water_pct = labels[:, water]
    signal = _best_ordering(signals[water], water_pct)
    known = np.isfinite(signal.held_out + water_pct)
    if not _correlation(signal.held_out[known], water_pct[known]) >= _MIN_CORRELATION:
        return None
    slope, offset = np.polyfit(water_pct[known], signal.held_out[known], 1)
    program = followed_by(signal.program, weighted_sum([1 / slope], -offset / slope))
    estimate = Signal(signal.method, program, (signal.held_out - offset) / slope)
    sd_pct = max(float(np.std((estimate.held_out - water_pct)[known])), 1e-6)

    water_pct = np.nan_to_num(water_pct)  # a milk whose water the lab did not give is a delivery
    ordinary = is_ordinary(water_pct, None if fat is None else labels[:, fat], groups)
    value_lines, interval_lines = [], []
    for target, own in enumerate(signals):
        if target == water:
            value_line = interval_line = Line(signal, followed_by(program, weighted_sum([0])), 1.0)
        else:
            fitter = LineFitter(labels[:, target], water_pct, estimate, groups)
            interval_line = fitter.best(own, np.where(is_unwatered(water_pct), 1, _MINOR_WEIGHT))
            value_line, _ = fitter.fit(interval_line.signal, np.where(ordinary, 1, _MINOR_WEIGHT))
        value_lines.append(value_line)
        interval_lines.append(interval_line)
    likeliest = _likeliest(program, sd_pct, unwatered)
    return Intake(water, program, likeliest, value_lines, interval_lines, labels)


def _likeliest(estimate: Program, sd_pct: float, unwatered: float) -> Program:
    """Approximate the posterior median: zero while that is likelier, then up to the estimate."""
    odds = unwatered / (1 - unwatered) * _WATERED_UP_TO_PCT / (sd_pct * np.sqrt(2 * np.pi))
    even_sds = np.sqrt(2 * np.log(max(odds, 1)))
    knots = sd_pct * np.array([even_sds, even_sds + 1])
    steps = Linear(np.ones((1, 2)), -knots), Clip(np.zeros(2), np.array([sd_pct, _MAX_WATER_PCT]))
    held = Clip(np.zeros(1), np.array([float(_MAX_WATER_PCT)]))
    return followed_by(estimate, *steps, weighted_sum([even_sds + 1, 1]), held)


def _best_ordering(signals: Sequence[Signal], water_pct: Floats) -> Signal:
    """Compare by rank, or a learner would win just by predicting zero for honest milk."""

    def merit(place: int) -> float:
        known = np.isfinite(signals[place].held_out + water_pct)
        agreement = _rank_agreement(water_pct[known], signals[place].held_out[known])
        return agreement - place * _WORTH_AGREEMENT

    return signals[max(range(len(signals)), key=merit)]


def _rank_agreement(water_pct: Floats, signal: Floats) -> float:
    """Somers' D: of the pairs of unlike dilutions, the share in order less the share out of it."""
    sizes = np.unique(water_pct, return_counts=True)[1]
    untied = 1 - (sizes * (sizes - 1)).sum() / (len(water_pct) * (len(water_pct) - 1))
    return float(np.nan_to_num(kendalltau(water_pct, signal).statistic / np.sqrt(untied or 1)))


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
