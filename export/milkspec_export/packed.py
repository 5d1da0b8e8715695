"""A model as packed tables, in the format that `milkspec_head.packed` describes and runs."""

import struct
import zlib
from collections.abc import Sequence
from typing import assert_never

import numpy as np
from numpy.typing import ArrayLike

from milkspec_export.packed_kernels import pack_kernels
from milkspec_export.packed_trees import pack_trees
from milkspec_head import packed
from milkspec_models.arrays import Floats
from milkspec_models.model import Model
from milkspec_models.model.budget import (
    BLOCK_WORDS,
    MAX_THRESHOLDS_PER_RECORD,
    Comparisons,
    comparisons,
    comparisons_at,
    require_fit,
)
from milkspec_models.model.kernel_groups import KernelGroup, group_kernels
from milkspec_models.model.program import Step
from milkspec_models.model.stages import (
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


def pack(model: Model) -> bytes:
    """Pack a model for a board. Refuses one that is too large (a Pi's must fit an ESP32)."""
    model.require_amounts()
    program = model.program
    require_fit(program, "esp32" if model.board == "pi" else model.board)
    writer = _Writer(program.inputs, comparisons(program))
    for values, step in group_kernels(program).items():
        if isinstance(step, KernelGroup):
            writer.kernels(step)
        else:
            writer.step(step, values)
    writer.record(packed.OUTPUTS, program.outputs)
    sizes = (
        len(writer.places),
        -(-len(writer.comparisons) // 8),
        writer.max_words,
        writer.max_floats,
    )
    header = struct.pack(packed.HEADER, packed.MAGIC, packed.FORMAT, program.inputs, *sizes)
    return _with_crc(header) + _with_crc(bytes(writer.content))


class _Writer:
    """Each call of `words` or `floats` is one read on the head, and sets its buffer sizes."""

    def __init__(self, inputs: int, comparisons: Comparisons) -> None:
        self.comparisons = comparisons
        self.places = {value: value for value in range(inputs)}  # the head's number for each
        self.content = bytearray()
        self.max_words = 0
        self.max_floats = 0
        self._compared: set[int] = set()

    def step(self, step: Step, values: Sequence[int]) -> None:
        stage, reads, width = step.stage, step.reads, step.width
        match stage:
            case Derived():
                self.record(packed.DERIVED, reads, width)
                self.floats(stage.wavelengths_nm)
            case Apply() | Reduce():
                kind = packed.APPLY if isinstance(stage, Apply) else packed.REDUCE
                self.record(kind, reads, width)
                self.name(stage.function)
            case Scale():
                self.record(packed.SCALE, reads, width)
                self.floats(np.append(stage.centre, stage.factor))
            case Clip():
                self.record(packed.CLIP, reads, width)
                self.floats(np.append(stage.low, stage.high))
            case Linear():
                self.record(packed.LINEAR, reads, width)
                self.rows(stage.weights.T, stage.offset)
            case Kernel():
                raise ValueError("a kernel is packed with its group")
            case Neighbours():
                self.record(packed.NEIGHBOURS, reads, width, len(stage.points), stage.count)
                self.rows(stage.points, stage.values)
            case Trees():
                self._trees(stage, reads)
            case _:
                assert_never(stage)
        self._place(values)

    def kernels(self, group: KernelGroup) -> None:
        numbers, values = pack_kernels(group), group.values
        sizes = len(values), len(group.points), len(group.terms)
        self.record(packed.KERNEL_GROUP, group.reads, *sizes)
        self.floats(np.append(numbers.centre, numbers.factor))
        for integers in (numbers.curve, numbers.gains, numbers.rows):
            self.content += integers.astype("<u4").tobytes()
        self.words([values.index(term.value) for term in group.terms])
        self.floats(numbers.units)
        self._place(values)

    def record(
        self, kind: int, reads: Sequence[int], width: int = 0, first: int = 0, second: int = 0
    ) -> None:
        self.words([kind, len(reads), width, first, second])
        self.words([self.places[value] for value in reads])

    def words(self, words: ArrayLike) -> None:
        array = np.asarray(words, "<u2")
        self.max_words = max(self.max_words, len(array))
        self.content += array.tobytes()

    def floats(self, numbers: ArrayLike) -> None:
        largest = np.finfo(np.float32).max
        array = np.clip(np.asarray(numbers), -largest, largest).astype("<f4")
        self.max_floats = max(self.max_floats, array.shape[-1])
        self.content += array.tobytes()

    def rows(self, *columns: Floats) -> None:
        self.floats(np.column_stack(columns))

    def name(self, name: str) -> None:
        self.words([len(name)])
        self.words(list(name.encode()))

    def _place(self, values: Sequence[int]) -> None:
        for value in values:
            self.places[value] = len(self.places)

    def _trees(self, trees: Trees, reads: Sequence[int]) -> None:
        asked = comparisons_at(trees, reads)
        for value in np.unique(asked.real).astype(int).tolist():
            if value not in self._compared:
                self._thresholds(value)
        offset, blocks = pack_trees(trees, np.searchsorted(self.comparisons, asked))
        voters = 0 if trees.votes is None else len(trees.votes)
        self.record(packed.TREES, (), 1, len(blocks), voters)
        self.floats([offset])
        for block in blocks:
            self.words([block.depth, block.trees, len(block.words)])
            self.floats([block.unit])
            for start in range(0, len(block.words), BLOCK_WORDS):  # only one long tree is more
                self.words(block.words[start : start + BLOCK_WORDS])
            self.floats(block.votes)

    def _thresholds(self, value: int) -> None:
        """Write all thresholds for this value at once, so that the targets can share them."""
        self._compared.add(value)
        numbers = np.flatnonzero(self.comparisons.real == value)
        for start in range(0, len(numbers), MAX_THRESHOLDS_PER_RECORD):
            run = numbers[start : start + MAX_THRESHOLDS_PER_RECORD]
            self.record(packed.THRESHOLDS, [value], 0, int(run[0]), len(run))
            self.floats(self.comparisons[run].imag)


def _with_crc(content: bytes) -> bytes:
    return content + struct.pack("<I", zlib.crc32(content))
