"""How large and how slow a program is on each board, and whether it fits.

A Pi runs generated Python, and the others stream packed tables. Sizes err a little on the large
side; the export tests hold them against the real files and a real heap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_head.fixed_point import COEFFICIENTS, OCTAVES
from milkspec_models.arrays import Indices
from milkspec_models.model import Board
from milkspec_models.model.kernel_groups import KernelGroup, group_kernels
from milkspec_models.model.program import Program, Step
from milkspec_models.model.stages import (
    LEAF,
    Clip,
    Derived,
    Kernel,
    Linear,
    Neighbours,
    Scale,
    Trees,
)
from milkspec_models.options import option, with_terminal_hint

Comparisons: TypeAlias = NDArray[np.complex128]


@dataclass(frozen=True)
class Size:
    flash_bytes: int  # the file that is pushed
    heap_bytes: int  # to load and run it, beyond the firmware's own code


@dataclass(frozen=True)
class PredictionTime:
    stored_s: float  # on trees and stored samples
    fixed_s: float  # on all the other stages

    @property
    def total_s(self) -> float:
        return self.stored_s + self.fixed_s


LIMITS: dict[Board, Size] = {
    # A Pi Zero 2 W has 512 MB, and CPython needs far more to compile code than to run it.
    "pi": Size(40_000_000, 300_000_000),
    # A Pico W's 848 KB of files are the firmware, a journal of 480 KB and two models.
    "pico": Size(130_000, 20_000),
    # Within these, every count in the packed format fits its 16 bits.
    "esp32": Size(500_000, 20_000),
}

# As time on a Pico W, which then goes from button to verdict in 2.5 s. An ESP32 has not been timed,
# and gets more time in proportion to its flash.
MAX_PREDICTION_S: dict[Board, float] = {"pico": 0.5, "esp32": 2.0}

BLOCK_WORDS = 512  # packed trees are read in blocks of this many 16-bit words
MAX_THRESHOLDS_PER_RECORD = 256
_CODED_NODES = 60_000
_CODED_DEPTH = 24
_LISTED_FLOAT_BYTES = 40  # on the 64-bit Unix port; half of that on a board


def size_on(program: Program, board: Board) -> Size:
    return _source_size(program) if board == "pi" else _packed_size(program)


def share_used(program: Program, board: Board) -> float:
    """The largest of its shares of flash, heap and time, which training keeps within 1."""
    if board not in MAX_PREDICTION_S:
        return _share_of_room(program, board)
    # Trimming cannot speed up the features, so slow ones must leave the learners some time.
    limit_s, time = MAX_PREDICTION_S[board], prediction_time(program)
    left_s = max(limit_s - time.fixed_s, limit_s / 5)
    return max(_share_of_room(program, board), time.stored_s / left_s)


def fits(program: Program, board: Board) -> bool:
    """Whether the board can run it at all, however slowly."""
    return _share_of_room(program, board) <= 1


def _share_of_room(program: Program, board: Board) -> float:
    size, limit = size_on(program, board), LIMITS[board]
    return max(size.flash_bytes / limit.flash_bytes, size.heap_bytes / limit.heap_bytes)


def require_fit(program: Program, board: Board) -> None:
    """Refuse a program that is too large for the board, and say what would fit."""
    size, limit = size_on(program, board), LIMITS[board]
    if size.flash_bytes > limit.flash_bytes:
        what, needed, allowed = "storage", size.flash_bytes, limit.flash_bytes
    elif size.heap_bytes > limit.heap_bytes:
        what, needed, allowed = "memory", size.heap_bytes, limit.heap_bytes
    else:
        return
    others = " or ".join(other for other in LIMITS if fits(program, other))
    raise with_terminal_hint(
        MilkspecError(
            f"This model needs {-(-needed // 1000):,} KB of {what} and the limit on {board} is "
            f"{allowed // 1000:,} KB, so about {allowed / needed:.0%} of its trees or stored "
            f"samples would fit: train it again for {board}"
            + (f", or run it as it is on {others}." if others else ".")
        ),
        f"Train it with {option('board', board)}.",
    )


def prediction_time(program: Program) -> PredictionTime:
    """On a Pico W. The microseconds are fitted to MicroPython 1.28 in an emulated RP2040."""
    stored_us, fixed_us = 20.0 * len(comparisons(program)), 0.0
    for step in group_kernels(program).values():
        inputs = len(step.reads)
        if isinstance(step, KernelGroup):
            stored_us += len(step.points) * 4 * (inputs + len(step.terms))
            stored_us += sum(len(term.points) for term in step.terms) * (15 + 1.25 * inputs)
            fixed_us += 3_000 + 250 * (inputs + len(step.terms))
            continue
        fixed_us += 400
        match step.stage:
            case Trees(votes=votes) as trees:
                words = np.minimum(*tree_words(trees)).sum()
                stored_us += 22 * tree_depths(trees).sum() + 2 * words
                stored_us += len(trees.roots) * (10 if votes is None else 260)
            case Neighbours(points=points):
                stored_us += len(points) * (300 + 75 * inputs)
            case Linear():
                fixed_us += step.width * (200 + 60 * inputs)
            case Derived():
                fixed_us += 7_400 * inputs
            case _:
                fixed_us += 150 * inputs
    return PredictionTime(float(stored_us) / 1e6, fixed_us / 1e6)


def tree_depths(trees: Trees) -> Indices:
    """The number of splits on each tree's longest path."""
    depths = np.zeros(len(trees.roots), dtype=int)
    nodes, owners, depth = trees.roots, np.arange(len(trees.roots)), 0
    while len(nodes):
        depths[owners] = depth
        is_split = trees.feature[nodes] != LEAF
        splits = nodes[is_split]
        nodes = np.concatenate([splits + 1, trees.right[splits]])
        owners, depth = np.tile(owners[is_split], 2), depth + 1
    return depths


