"""Sets of whole numbers, kept as runs."""

from collections.abc import Iterable

Ranges = list[tuple[int, int]]  # in order, each with its first and last number


def joined(ranges: Iterable[tuple[int, int]]) -> Ranges:
    runs: Ranges = []
    for first, last in sorted(ranges):
        if runs and first <= runs[-1][1] + 1:
            runs[-1] = (runs[-1][0], max(last, runs[-1][1]))
        else:
            runs.append((first, last))
    return runs


def without(ranges: Ranges, taken: Ranges) -> Ranges:
    left: Ranges = []
    cuts = taken[::-1]
    for first, last in ranges:
        while cuts and cuts[-1][0] <= last:
            start, end = cuts[-1]
            if start > first:
                left.append((first, start - 1))
            first = max(first, end + 1)
            if end > last:
                break
            cuts.pop()
        if first <= last:
            left.append((first, last))
    return left
