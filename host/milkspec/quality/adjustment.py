"""Tests a head's bias and slope as in ISO 12099, and corrects them only if significant."""

import hashlib
import json
import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np

from milkspec.calibration.comparison import critical_t
from milkspec.calibration.readings import (
    bands_of,
    known_readings,
    live_model,
    was_trained_on,
)
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead
from milkspec.fleet.results import Status
from milkspec.quality.charts import is_watered
from milkspec.quality.holds import read_status
from milkspec.records.accountability import checked_who_and_why
from milkspec.records.adjustments import (
    LoggedAdjustment,
    UnknownAdjustmentError,
    find_adjustment,
    log_adjustment,
)
from milkspec.records.replay import values_of
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import UNUSABLE
from milkspec_models.arrays import Floats
from milkspec_models.options import with_terminal_hint

Adjustment = dict[str, Any]

MIN_FOR_BIAS = 10
MIN_FOR_SLOPE = 20
_SLOPE_RANGE = (2 / 3, 1.5)  # beyond it, the model or the head is at fault
_RANGE_FOR_SLOPE = 2  # the lab values' spread, in SEP
_SD_PER_MAD = 1.4826  # for normal errors
_STRAY_SEP = 4


@dataclass(frozen=True)
class BiasTest:
    """Of the head as it is adjusted now. A figure is None if there are too few samples for it."""

    target: str
    samples: int
    bias: float | None = None
    """The head's value minus the lab's."""
    bias_limit: float | None = None
    slope: float | None = None
    line: tuple[float, float] | None = None
    """The slope and bias that would correct the head, where the error is significant."""
    strays: tuple[str, ...] = ()
    """Samples that were left out as outliers."""

    @property
    def correction_in_words(self) -> str:
        if self.line is None:
            return "too few" if self.bias is None else "none"
        slope, bias = self.line
        return f"{bias:+.3g}" if slope == 1 else f"× {slope:.3f}, {bias:+.3g}"


@dataclass(frozen=True)
class Change:
    """A new adjustment for one head, with the model and adjustment that it was computed for."""

    model: str | None
    replaces: str | None
    lines: Adjustment
    """Empty to remove the head's adjustment."""

    @property
    def digest(self) -> str:
        """Lets a form confirm exactly the change that its page showed."""
        return hashlib.sha256(json.dumps(vars(self), sort_keys=True).encode()).hexdigest()[:16]


def examine(home: Home, store: Store, status: Status, last: int = 30) -> list[BiasTest]:
    """Test the head on its `last` samples that have lab values and were not used in training."""
    if last < MIN_FOR_BIAS:
        raise MilkspecError(f"A bias test needs the last {MIN_FOR_BIAS} samples or more.")
    model, present = live_model(home, status), adjustment_of(store, status)
    readings = known_readings(store, status["head"])
    # One reading for each milk, since its mixes have similar errors.
    milks = {
        reading.milk: reading
        for reading, learnt in zip(readings, was_trained_on(model, readings), strict=True)
        if reading.analysed and not learnt and not is_watered(reading.labels)
        if reading.simulated == status["simulated"]
    }
    readings = list(milks.values())[-last:]
    values = values_of(model, bands_of(model, readings, present), present)
    tests = []
    for target, column in zip(head_targets(model), values.T, strict=True):
        if target["grade"] != UNUSABLE:
            known = np.array([reading.labels.get(target["name"], np.nan) for reading in readings])
            bottles = [reading.bottle for reading in readings]
            test = assess_bias(target["name"], target["sep"], column, known, bottles)
            # A range-only value is near the average milk's, so a small bias is the milks' own.
            if not target.get("range_only") or (test.line and abs(test.bias or 0) > target["sep"]):
                tests.append(test)
    return tests


def assess_bias(
    target: str, sep: float, values: Floats, known: Floats, bottles: list[str]
) -> BiasTest:
    """Student's t-tests of the slope against 1 and of the bias against 0. The slope wins."""
    errors = values - known
    used = np.isfinite(errors)
    if used.sum() < MIN_FOR_BIAS:
        return BiasTest(target, int(used.sum()))
    # One swapped bottle must not move every supplier's result.
    distances = np.abs(errors - np.median(errors[used]))
    spread = max(sep, _SD_PER_MAD * float(np.median(distances[used])))
    is_stray = distances > _STRAY_SEP * spread
    strays = tuple(bottles[row] for row in np.flatnonzero(is_stray))
    values, known, errors = (column[used & ~is_stray] for column in (values, known, errors))
    count = len(errors)
    if count < MIN_FOR_BIAS:
        return BiasTest(target, count, strays=strays)

    bias, limit = (
        float(errors.mean()),
        critical_t(count - 1) * float(errors.std(ddof=1) / count**0.5),
    )
    line = (1.0, -bias) if abs(bias) > limit else None
    slope = None
    if count >= MIN_FOR_SLOPE and known.std() >= _RANGE_FOR_SLOPE * sep and np.ptp(values):
        fit, covariance = np.polyfit(values, known, 1, cov=True)
        slope, intercept = fit.tolist()
        is_real = abs(slope - 1) > critical_t(count - 2) * covariance[0, 0] ** 0.5
        if is_real and _SLOPE_RANGE[0] <= slope <= _SLOPE_RANGE[1]:
            line = slope, intercept
    return BiasTest(target, count, bias, limit, slope, line, strays)


def correction(store: Store, status: Status, tests: list[BiasTest]) -> Change | None:
    """The head's adjustment with each test's line applied after it; None if no test has one."""
    if not any(test.line for test in tests):
        return None
    present = adjustment_of(store, status)
    lines = dict(present.get("targets", {}))
    for test in tests:
        if test.line:
            (slope, bias), (by, then) = lines.get(test.target, (1, 0)), test.line
            lines[test.target] = rounded(by * slope, by * bias + then)
    return Change(
        status["model"], status["adjustment"], {"targets": lines, "bands": present.get("bands")}
    )


def removal(status: Status) -> Change:
    if status["adjustment"] is None:
        raise MilkspecError(f"{status['head']} has no adjustment.")
    return Change(status["model"], status["adjustment"], {})


def adjustment_of(store: Store, status: Status) -> Adjustment:
    """What the head applies now; empty if nothing."""
    try:
        return find_adjustment(store, status["adjustment"])
    except UnknownAdjustmentError as error:
        raise with_terminal_hint(
            MilkspecError(f"{error} Remove it from {status['head']}."),
            "Use `milkspec adjust --remove`, or give the --home that made it.",
        ) from None


def send_adjustment(store: Store, head: RemoteHead, change: Change, who: str, why: str) -> str:
    """Return its ID. The head refuses it if its model or adjustment has changed meanwhile."""
    adjustment: Adjustment = {
        "id": secrets.token_hex(4),
        "model": change.model,
        "targets": {},
        "bands": None,
        **change.lines,
    }
    entry = LoggedAdjustment(head.name, adjustment, *checked_who_and_why(who, why))
    read_status(store, head)  # in case the answer to an earlier one was lost
    log_adjustment(store, entry, confirmed=False)
    expect = {"model": change.model, "adjustment": change.replaces}
    head.configure(adjustment=adjustment if change.lines else None, expect=expect)
    read_status(store, head)
    return str(adjustment["id"])


def rounded(*numbers: float) -> list[float]:
    """As many digits as a board's floats hold."""
    return [float(f"{number:.7g}") for number in numbers]
