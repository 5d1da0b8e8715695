"""Checks that a model from a file is consistent. Each check raises ValueError if it is not.

numpy broadcasts a short array and counts a negative index from the end. A head and exported code do
not, so a program that runs here could still give different numbers there.
"""

import json
import math
from dataclasses import fields
from typing import Any, get_args

import numpy as np

from milkspec_head.sensor.exposure import check_exposure
from milkspec_models.model import Board, Grade, InputKind, Inputs, Model, Target, stages
from milkspec_models.model.model import example_places
from milkspec_models.model.program import Program

MAX_VALUES = 50_000
_INDICES = ("roots", "feature", "right")

# The figures that commands and pages read. A tuple is a choice, and `...` lets a key be absent.
_COUNTS = {"samples": int, "groups": int}
_TRAINING = _COUNTS | {"folds": int, "warnings": [str], "notes": [str]}
_TRAINING |= {
    "held_out": (
        ...,
        {"sample_id": [str], "group": [str], "fold": [int], "is_ordinary": (..., [bool])},
    )
}
_AMOUNT_FIGURES = {
    **_COUNTS,
    **dict.fromkeys(("baseline_rmse", "mae", "mape", "r2", "rpd", "bias", "sep"), float),
    "range": [float, float],
    "rmse_interval": [float, float],
    "slope": (None, float),
    "interval_width": float,
    "outliers": [str],
    "unwatered": (
        ...,
        {"samples": int, "grade": str} | dict.fromkeys(("rmse", "bias", "sd"), float),
    ),
    "catches_pct": (..., float),
    "held_out": {
        "reference": [(None, float)],
        "predicted": [(None, float)],
        "low": (..., [(None, float)]),
        "high": (..., [(None, float)]),
    },
}
_WATER_FIGURES = {
    "honest_samples": int,
    "false_alarm_rate": (None, float),
    "detection": [{"from_pct": float, "to_pct": float, "samples": int, "rate": float}],
}
_CLASS_FIGURES = {
    **dict.fromkeys(("accuracy", "macro_f1", "baseline_accuracy", "baseline_macro_f1"), float),
    "accuracy_interval": [float, float],
    "confusion": [[int]],
    "by_class": [
        _COUNTS | {"class": str, "recall": float, "precision": (None, float), "f1": float}
    ],
    "by_group": [{"group": str, "samples": int, "errors": int}],
}


def check_model(model: Model) -> None:
    _check_inputs(model.inputs)
    _check_figures(model)
    widths = [_outputs_of(target, model.is_classifier) for target in model.targets]
    _require(len({target.name for target in model.targets}) == len(widths) > 0)
    _require(isinstance(model.simulated, bool) and model.board in get_args(Board))
    _check_program(model.program, sum(widths) + 1)
    examples = model.examples
    _require(examples.dtype.kind == "f" and examples.shape[1:] == (model.program.inputs,))
    samples = model.training.get("held_out", {}).get("group")
    _require(samples is None or len(example_places(len(samples))) == len(examples))
    with np.errstate(all="ignore"):
        _require(
            np.isfinite(examples).all() and np.isfinite(model.program.run(examples[:1])[0]).all()
        )


def _check_inputs(inputs: Inputs) -> None:
    _require(inputs.kind in get_args(InputKind) and isinstance(inputs.holder, str | None))
    _require(all(map(math.isfinite, inputs.wavelengths_nm)))
    _require(list(inputs.wavelengths_nm) == sorted(set(inputs.wavelengths_nm)))
    _require(all(isinstance(name, str) for name in inputs.features))
    if inputs.exposure is not None:
        check_exposure(inputs.exposure)


def _outputs_of(target: Target, has_classes: bool) -> int:
    _require(isinstance(target.name, str) and isinstance(target.method, str))
    _require(target.grade in get_args(Grade))
    _require(target.grade != ("quantitative" if has_classes else "reliable"))
    if has_classes:
        _require(target.classes and all(isinstance(name, str) for name in target.classes))
    else:
        _require(0 <= float(target.rmse) == target.rmse < math.inf)
    return len(target.classes) or 3


