"""The neutral form of a model: stages that read and extend one list of numbered values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.model.stages import (
    Apply,
    Clip,
    Derived,
    Kernel,
    Linear,
    Neighbours,
    Scale,
    Stage,
)

# Bounds the memory of the stages that compare every row with every tree or stored point.
_BATCH_ROWS = 512


@dataclass(frozen=True)
class Step:
    stage: Stage
    reads: tuple[int, ...]

    @cached_property
    def width(self) -> int:
        """How many values it makes."""
        match self.stage:
            case Apply() | Scale() | Clip():
                return len(self.reads)
            case Derived(names=names):
                return len(names)
            case Linear(weights=last) | Kernel(weights=last) | Neighbours(values=last):
                return int(last.shape[-1])
        return 1


@dataclass
class Program:
    """Values 0 to `inputs - 1` are the inputs, and each step appends its own."""

    inputs: int
    steps: list[Step] = field(default_factory=list)
    outputs: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many values there are once every step has run."""
        return self.inputs + sum(step.width for step in self.steps)

    def add(self, stage: Stage, reads: Sequence[int]) -> tuple[int, ...]:
        """Append a step and return the numbers of the values it makes."""
        first = self.size
        step = Step(stage, tuple(reads))
        self.steps.append(step)
        return tuple(range(first, first + step.width))

    def run(self, rows: Floats) -> Floats:
        """The outputs for each row of inputs."""
        outputs = np.empty((len(rows), len(self.outputs)))
        for start in range(0, len(rows), _BATCH_ROWS):
            batch = slice(start, start + _BATCH_ROWS)
            outputs[batch] = self.trace(rows[batch])[:, self.outputs]
        return outputs

    def trace(self, rows: Floats) -> Floats:
        """Every value, not only the outputs."""
        values = np.empty((len(rows), self.size), order="F")
        values[:, : self.inputs] = rows
        end = self.inputs
        for step in self.steps:
            made = step.stage.run(values[:, step.reads])
            values[:, end : end + made.shape[1]] = made
            end += made.shape[1]
        return values
