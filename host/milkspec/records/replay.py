"""Recomputes results from their raw counts, with the same steps as a head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from milkspec.fleet.deployment import head_targets
from milkspec.fleet.results import Result
from milkspec_head import assessment
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.model import Model

_MARGIN_SEP = 0.1  # what a push allows a board's coarser arithmetic
_UNWORKABLE = "The raw counts of that result are damaged, so its values cannot be computed."


@dataclass(frozen=True)
class Replay:
    bands: Floats
    readings: "assessment.Readings"
    differences: list[str]
    """A sentence for each target that the head gave other values for."""


def replay(model: Model, result: Result, adjustment: dict[str, Any]) -> Replay:
    """`model` and `adjustment` are those that the result names."""
    bands, targets = bands_of(model, [result], adjustment), head_targets(model)
    [readings] = _readings(model, targets, bands, adjustment)
    differences = []
    for target in targets if "milk_not_learnt" not in result["flags"] else ():
        name = target["name"]
        ours, theirs = readings[name], reading_in(result, name)
        margin = 1.001 * 10 ** -target["decimals"] + _MARGIN_SEP * target["sep"]
        if ours is None or theirs is None:
            agree = ours is theirs
        else:
            agree = all(abs(a - b) <= margin for a, b in zip(ours, theirs, strict=False))
        if not agree:
            differences.append(f"{name} works out as {_words(ours)}, not {_words(theirs)}.")
    return Replay(bands[0], readings, differences)


def bands_of(model: Model, results: Sequence[Result], adjustment: dict[str, Any]) -> Floats:
    """Rows × bands that a head with this model and adjustment would feed it."""
    inputs = vars(model.inputs)
    if inputs["kind"] == "calibrated" and not all(result["factors"] for result in results):
        raise MilkspecError(
            "The model reads calibrated values, which these records lack: train it on reflectance."
        )
    try:
        rows = [assessment.model_bands(inputs, result, adjustment) for result in results]
    except (ArithmeticError, TypeError, ValueError):
        raise MilkspecError(_UNWORKABLE) from None
    return np.reshape(rows, (len(rows), len(model.inputs.wavelengths_nm)))


def values_of(model: Model, bands: Floats, adjustment: dict[str, Any]) -> Floats:
    """Rows × targets as a head would report them, with NaN for what it would withhold."""
    rows = _readings(model, head_targets(model), bands, adjustment)
    values = [[reading[0] if reading else np.nan for reading in row.values()] for row in rows]
    return np.reshape(values, (len(values), len(model.targets)))


def reading_in(result: Result, name: str) -> list[float] | None:
    """A target's value, low and high, as the head gave them."""
    value = result["values"].get(name)
    return None if value is None else [value, *(result["intervals"].get(name) or ())]


def _readings(
    model: Model, targets: list[dict[str, Any]], bands: Floats, adjustment: dict[str, Any]
) -> "list[assessment.Readings]":
    with np.errstate(all="ignore"):
        outputs = model.program.run(bands).tolist() if len(bands) else []
    return [assessment.readings_of(row, targets, adjustment)[0] for row in outputs]


def _words(reading: list[float] | None) -> str:
    if reading is None:
        return "no value"
    ends = " to ".join(f"{end:g}" for end in reading[1:])
    return f"{reading[0]:g} ({ends or 'no interval'})"
