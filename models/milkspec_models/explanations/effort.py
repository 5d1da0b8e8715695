"""Makes a program cheap to run on the thousands of rows of an explanation, and estimates cost.

The cost is computed from the program and never timed, so an explanation is the same on every run.
"""

from collections.abc import Sequence

import numpy as np

from milkspec_models.model.program import Program
from milkspec_models.model.stages import Kernel, Neighbours, Trees

# The cost for one row, in nanoseconds on a desktop core, roughly.
_PER_VALUE = 12
_PER_KERNEL_POINT = 10
_PER_NEIGHBOUR = 60
_PER_TREE_LEVEL = 35


def narrowed(program: Program, outputs: Sequence[int]) -> Program:
    """A quicker program with only these of the outputs, by position, and the steps they need."""
    wanted = [program.outputs[output] for output in outputs]
    needed, kept, end = set(wanted), [], program.size
    for step in reversed(program.steps):
        made = range(end - step.width, end)
        end = made.start
        if not needed.isdisjoint(made):
            needed.update(step.reads)
            kept.append((step, made))
    smaller = Program(program.inputs)
    numbers = {value: value for value in range(program.inputs)}
    for step, made in reversed(kept):
        renumbered = smaller.add(step.stage, [numbers[value] for value in step.reads])
        numbers.update(zip(made, renumbered, strict=True))
    smaller.outputs = tuple(numbers[value] for value in wanted)
    return smaller


def affordable_rows(program: Program, seconds: float) -> int:
    """About how many rows a narrowed program gets through in that time."""
    cost = float(_PER_VALUE * program.size)
    for step in program.steps:
        match step.stage:
            case Kernel(points=points, rates=rates):
                cost += _PER_KERNEL_POINT * len(points) * len(rates)
            case Neighbours(points=points):
                cost += _PER_NEIGHBOUR * len(points) + 1.5 * points.size
            case Trees(roots=roots, feature=feature):
                cost += _PER_TREE_LEVEL * len(roots) * np.log2(1 + len(feature) / len(roots))
    return int(seconds * 1e9 / cost)


def some_rows(count: int, most: int) -> list[int]:
    """Random row numbers. An even stride could line up with a dilution series."""
    return sorted(np.random.default_rng(0).permutation(count)[:most].tolist())
