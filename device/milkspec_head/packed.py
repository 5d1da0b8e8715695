"""Runs a model's packed tables, reading the file from front to back through two small buffers.

The file is little-endian 16-bit words and 32-bit numbers: `HEADER` and its CRC-32, a record for
each step, an `OUTPUTS` record, and the CRC-32 of the records. A record opens with five words
(its kind, how many values it reads and makes, two settings) and the numbers of the values it
reads. The function that runs each kind says what follows.

Loops count with `range`, since on MicroPython `zip` and `enumerate` allocate at every turn.
"""

import struct
from array import array
from binascii import crc32
from math import frexp, isfinite, sqrt

from milkspec_head.errors import FaultError
from milkspec_head.features import derived
from milkspec_head.fixed_point import COEFFICIENTS, OCTAVES, ZERO, add_similarities
from milkspec_head.formulas import FUNCTIONS, KERNELS, REDUCTIONS, FloatMaths
from milkspec_head.packed_trees import compare, run_trees

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

MAGIC = b"MSPK"
FORMAT = 2  # format 1 has KERNEL where this has KERNEL_GROUP
# Magic, format, inputs, values, bytes of comparisons, and the lengths of the two buffers.
HEADER = "<4s6H"
_HEADER_BYTES = struct.calcsize(HEADER)
OUTPUTS, THRESHOLDS, TREES = 0, 1, 2
DERIVED, APPLY, REDUCE, SCALE, CLIP, LINEAR, KERNEL, NEIGHBOURS, KERNEL_GROUP = range(3, 12)
PLACE_UNIT = 1 << 28
_MAX_GROUP_NUMBERS = 8192  # only a damaged file asks for more
_BLOCK_NUMBERS = 256
_MAX_DISTANCE = 1 << 24  # as a multiple of the farthest stored point


class PackedModel:
    """A packed model. `outputs` checks every byte of the file before it returns a result."""

    def __init__(self, file: "Any") -> None:
        file.seek(0)
        header = file.read(_HEADER_BYTES)
        if len(header) < _HEADER_BYTES or file.read(4) != struct.pack("<I", crc32(header)):
            raise damaged()
        magic, version, inputs, values, bits, words, floats = struct.unpack(HEADER, header)
        if magic != MAGIC or not 1 <= version <= FORMAT:
            raise FaultError(
                "model_format", "The model is in another format: enrol the head again."
            )
        self._inputs: int = inputs
        self._comparison_bytes: int = bits
        # Every value is stored as float32, so a Pi and a board put a sample down the same branch.
        self._values = _buffer("f", values)
        self._reader = Reader(file, words, floats)

    def outputs(self, bands: "Sequence[float]") -> list[float]:
        """The value, low and high of each target, then the novelty."""
        if len(bands) != self._inputs:
            raise _bad_input()
        for i, band in enumerate(bands):
            self._values[i] = band
            if not isfinite(self._values[i]):
                raise _bad_input()
        try:
            outputs = self._run()
        except (ArithmeticError, LookupError, RuntimeError, ValueError):
            outputs = None
        except MemoryError:
            if self._reader.is_intact():  # otherwise a corrupted count caused the error
                raise
            outputs = None
        if not self._reader.is_intact():
            raise damaged()
        if outputs is None or not all(map(isfinite, outputs)):
            raise _bad_input()
        return outputs

    def _run(self) -> list[float]:
        reader, values, end = self._reader, self._values, self._inputs
        comparisons = bytearray(self._comparison_bytes)
        x: list[float] = []
        reader.rewind()
        while True:
            kind, count, width, first, second = reader.words(5)
            x.clear()  # rather than a new list, so that two steps' inputs are never held at once
            for number in reader.words(count):
                x.append(values[number])
            if kind == OUTPUTS:
                return x
            if end + width > len(values):
                raise ValueError
            if kind == THRESHOLDS:
                compare(x[0], reader.floats(second), comparisons, first)
            elif kind == TREES:
                values[end] = run_trees(reader, comparisons, first, second)
                end += 1
            else:
                for value in _STAGES[kind](reader, x, width, first, second):
                    values[end] = value
                    end += 1


class Reader:
    """Reads the file into reused buffers, so each result is valid only until the next call."""

    def __init__(self, file: "Any", words: int, floats: int) -> None:
        self._file = file
        self.max_words = words
        self._words = memoryview(_buffer("H", words))
        self._floats = memoryview(_buffer("f", floats))
        self._crc = 0

    def rewind(self) -> None:
        self._file.seek(_HEADER_BYTES + 4)
        self._crc = 0

    def words(self, count: int) -> "Any":
        return self.fill(self._words[:count], 2 * count)

    def floats(self, count: int) -> "Any":
        return self.fill(self._floats[:count], 4 * count)

    def integers(self, count: int) -> "Any":
        """Read 32-bit integers into a new array."""
        return self.fill(_buffer("I", count), 4 * count)

    def name(self) -> str:
        """A word for its length, then a word for each letter."""
        return "".join(map(chr, self.words(self.words(1)[0])))

    def is_intact(self) -> bool:
        """Read what is left. Bytes that end in their own CRC-32 have a CRC-32 that is constant."""
        while rest := self._file.read(256):
            self._crc = crc32(rest, self._crc)
        return self._crc == 0x2144DF1C

    def fill(self, view: "Any", size: int) -> "Any":
        if self._file.readinto(view) != size:
            raise ValueError
        self._crc = crc32(view, self._crc)
        return view


