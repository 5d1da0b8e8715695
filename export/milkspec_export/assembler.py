"""Turns a program into m2cgen statements that all work on one array of values.

m2cgen's syntax tree has no loops. A stage that would be too long without a loop (stored samples, a
median, a large forest) becomes a call to a helper function in the language's template, with its
numbers in tables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

import numpy as np
from m2cgen import ast
from numpy.typing import ArrayLike, NDArray

from milkspec_export.terms import (
    Name,
    Operand,
    Term,
    TermMaths,
    expression_of,
    if_at_most,
    value_at,
)
from milkspec_head.features import derived
from milkspec_head.formulas import FUNCTIONS, KERNELS, REDUCTIONS, total
from milkspec_models.arrays import Floats
from milkspec_models.model.budget import is_coded
from milkspec_models.model.program import Program, Step
from milkspec_models.model.stages import (
    LEAF,
    Apply,
    Clip,
    Derived,
    Kernel,
    Linear,
    Neighbours,
    Reduce,
    Scale,
    Trees,
)

# Long functions compile very slowly, and mpy-cross refuses them.
_MAX_TERMS_PER_FUNCTION = 250


class Call(ast.NumExpr):  # type: ignore[misc]
    """A call to a helper of the template. The array of values is its first argument."""

    def __init__(self, helper: str, *arguments: str | int) -> None:
        self.helper = helper
        self.arguments = arguments


@dataclass(frozen=True)
class Statement:
    number: int | None  # the value that it sets; None for a helper that sets values by itself
    expression: Any
    terms: int = 1  # roughly how long it is


class Assembly:
    """Everything that a template needs to write a program out."""

    def __init__(self, program: Program) -> None:
        self.functions: list[list[Statement]] = []
        self.tables: dict[str, NDArray[Any]] = {}
        self.kernels: dict[str, Any] = {}  # expressions of `squared`, by function name
        self.helpers: set[str] = set()
        self._spare = program.size  # the leaves that vote are stored after these values
        self.size = program.size
        first = program.inputs
        for step in program.steps:
            self.functions += _in_functions(self._statements(step, first))
            first += step.width

    def _statements(self, step: Step, first: int) -> Iterator[Statement]:
        stage, x = step.stage, [value_at(number) for number in step.reads]
        made: Sequence[Operand]
        terms = 4
        match stage:
            case Trees():
                return self._trees(stage, step.reads, first)
            case Kernel():
                return self._kernel(stage, step.reads, first)
            case Neighbours():
                tables = self._tables(step.reads, stage.points, stage.values)
                call = self._call("neighbours", first, stage.count, *tables)
                return iter([Statement(None, call)])
            case Derived():
                made = [value for _, value in derived(x, stage.wavelengths_nm.tolist(), TermMaths)]
            case Apply():
                made = [FUNCTIONS[stage.function](value, TermMaths) for value in x]
            case Reduce():
                made = [REDUCTIONS[stage.function](x, TermMaths)]
            case Scale():
                made = [(v - c) * f for v, c, f in zip(x, stage.centre, stage.factor, strict=True)]
            case Clip():
                made = [
                    TermMaths.minimum(TermMaths.maximum(value, low), high)
                    for value, low, high in zip(x, stage.low, stage.high, strict=True)
                ]
            case Linear():
                terms = len(x)
                made = [
                    total([v * w for v, w in zip(x, weights, strict=True) if w] + [offset])
                    for weights, offset in zip(
                        stage.weights.T.tolist(), stage.offset.tolist(), strict=True
                    )
                ]
            case _:
                assert_never(stage)
        return (Statement(first + i, expression_of(value), terms) for i, value in enumerate(made))

    def _kernel(self, stage: Kernel, reads: Sequence[int], first: int) -> Iterator[Statement]:
        shape = f"{stage.shape}_kernel"
        self.kernels[shape] = expression_of(KERNELS[stage.shape](Term(Name("squared")), TermMaths))
        by_point = stage.weights.transpose(1, 0, 2)
        tables = self._tables(reads, stage.points, stage.rates, by_point)
        yield Statement(None, self._call("kernel", first, stage.weights.shape[2], shape, *tables))

    def _trees(self, stage: Trees, reads: Sequence[int], first: int) -> Iterator[Statement]:
        is_leaf = stage.feature == LEAF
        tested = np.where(is_leaf, LEAF, np.take(reads, stage.feature))
        value = np.where(is_leaf, stage.value, _widened(stage.value))
        count = len(stage.roots)
        if is_coded(stage):
            sizes = np.diff(stage.roots, append=len(value)).tolist()
            nodes = tested.tolist(), stage.right.tolist(), value.tolist()
            trees = [_tree(root, *nodes) for root in stage.roots.tolist()]
        else:
            tables = self._tables(stage.roots, tested, stage.right, value)
            spans = [(0, count)] if stage.votes is None else [(i, i + 1) for i in range(count)]
            sizes = [1] * len(spans)
            trees = [Term(self._call("forest", *span, *tables)) for span in spans]

        if stage.votes is not None:
            self.size = max(self.size, self._spare + count)
            for i, (tree, size) in enumerate(zip(trees, sizes, strict=True)):
                yield Statement(self._spare + i, expression_of(tree), size)
            median = Term(self._call("median", self._spare, self._table(stage.votes)))
            yield Statement(first, expression_of(median + stage.offset))
            return
        for tree, size in zip(trees, sizes, strict=True):
            yield Statement(first, expression_of(value_at(first) + tree), size)
        yield Statement(first, expression_of(value_at(first) + stage.offset))

    def _call(self, helper: str, *arguments: str | int) -> Call:
        self.helpers.add(helper)
        return Call(helper, *arguments)

    def _tables(self, *parts: ArrayLike) -> list[str]:
        return [self._table(numbers) for numbers in parts]

    def _table(self, numbers: ArrayLike) -> str:
        """The name of a flat table of these numbers. Targets often share their stored samples."""
        table = np.ravel(numbers)
        table = table.astype("<f8" if table.dtype.kind == "f" else "<i4")
        for name, known in self.tables.items():
            if known.dtype == table.dtype and np.array_equal(known, table):
                return name
        name = f"TABLE_{len(self.tables)}"
        self.tables[name] = table
        return name


def _tree(node: int, tested: list[int], right: list[int], value: list[float]) -> Operand:
    if tested[node] == LEAF:
        return value[node]
    branches = (_tree(child, tested, right, value) for child in (node + 1, right[node]))
    return if_at_most(value_at(tested[node]), value[node], *branches)


def _widened(thresholds: Floats) -> Floats:
    """The largest doubles that round to these float32 values, so exports need no float32."""
    with np.errstate(over="ignore"):
        singles = thresholds.astype(np.float32)
        halfway = (thresholds + np.nextafter(singles, np.float32(np.inf))) / 2
        rounds_down = halfway.astype(np.float32) == singles
    return np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))


def _in_functions(statements: Iterator[Statement]) -> list[list[Statement]]:
    functions: list[list[Statement]] = []
    room = 0
    for statement in statements:
        if statement.terms > room:
            functions.append([])
            room = _MAX_TERMS_PER_FUNCTION
        functions[-1].append(statement)
        room -= statement.terms
    return functions