def _check_figures(model: Model) -> None:
    """A model that was not made by `train` may have none."""
    text = [model.training, model.inputs.features, [target.as_json() for target in model.targets]]
    json.dumps(text, allow_nan=False, ensure_ascii=False).encode()
    _require(model.training == {} or _has_shape(model.training, _TRAINING))
    samples = {len(column) for column in model.training.get("held_out", {}).values()}
    for target in model.targets:
        figures = target.figures
        if target.classes:
            _require(_has_shape(figures, _CLASS_FIGURES))
            rows = [figures["by_class"], figures["confusion"], *figures["confusion"]]
            _require({len(row) for row in rows} == {len(target.classes)})
        elif figures != {} or samples:
            _require(_has_shape(figures, _AMOUNT_FIGURES))
            _require("detection" not in figures or _has_shape(figures, _WATER_FIGURES))
            _require(len(samples | set(map(len, figures["held_out"].values()))) == 1)


def _has_shape(value: Any, shape: Any) -> bool:
    match shape:
        case tuple():
            return any(_has_shape(value, choice) for choice in shape)
        case dict():
            parts = ((value.get(key, ...), own) for key, own in shape.items())
            return isinstance(value, dict) and all(_has_shape(*part) for part in parts)
        case [item]:
            return isinstance(value, list) and all(_has_shape(each, item) for each in value)
        case list():
            return _has_shape(value, shape[:1]) and len(value) == len(shape)
    if shape in (int, float):
        return type(value) in (int, shape) and math.isfinite(value)
    return value is shape or type(value) is shape


def _check_program(program: Program, outputs: int) -> None:
    made = program.inputs
    for step in program.steps:
        _require(step.reads and _are_below(step.reads, made))
        _check_numbers(step.stage)
        _require(_fits(step.stage, len(step.reads)))
        made += step.width
        _require(made <= MAX_VALUES)
    _require(len(program.outputs) == outputs and _are_below(program.outputs, made))


def _check_numbers(stage: stages.Stage) -> None:
    for field in fields(stage):
        value = getattr(stage, field.name)
        if isinstance(value, np.ndarray):
            kinds = "iu" if field.name in _INDICES else "iuf"
            _require(value.dtype.kind in kinds and value.dtype != np.float16)
            _require(np.isfinite(value).all())


def _fits(stage: stages.Stage, inputs: int) -> bool:
    """Whether its arrays have the shapes that its inputs and one another call for."""
    match stage:
        case stages.Derived(row):
            return row.shape == (inputs,)
        case stages.Scale(first, second) | stages.Clip(first, second):
            return first.shape == second.shape == (inputs,)
        case stages.Linear(weights, offset):
            return offset.ndim == 1 and weights.shape == (inputs, len(offset))
        case stages.Kernel(_, points, rates, weights):
            stored = (*rates.shape, len(points))
            return points.shape[1:] == (inputs,) and weights.shape[:-1] == stored
        case stages.Neighbours(points, values, count):
            is_count = type(count) is int and 1 <= count <= len(points)
            return (
                is_count and points.shape[1:] == (inputs,) and values.shape[:-1] == (len(points),)
            )
        case stages.Trees():
            return _are_trees(stage, inputs)
    return True


def _are_trees(trees: stages.Trees, inputs: int) -> bool:
    """Each node is reached once, and from an earlier one, so every walk ends."""
    nodes, is_split = len(trees.feature), trees.feature != stages.LEAF
    _require(trees.feature.shape == trees.right.shape == trees.value.shape == (nodes,))
    _require(trees.roots.ndim == 1 and trees.roots[0] == 0 and math.isfinite(trees.offset))
    _require(trees.votes is None or trees.votes.shape == trees.roots.shape)
    _require(trees.feature.min() >= stages.LEAF and trees.feature.max() < inputs)
    splits = np.flatnonzero(is_split)
    reached = np.concatenate([trees.roots, splits + 1, trees.right[splits]])
    return np.array_equal(np.sort(reached), np.arange(nodes)) and bool(
        (trees.right[splits] > splits).all()
    )


def _are_below(numbers: tuple[int, ...], end: int) -> bool:
    return all(type(number) is int and 0 <= number < end for number in numbers)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("the model is inconsistent")
