"""Whether a model from a file hangs together. Each check raises ValueError if it does not.

numpy stretches a short array and counts a negative index from the end, where a head and exported
code would not, so a program that runs here may still give other numbers there.
"""

import math
from dataclasses import fields
from typing import get_args

import numpy as np

from milkspec_head.sensor.exposure import check_exposure
from milkspec_models.classes.classifier import ClassGrade, Classifier, ClassTarget
from milkspec_models.model import Board, Grade, InputKind, Inputs, Model, Target, stages
from milkspec_models.model.program import Program

MOST_VALUES = 50_000
_INDICES = ("roots", "feature", "right")


def check_model(model: Model | Classifier) -> None:
    _check_inputs(model.inputs)
    widths = list(map(_outputs_of, model.targets))
    _require(len({target.name for target in model.targets}) == len(widths) > 0)
    _require(isinstance(model.simulated, bool) and isinstance(model.training, dict))
    _require(isinstance(model, Classifier) or model.board in get_args(Board))
    _check_program(model.program, sum(widths) + 1)
    examples = model.examples
    _require(examples.dtype.kind == "f" and examples.shape[1:] == (model.program.inputs,))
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


def _outputs_of(target: Target | ClassTarget) -> int:
    _require(isinstance(target.name, str) and isinstance(target.method, str))
    _require(isinstance(target.figures, dict))
    if isinstance(target, Target):
        _require(target.grade in get_args(Grade) and 0 <= target.rmse < math.inf)
        return 3
    _require(target.grade in get_args(ClassGrade) and isinstance(target.classes, list))
    _require(target.classes and all(isinstance(name, str) for name in target.classes))
    return len(target.classes)


def _check_program(program: Program, outputs: int) -> None:
    made = program.inputs
    for step in program.steps:
        _require(step.reads and _are_below(step.reads, made))
        _check_numbers(step.stage)
        _require(_fits(step.stage, len(step.reads)))
        made += step.width
        _require(made <= MOST_VALUES)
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
        raise ValueError("the model does not hang together")
