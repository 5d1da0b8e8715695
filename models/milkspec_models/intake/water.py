"""Added water from one tube: an unbiased estimate, its interval, and the value to report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dilution import percent_of, richness, thinning
from milkspec_models.intake.signals import LINEAR, Signal
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Clip, Linear, Scale

_WATERED_UP_TO_PCT = 50  # watered milk is taken to be anywhere up to this
_MIN_CORRELATION = 0.25  # of a signal with water; below it, there is nothing to calibrate
_WORTH_STANDARD_ERRORS = 1.4  # for a learner to replace the linear signal
# Watered milk is read less exactly than the rest, and only an interval's top has to reach it.
_UPWARD_REACH = 1.25


@dataclass(frozen=True)
class WaterScale:
    """That on which a signal is straight: thinning if it is linear, percent for a learner's."""

    is_thinning: bool

    @property
    def top(self) -> float:
        return 700.0 if self.is_thinning else 100.0

    def of(self, water_pct: Floats) -> Floats:
        return thinning(water_pct) if self.is_thinning else water_pct

    def percent(self, amount: float) -> float:
        return percent_of(amount) if self.is_thinning else amount

    def in_percent(self, amounts: Program, lowest: Sequence[float]) -> Program:
        ones = np.ones(len(lowest))
        held = followed_by(amounts, Clip(np.minimum(lowest, self.top * ones), self.top * ones))
        milk_share = Scale(0 * ones, -0.01 * ones), Apply("exp")
        return (
            followed_by(held, *milk_share, Scale(ones, -100 * ones)) if self.is_thinning else held
        )


@dataclass(frozen=True, eq=False)
class Water:
    scale: WaterScale
    estimate: Signal  # on that scale: right on average at every dilution, and so often below 0
    likeliest_pct: Program  # the added water to report

    def errors(self, rows: Floats, water_pct: Floats) -> Floats:
        return self.estimate.program.run(rows) - self.scale.of(water_pct)

    def interval_pct(self, factor: Program, margin: float) -> Program:
        """Its low and high ends. `factor` widens the margin."""
        ends = Linear(np.array([[1, 1], [-margin, _UPWARD_REACH * margin]], float), np.zeros(2))
        around = followed_by(side_by_side([self.estimate.program, factor]), ends)
        # An estimate far below 0 is chance, and no proof that there is less water than usual.
        return self.scale.in_percent(around, [0, margin / 2])


def fit_water(
    signals: Sequence[Signal], water_pct: Floats, fat_pct: Floats, groups: Indices, unwatered: float
) -> Water | None:
    """`signals` come simplest first. None if none can see water. `unwatered` is a share."""
    rich = richness(fat_pct, water_pct)
    signal = _sharpest(signals, water_pct, rich, groups)
    scale = WaterScale(signal.method == LINEAR)
    true, known = scale.of(water_pct), np.isfinite(signal.held_out + water_pct)
    if not _correlation(signal.held_out[known], true[known]) >= _MIN_CORRELATION:
        return None
    slope, offset, _ = _regress(signal.held_out[known], true[known], rich[known])
    if slope <= 0:
        return None
    estimate = signal.followed_by(weighted_sum([1 / slope], -offset / slope))
    sd = max(float(np.std((estimate.held_out - true)[known])), 1e-6)

    # The posterior median, roughly: zero while that is likelier, then up to the estimate.
    even_sds = _even_odds_sds(sd, scale, unwatered, milks=len(np.unique(groups[known])))
    knots = Linear(np.ones((1, 2)), -sd * np.array([even_sds, even_sds + 1]))
    ramps = Clip(np.zeros(2), np.array([sd, scale.top])), weighted_sum([even_sds + 1, 1])
    likeliest = followed_by(estimate.program, knots, *ramps)
    return Water(scale, estimate, scale.in_percent(likeliest, [0]))


def _even_odds_sds(sd: float, scale: WaterScale, unwatered: float, milks: int) -> float:
    """How far above 0 an estimate is when watering is as likely as not."""
    spread = float(scale.of(np.array(_WATERED_UP_TO_PCT)))
    odds = unwatered / (1 - unwatered) * spread / (sd * np.sqrt(2 * np.pi))
    # Few milks show the error only roughly, so it takes more: Student's t in the normal's place.
    return float(-stdtrit(max(milks - 1, 2), ndtr(-np.sqrt(2 * np.log(max(odds, 1))))))


def _sharpest(
    signals: Sequence[Signal], water_pct: Floats, rich: Floats, groups: Indices
) -> Signal:
    """On the diluted milks only, or a learner would win by predicting zero for ordinary cans."""
    diluted = np.unique(groups[water_pct > 0])
    rows = np.isin(groups, diluted) & np.isfinite(water_pct + sum(s.held_out for s in signals))
    if not rows.any():
        return signals[0]
    # The logarithm of a ratio of errors has a standard error of about 1 / √milks.
    handicap = np.exp(_WORTH_STANDARD_ERRORS / np.sqrt(len(diluted)))

    def sharpness(signal: Signal) -> float:
        slope, _, sd = _regress(signal.held_out[rows], thinning(water_pct[rows]), rich[rows])
        return slope / max(sd, 1e-12) / (1 if signal.method == LINEAR else handicap)

    return max(signals, key=sharpness)


def _regress(signal: Floats, water: Floats, rich: Floats) -> tuple[float, float, float]:
    """The slope, offset and scatter at the usual fat: a table's mixes may be far from that."""
    causes = np.column_stack([water, np.ones(len(water)), rich])
    line = np.linalg.lstsq(causes, signal)[0]
    return float(line[0]), float(line[1]), float(np.std(signal - causes @ line))


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
