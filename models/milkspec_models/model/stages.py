"""The operations that every model is made of, as plain data, evaluated with numpy.

A stage maps a matrix with a row per sample to another. Export has a translation of each into
m2cgen's syntax tree and into packed tables, so a learner that is built from them ships to a head.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from milkspec_head.features import derived, derived_names
from milkspec_head.formulas import FUNCTIONS, KERNELS, REDUCTIONS
from milkspec_models.arrays import Floats, Indices

LEAF = -1
_ROUNDING = 1e-14  # of a squared length; a square root would make so small an error visible


@dataclass(frozen=True, eq=False)
class Derived:
    """The paper's DERIVED features of the bands."""

    wavelengths_nm: Floats

    @cached_property
    def names(self) -> list[str]:
        return derived_names(self.wavelengths_nm.tolist())

    def run(self, x: Floats) -> Floats:
        features = derived(list(x.T), self.wavelengths_nm.tolist(), np)
        return np.column_stack([value for _, value in features])


@dataclass(frozen=True, eq=False)
class Apply:
    """One of `formulas.FUNCTIONS`, on each input."""

    function: str

    def run(self, x: Floats) -> Floats:
        return np.asarray(FUNCTIONS[self.function](x, np))


@dataclass(frozen=True, eq=False)
class Reduce:
    """One of `formulas.REDUCTIONS`, over all inputs."""

    function: str

    def run(self, x: Floats) -> Floats:
        return np.asarray(REDUCTIONS[self.function](list(x.T), np))[:, None]


@dataclass(frozen=True, eq=False)
class Scale:
    """`(x - centre) * factor`, input by input."""

    centre: Floats
    factor: Floats

    def run(self, x: Floats) -> Floats:
        return (x - self.centre) * self.factor


@dataclass(frozen=True, eq=False)
class Clip:
    """Each input held between its own finite bounds."""

    low: Floats
    high: Floats

    def run(self, x: Floats) -> Floats:
        return np.clip(x, self.low, self.high)


@dataclass(frozen=True, eq=False)
class Linear:
    """`x @ weights + offset`. Centre the inputs first, or float32 loses the signal."""

    weights: Floats  # inputs × outputs
    offset: Floats

    def run(self, x: Floats) -> Floats:
        return x @ self.weights + self.offset


@dataclass(frozen=True, eq=False)
class Kernel:
    """Weighted sums of a sample's similarity to stored points, at several length scales."""

    shape: str  # one of formulas.KERNELS
    points: Floats  # points × inputs
    rates: Floats  # each multiplies the squared distance
    weights: Floats  # rates × points × outputs

    def run(self, x: Floats) -> Floats:
        # From dot products, which are several times faster than differences.
        lengths = (x**2).sum(axis=1, keepdims=True)
        squared = x @ (-2 * self.points.T) + (self.points**2).sum(axis=1) + lengths
        squared[squared < _ROUNDING * lengths] = 0
        scales = zip(self.rates, self.weights, strict=True)
        return np.asarray(sum(KERNELS[self.shape](squared * rate, np) @ w for rate, w in scales))


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The mean of the nearest points' values, weighted by the inverse of their distance.

    The earlier point wins a tie. Points at distance zero share all the weight.
    """

    points: Floats  # points × inputs
    values: Floats  # points × outputs
    count: int

    def run(self, x: Floats) -> Floats:
        # From differences rather than dot products, so that a row is exactly 0 from itself.
        columns = zip(x.T, self.points.T, strict=True)
        squared = np.asarray(sum(np.subtract.outer(*pair) ** 2 for pair in columns))
        nearest = np.argsort(squared, axis=1, kind="stable")[:, : self.count]
        distances = np.sqrt(np.take_along_axis(squared, nearest, axis=1))
        exact = distances == 0
        weights = np.where(
            exact.any(axis=1, keepdims=True), exact, 1 / np.where(exact, 1, distances)
        )
        weights /= weights.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("sk,sko->so", weights, self.values[nearest]))


@dataclass(frozen=True, eq=False)
class Trees:
    """Decision trees under one rule: go left if `float32(x[feature]) <= threshold`.

    Nodes are in depth-first order, so a node's left child is the next one. The answer is `offset`
    plus the sum of the leaves or, with `votes`, their weighted median as AdaBoost takes it.
    """

    roots: Indices  # each tree's first node
    feature: Indices  # LEAF at a leaf
    right: Indices
    value: Floats  # a leaf's value, or a threshold that float32 holds exactly
    offset: float = 0.0
    votes: Floats | None = None

    def leaves(self, x: Floats) -> Floats:
        """The value that each sample reaches in each tree."""
        rounded = x.astype(np.float32)
        nodes = np.tile(self.roots.astype(np.intp), len(x))
        samples = np.repeat(np.arange(len(x)), len(self.roots))
        walking = np.flatnonzero(self.feature[nodes] != LEAF)
        while len(walking):
            at = nodes[walking]
            go_left = rounded[samples[walking], self.feature[at]] <= self.value[at]
            nodes[walking] = at = np.where(go_left, at + 1, self.right[at])
            walking = walking[self.feature[at] != LEAF]
        return self.value[nodes].reshape(len(x), len(self.roots))

    def run(self, x: Floats) -> Floats:
        leaves = self.leaves(x)
        if self.votes is None:
            return np.asarray(self.offset + leaves.sum(axis=1, keepdims=True))
        order = np.argsort(leaves, axis=1)
        votes_so_far = np.cumsum(self.votes[order], axis=1)
        middle = (votes_so_far >= 0.5 * votes_so_far[:, -1:]).argmax(axis=1, keepdims=True)
        median = np.take_along_axis(leaves, np.take_along_axis(order, middle, axis=1), axis=1)
        return self.offset + median


Stage: TypeAlias = Derived | Apply | Reduce | Scale | Clip | Linear | Kernel | Neighbours | Trees
