"""Compares a candidate with a head's live model, on milk that neither was trained on."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from milkspec.calibration.readings import (
    LabelledReading,
    bands_of,
    known_readings,
    live_model,
    was_trained_on,
)
from milkspec.fleet.home import Home
from milkspec.fleet.results import Status
from milkspec.records.replay import values_of
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import UNUSABLE
from milkspec_models.arrays import Floats
from milkspec_models.model import Model

Outcome = Literal["better", "worse", "no clear difference", "too few", "gained", "lost"]

MIN_SAMPLES = 10
_MIN_GROUPS = 3
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class TargetComparison:
    target: str
    samples: int
    live_rmse: float | None
    candidate_rmse: float | None
    outcome: Outcome
    """Of the candidate. `gained` and `lost` are for a target that only one model reports."""


@dataclass(frozen=True)
class ModelComparison:
    samples: int
    is_new_to_live: bool
    """False if too few samples are new to it. Both models then use their held-out values."""
    live_unknown: int
    candidate_unknown: int
    """How many samples it gives no values for. Errors cover only samples that both answer."""
    targets: list[TargetComparison]


def compare_with_live(
    home: Home, store: Store, status: Status, adjustment: dict[str, Any], candidate: Model
) -> ModelComparison:
    """On the readings of the head whose `status` this is."""
    readings = known_readings(store, status["head"])
    own = [reading for reading in readings if reading.simulated == status["simulated"]]
    return compare_models(live_model(home, status), adjustment, candidate, own)


def compare_models(
    live: Model, adjustment: dict[str, Any], candidate: Model, readings: list[LabelledReading]
) -> ModelComparison:
    """`readings` are of the head that runs `live` with `adjustment`."""
    ours, is_fair_to_live = _unseen_values(live, readings, adjustment)
    theirs, is_fair_to_candidate = _unseen_values(candidate, readings, {})
    usable = is_fair_to_live & is_fair_to_candidate
    recent = usable & ~np.array(was_trained_on(live, readings), dtype=bool)
    is_new = bool(recent.sum() >= MIN_SAMPLES)
    chosen = np.flatnonzero(recent if is_new else usable)
    if len(chosen) < MIN_SAMPLES:
        raise MilkspecError(
            f"A comparison needs {MIN_SAMPLES} samples with lab values that can test both models, "
            f"and this head has read {len(chosen)}: send more milks to the lab."
        )
    readings = [readings[row] for row in chosen]
    groups = np.array([reading.group for reading in readings])
    errors = [_errors(live, ours[chosen], readings), _errors(candidate, theirs[chosen], readings)]
    targets = [
        _compare(name, errors[0].get(name), errors[1].get(name), groups)
        for name in errors[0] | errors[1]
    ]
    unknown = (int(np.isnan(values[chosen]).all(axis=1).sum()) for values in (ours, theirs))
    return ModelComparison(len(chosen), is_new, next(unknown), next(unknown), targets)


def _unseen_values(
    model: Model, readings: list[LabelledReading], adjustment: dict[str, Any]
) -> tuple[Floats, Any]:
    """The model's values, and which of them are a fair test of it.

    For a reading that it was trained on, this is the held-out value from cross-validation. For any
    other reading of a milk that it was trained on, there is no fair value.
    """
    values = values_of(model, bands_of(model, readings, adjustment), adjustment)
    is_fair = ~np.array(was_trained_on(model, readings), dtype=bool)
    held_out = model.training.get("held_out", {})
    places = {name.removeprefix("'"): i for i, name in enumerate(held_out.get("sample_id", ()))}
    for row, reading in enumerate(readings):
        # The held-out values were made without the transfer's band weights.
        if (place := places.get(reading.name)) is None or adjustment.get("bands"):
            continue
        is_fair[row] = True
        for column, target in enumerate(model.targets):
            slope, bias = adjustment.get("targets", {}).get(target.name, (1, 0))
            value = target.figures["held_out"]["predicted"][place]
            is_withheld = target.grade == UNUSABLE or held_out["novelty"][place] > 1
            values[row, column] = np.nan if is_withheld else slope * value + bias
    return values, is_fair


def _errors(model: Model, values: Floats, readings: list[LabelledReading]) -> dict[str, Floats]:
    return {
        target.name: column - [reading.labels.get(target.name, np.nan) for reading in readings]
        for target, column in zip(model.targets, values.T, strict=True)
        if target.grade != UNUSABLE
    }


def _compare(
    name: str, live: Floats | None, candidate: Floats | None, groups: Any
) -> TargetComparison:
    both = np.isfinite([errors for errors in (live, candidate) if errors is not None]).all(axis=0)
    rmses = [
        float(np.sqrt(np.mean(errors[both] ** 2))) if errors is not None and both.any() else None
        for errors in (live, candidate)
    ]
    outcome: Outcome
    if live is None or candidate is None:
        outcome = "gained" if live is None else "lost"
    else:
        outcome = _test((live**2 - candidate**2)[both], groups[both])
    return TargetComparison(name, int(both.sum()), rmses[0], rmses[1], outcome)


def _test(gains: Floats, groups: Any) -> Outcome:
    """A paired t-test of squared errors, by group, as one milk's mixes have similar errors."""
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], gains)
    if len(gains) < MIN_SAMPLES or len(totals) < _MIN_GROUPS:
        return "too few"
    score = critical_t(len(totals) - 1)
    if abs(totals.mean()) <= score * totals.std(ddof=1) / len(totals) ** 0.5:
        return "no clear difference"
    return "better" if totals.mean() > 0 else "worse"


def critical_t(freedom: int) -> float:
    """Student's t beyond which a difference counts as real, on either side."""
    return float(stdtrit(freedom, 1 - _SIGNIFICANCE / 2))  # scipy.stats takes a second to import
