"""A program's kernels, grouped by the samples that they store.

Every Gaussian process of a model stores the same samples, each under a scaling of its own. With
that scaling undone, a board keeps one copy of them, and measures one set of gaps for all.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.model.program import Program, Step
from milkspec_models.model.stages import Kernel, Scale

MAX_GAINS = 1024  # of a group, which a board holds in its heap all at once
_SAME_POINT = 1e-9  # of an input's range


@dataclass(frozen=True, eq=False)
class KernelTerm:
    """The sum of `weights` times the kernel of `(x - point) ** 2 @ gains`, over some points."""

    value: int  # the program's value that it adds to
    gains: Floats
    points: Indices
    weights: Floats


@dataclass(eq=False)
class KernelGroup:
    shape: str
    reads: tuple[int, ...]
    points: Floats
    terms: list[KernelTerm] = field(default_factory=list)

    @property
    def values(self) -> list[int]:
        return sorted({term.value for term in self.terms})

    def absorb(self, other: "KernelGroup") -> bool:
        """Take in the other's terms if that saves room, and return whether it did."""
        gains = (len(self.terms) + len(other.terms)) * len(self.reads)
        if (other.shape, other.reads) != (self.shape, self.reads) or gains > MAX_GAINS:
            return False
        places = _find(other.points, self.points)
        is_new = places < 0
        if is_new.mean() > 0.5:
            return False
        places[is_new] = len(self.points) + np.arange(is_new.sum())
        self.points = np.vstack([self.points, other.points[is_new]])
        self.terms += [
            KernelTerm(t.value, t.gains, places[t.points], t.weights) for t in other.terms
        ]
        return True


def group_kernels(program: Program) -> dict[range, Step | KernelGroup]:
    """The program's steps by the values that they make, with groups in place of its kernels.

    A group stands where its first kernel did, and makes the values of them all.
    """
    uses = Counter(value for step in program.steps for value in step.reads)
    uses.update(program.outputs)
    steps: dict[range, Step | KernelGroup] = {}
    groups: list[KernelGroup] = []
    made = range(program.inputs)
    for step in program.steps:
        made = range(made.stop, made.stop + step.width)
        if not isinstance(step.stage, Kernel):
            steps[made] = step
            continue
        reads, inputs = step.reads, len(step.reads)
        scale = Scale(np.zeros(inputs), np.ones(inputs))
        source = range(reads[0], reads[0] + inputs)
        match steps.get(source):
            case Step(Scale(factor=factor) as found, earlier_reads) if (
                reads == tuple(source) and factor.all() and all(uses[v] == 1 for v in reads)
            ):
                scale, reads = found, earlier_reads
                del steps[source]
        alone = _group_of_one(step.stage, scale, reads, made)
        if not any(group.absorb(alone) for group in groups):
            groups.append(alone)
            steps[made] = alone
    return steps


def _group_of_one(kernel: Kernel, scale: Scale, reads: tuple[int, ...], made: range) -> KernelGroup:
    every_point = np.arange(len(kernel.points))
    terms = [
        KernelTerm(value, rate * scale.factor**2, every_point, column)
        for rate, weights in zip(kernel.rates, kernel.weights, strict=True)
        for value, column in zip(made, weights.T, strict=True)
    ]
    return KernelGroup(kernel.shape, reads, kernel.points / scale.factor + scale.centre, terms)


def _find(points: Floats, among: Floats) -> Indices:
    """Where each point is among the others, but for rounding, or -1. Their sums narrow it down."""
    ranges = np.ptp(among, axis=0) + np.abs(among[0]) / 1000 + 1e-30
    points, among = points / ranges, among / ranges
    sums = among.sum(axis=1)
    order = np.argsort(sums)
    nearest = np.searchsorted(sums[order], points.sum(axis=1) - _SAME_POINT)
    found = order[np.minimum(nearest, len(order) - 1)]
    return np.where(np.abs(among[found] - points).max(axis=1) <= _SAME_POINT, found, -1)
