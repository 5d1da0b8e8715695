"""Programs as parts of larger programs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from milkspec_models.model.program import Program
from milkspec_models.model.stages import Clip, Linear, Stage


def splice(program: Program, part: Program, inputs: Sequence[int]) -> tuple[int, ...]:
    """Append a part that reads these values, and return the numbers of its outputs.

    A step that the program already has is not repeated, so learners share their features.
    """
    made, first = {}, program.inputs
    for step in program.steps:
        made[id(step.stage), step.reads] = range(first, first + step.width)
        first += step.width
    numbers = list(inputs)
    for step in part.steps:
        reads = tuple(numbers[value] for value in step.reads)
        numbers += made.get((id(step.stage), reads)) or program.add(step.stage, reads)
    return tuple(numbers[value] for value in part.outputs)


def followed_by(part: Program, *stages: Stage) -> Program:
    """A new program in which each stage reads all the outputs of the one before."""
    program = Program(part.inputs, list(part.steps), part.outputs)
    for stage in stages:
        program.outputs = program.add(stage, program.outputs)
    return program


def chained(first: Program, second: Program) -> Program:
    """A new program in which the second reads the outputs of the first."""
    program = followed_by(first)
    program.outputs = splice(program, second, first.outputs)
    return program


def unchanged(width: int) -> Program:
    """The program whose outputs are its inputs."""
    return Program(width, outputs=tuple(range(width)))


def weighted_sum(weights: ArrayLike, offset: float = 0.0) -> Linear:
    return Linear(np.asarray(weights, dtype=float).reshape(-1, 1), np.array([offset]))


def rectifier(width: int) -> Clip:
    """A network's ReLU."""
    return Clip(np.zeros(width), np.full(width, float(np.finfo(np.float32).max)))


def side_by_side(parts: Sequence[Program]) -> Program:
    """One program with the outputs of all the parts."""
    program = Program(parts[0].inputs)
    inputs = range(program.inputs)
    program.outputs = tuple(value for part in parts for value in splice(program, part, inputs))
    return program