def _derived(reader: Reader, x: list[float], *_: int) -> "Iterable[float]":
    """The wavelengths."""
    return (value for _, value in derived(x, list(reader.floats(len(x))), FloatMaths))


def _apply(reader: Reader, x: list[float], *_: int) -> "Iterable[float]":
    """The function's name."""
    function = FUNCTIONS[reader.name()]
    return (function(value, FloatMaths) for value in x)


def _reduce(reader: Reader, x: list[float], *_: int) -> "Iterable[float]":
    """The function's name."""
    return (REDUCTIONS[reader.name()](x, FloatMaths),)


def _scale(reader: Reader, x: list[float], *_: int) -> "Iterable[float]":
    """The centres, then the factors."""
    row = reader.floats(2 * len(x))
    return ((x[i] - row[i]) * row[len(x) + i] for i in range(len(x)))


def _clip(reader: Reader, x: list[float], *_: int) -> "Iterable[float]":
    """The low bounds, then the high ones."""
    row = reader.floats(2 * len(x))
    return (min(max(x[i], row[i]), row[len(x) + i]) for i in range(len(x)))


def _linear(reader: Reader, x: list[float], width: int, *_: int) -> "Iterable[float]":
    """For each output, its weights and its offset."""
    for _output in range(width):
        row = reader.floats(len(x) + 1)
        total = 0.0
        for i in range(len(x)):
            total += x[i] * row[i]
        yield total + row[len(x)]


def _kernel(reader: Reader, x: list[float], width: int, points: int, scales: int) -> list[float]:
    """The shape's name and the rates; for each point, its place and its weights by rate."""
    shape = KERNELS[reader.name()]
    rates = list(reader.floats(scales))
    sums = [0.0] * width
    for _ in range(points):
        row = reader.floats(len(x) + scales * width)
        squared = _squared_distance(x, row)
        at = len(x)
        for rate in rates:
            similarity = shape(squared * rate, FloatMaths)
            for i in range(width):
                sums[i] += similarity * row[at + i]
            at += width
    return sums


def _kernel_group(
    reader: Reader, x: list[float], width: int, points: int, terms: int
) -> list[float]:
    """The centres and factors; the curve, gains and points; each term's output and unit."""
    inputs = len(x)
    if (inputs + 1) * (terms + 1) > _MAX_GROUP_NUMBERS or not inputs:
        raise ValueError
    sample, shift = _in_fixed_point(_scale(reader, x), inputs)
    x.clear()
    curve = reader.integers(OCTAVES * COEFFICIENTS)
    gains = reader.integers(terms * (inputs + 1))
    sums, squares = array("I", [ZERO] * terms), _buffer("I", inputs)
    row = inputs + terms
    block = memoryview(_buffer("I", max(1, _BLOCK_NUMBERS // row) * row))
    for start in range(0, points * row, len(block)):
        end = min(len(block), points * row - start)
        rows = reader.fill(block[:end], 4 * end)
        add_similarities(sums, sample, shift, rows, end, gains, curve, squares, inputs, terms)
    made = [0.0] * width
    for output, step, total in zip(reader.words(terms), reader.floats(terms), sums):
        made[output] += (total - ZERO) * step
    return made


def _in_fixed_point(values: "Iterable[float]", count: int) -> "tuple[Any, int]":
    """Convert to fixed point. Stored points lie within ±1; beyond that, use a coarser scale."""
    held, sample = _buffer("f", count), _buffer("I", count)
    for i, value in enumerate(values):
        held[i] = min(max(value, -_MAX_DISTANCE), _MAX_DISTANCE)
    shift = frexp(max(map(abs, held)) + 1)[1] - 1
    unit = PLACE_UNIT >> shift
    for i in range(count):
        sample[i] = int(held[i] * unit) + unit + ZERO
    return sample, shift


def _neighbours(reader: Reader, x: list[float], width: int, points: int, count: int) -> list[float]:
    """For each point, its place and its values."""
    nearest: list[tuple[float, int, list[float]]] = []
    for point in range(points):
        row = reader.floats(len(x) + width)
        squared = _squared_distance(x, row)
        if len(nearest) < count or squared < nearest[-1][0]:
            nearest.append((squared, point, list(row[len(x) :])))
            nearest.sort()
            del nearest[count:]
    if nearest[0][0] == 0:
        weights = [float(near[0] == 0) for near in nearest]
    else:
        weights = [1 / sqrt(near[0]) for near in nearest]
    return [
        sum(weight * near[2][i] for weight, near in zip(weights, nearest)) / sum(weights)
        for i in range(width)
    ]


_STAGES: "dict[int, Any]" = {
    DERIVED: _derived,
    APPLY: _apply,
    REDUCE: _reduce,
    SCALE: _scale,
    CLIP: _clip,
    LINEAR: _linear,
    KERNEL: _kernel,
    NEIGHBOURS: _neighbours,
    KERNEL_GROUP: _kernel_group,
}


def _squared_distance(x: list[float], point: "Sequence[float]") -> float:
    squared = 0.0
    for i in range(len(x)):
        gap = x[i] - point[i]
        squared += gap * gap
    return squared


def _buffer(typecode: str, count: int) -> "Any":
    # From a range, whose length is known, MicroPython allocates once and makes no copy.
    return array(typecode, range(count))


def damaged() -> FaultError:
    return FaultError("model_damaged", "The model's file is damaged: push it again.")


def _bad_input() -> FaultError:
    return FaultError("model_input", "The model gives no number for this reading: measure again.")
