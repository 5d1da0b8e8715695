"""The trees of a packed model, walked in whole numbers.

Every distinct comparison in the model has a number and a bit, set once for each sample, so a split
is one word however many thresholds a feature has. A leaf is one word too: `ZERO_LEAF` plus a
multiple of its block's unit.
"""

from array import array
from math import isfinite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from milkspec_head.packed import Reader

LINKED = 0xFFFF  # in place of a block's depth
ZERO_LEAF = 0x8000
LEFT_IS_LEAF = 1
RIGHT_IS_LEAF = 2


def compare(value: float, thresholds: "Sequence[float]", bits: bytearray, first: int) -> None:
    """Set a bit, from `first` on, for each of the ascending thresholds that the value is above."""
    if not isfinite(value):
        raise ValueError
    low, high = 0, len(thresholds)
    while low < high:
        middle = (low + high) >> 1
        if value > thresholds[middle]:
            low = middle + 1
        else:
            high = middle
    while low:
        count = min(low, 8 - (first & 7))
        bits[first >> 3] |= ((1 << count) - 1) << (first & 7)
        first += count
        low -= count


def run_trees(reader: "Reader", bits: bytearray, blocks: int, voters: int) -> float:
    """The offset, then blocks: depth, trees and length; the unit and any votes; the trees."""
    offset: float = reader.floats(1)[0]
    total = unit = 0.0
    leaves, votes, counted = array("H", range(voters)), array("I", range(voters)), 0
    for _ in range(blocks):
        depth, trees, length = tuple(reader.words(3))
        unit, is_long = reader.floats(1)[0], length > reader.max_words
        words: Any = _LongTree(reader, length) if is_long else reader.words(length)
        if depth == LINKED:
            _walk_linked(words, trees, bits)
        else:
            _walk_full(words, trees, bits, 1 << min(depth, 16))
        if is_long:
            words = words.finish()
        if voters:
            for leaf, vote in zip(words, reader.floats(trees)):
                leaves[counted], votes[counted] = leaf, int(vote)
                counted += 1
        else:
            total += (sum(words[:trees]) - trees * ZERO_LEAF) * unit
    if voters:  # their blocks all have the same unit
        total = (_median(leaves, votes) - ZERO_LEAF) * unit
    return offset + total


class _LongTree:
    """Stands in for a block of one tree that is longer than the buffer, and reads it in pieces.

    A fragmented heap may have no gap for the whole tree, and a walk only goes forward.
    """

    def __init__(self, reader: "Reader", length: int) -> None:
        self._reader = reader
        self._length = length
        self._start = self._end = self._leaf = 0

    def __getitem__(self, at: int) -> int:
        if at >= self._length:
            raise IndexError
        while at >= self._end:
            self._start = self._end
            self._end = min(self._end + self._reader.max_words, self._length)
            self._piece: Sequence[int] = self._reader.words(self._end - self._start)
        return self._piece[at - self._start]

    def __setitem__(self, _: int, leaf: int) -> None:
        self._leaf = leaf

    def finish(self) -> list[int]:
        """Read to the tree's end, and return the block's leaves."""
        self[self._length - 1]
        return [self._leaf]


def _walk_full(words: "Any", trees: int, bits: bytearray, leaves: int) -> None:
    """Node n's children are 2n and 2n + 1. Each tree's leaf is left in `words[tree]`."""
    before = -1
    for tree in range(trees):
        node = 1
        while node < leaves:
            asked = words[before + node]
            node += node + (bits[asked >> 3] >> (asked & 7) & 1)
        words[tree] = words[before + node]
        before += leaves + leaves - 1


def _walk_linked(words: "Any", trees: int, bits: bytearray) -> None:
    """A tree is its length and its nodes, depth first. Each leaf is left in `words[tree]`.

    A split has a second word: the length of its left side, above two bits that mark leaves. Steps
    only go forward, so the walk ends even on a damaged file.
    """
    start = 0
    for tree in range(trees):
        at, is_leaf = start + 1, 0
        start += words[start]
        while not is_leaf:
            asked, link = words[at], words[at + 1]
            if bits[asked >> 3] >> (asked & 7) & 1:
                at += 2 + (link >> 2)
                is_leaf = link & RIGHT_IS_LEAF
            else:
                at += 2
                is_leaf = link & LEFT_IS_LEAF
        words[tree] = words[at]


def _median(leaves: "Sequence[int]", votes: "Sequence[int]") -> int:
    """The smallest leaf with half the votes at or below it, by bisection: a sort needs heap."""
    half = (sum(votes) + 1) >> 1
    low, high = min(leaves), max(leaves)
    while low < high:
        middle = (low + high) >> 1
        below = 0
        for tree in range(len(leaves)):
            if leaves[tree] <= middle:
                below += votes[tree]
        if below >= half:
            high = middle
        else:
            low = middle + 1
    return low