def tree_words(trees: Trees) -> tuple[Indices, Indices]:
    """Each tree's packed length in both layouts: filled out to its depth, and linked."""
    splits = np.diff(trees.roots, append=len(trees.feature)) // 2
    return 2 ** (np.minimum(tree_depths(trees), 20) + 1) - 1, 3 * splits + 2


def comparisons_at(trees: Trees, reads: Sequence[int]) -> Comparisons:
    """What each split asks: the value's number as the real part, the threshold as the other."""
    splits = trees.feature != LEAF
    return np.asarray(np.take(reads, trees.feature[splits]) + 1j * trees.value[splits])


def comparisons(program: Program) -> Comparisons:
    """The distinct ones in the whole program, by value and then by threshold."""
    asked = [
        comparisons_at(step.stage, step.reads)
        for step in program.steps
        if isinstance(step.stage, Trees)
    ]
    return np.unique(np.concatenate([np.empty(0, complex), *asked]))


def is_coded(trees: Trees) -> bool:
    """Whether the trees are exported as code. Larger ones are arrays, as compilers fail on them."""
    return len(trees.feature) <= _CODED_NODES and bool(tree_depths(trees).max() <= _CODED_DEPTH)


def _stored_numbers(step: Step) -> tuple[int, int]:
    """The numbers that a stage other than trees stores: how many rows, and how many in a row."""
    inputs = len(step.reads)
    match step.stage:
        case Derived():
            return 1, inputs
        case Scale() | Clip():
            return 1, 2 * inputs
        case Linear():
            return step.width, inputs + 1
        case Kernel(points=points, rates=rates):
            return len(points) + 1, inputs + len(rates) * step.width
        case Neighbours(points=points):
            return len(points), inputs + step.width
    return 0, 0


def _packed_size(program: Program) -> Size:
    flash, working = 34 + 2 * len(program.outputs), _LISTED_FLOAT_BYTES * len(program.outputs)
    max_words, max_floats = BLOCK_WORDS, MAX_THRESHOLDS_PER_RECORD
    for step in group_kernels(program).values():
        if isinstance(step, KernelGroup):
            inputs, terms = len(step.reads), len(step.terms)
            held = OCTAVES * COEFFICIENTS + terms * (inputs + 1)
            flash += 10 + 10 * inputs + 6 * terms + 4 * (held + len(step.points) * (inputs + terms))
            max_floats = max(max_floats, 2 * inputs, terms)
            listed = _LISTED_FLOAT_BYTES * (2 * inputs + terms)
            working = max(working, 4 * held + 1024 + 20 * inputs + listed)
        elif isinstance(stage := step.stage, Trees):
            words = np.minimum(*tree_words(stage))
            votes = 0 if stage.votes is None else len(stage.votes)
            # Two blocks in a row hold more than one full one, except where the layout changes.
            blocks = min(len(words), 2 * words.sum() // BLOCK_WORDS + 12)
            flash += 14 + 2 * words.sum() + 10 * blocks + 4 * votes
            max_words = max(max_words, min(words.max(), BLOCK_WORDS))
            max_floats = max(max_floats, min(votes, BLOCK_WORDS))
            # A long tree is read in pieces, but this also keeps its links within their 14 bits.
            working = max(working, 6 * votes, words.max())
        else:
            rows, row = _stored_numbers(step)
            flash += 40 + 2 * len(step.reads) + 4 * rows * row
            max_floats = max(max_floats, row)
            working = max(working, _LISTED_FLOAT_BYTES * _listed_floats(step))
    distinct = comparisons(program)
    records = len(np.unique(distinct.real)) + len(distinct) // MAX_THRESHOLDS_PER_RECORD
    flash += 4 * len(distinct) + 12 * records
    buffers = 2 * max_words + 4 * max_floats + 4 * program.size + len(distinct) // 8
    return Size(int(flash), int(6_000 + buffers + working))


def _listed_floats(step: Step) -> int:
    """How many floats a head holds at once while it runs the step."""
    inputs = len(step.reads)
    match step.stage:
        case Derived():
            return 6 * inputs
        case Neighbours(count=count):
            return inputs + count * (step.width + 6)
    return inputs


def _source_size(program: Program) -> Size:
    """From the terms that are written as code, and the bytes that are written as arrays."""
    terms, array_bytes = len(program.outputs), 0
    for step in program.steps:
        stage = step.stage
        rows, row = _stored_numbers(step)
        terms += len(step.reads) + 2 * step.width
        if isinstance(stage, Trees):
            if is_coded(stage):
                terms += len(stage.feature) + len(stage.roots)
            else:
                array_bytes += 16 * len(stage.feature)
        elif isinstance(stage, Kernel | Neighbours):
            array_bytes += 8 * rows * row
        else:
            terms += rows * row * (40 if isinstance(stage, Derived) else 1)
    text = 8_000 + 36 * terms + array_bytes * 4 // 3
    return Size(text, 2_000 * terms + 8 * array_bytes)
