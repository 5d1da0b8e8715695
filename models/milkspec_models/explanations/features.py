"""Importance of what a learner itself reads, which may be features derived from the bands."""

from dataclasses import replace

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.explanations.inputs import shares
from milkspec_models.model import Inputs
from milkspec_models.model.program import Program
from milkspec_models.model.stages import LEAF, Apply, Clip, Derived, Scale, Trees

_FAMILIES = {
    "stat": "statistics",
    "poly": "parabolas",
    "d1": "slopes",
    "d2": "curvatures",
    "ratio": "ratios",
}


def tree_gain(program: Program, inputs: Inputs, rows: Floats) -> dict[str, float]:
    """Each feature's share of what the splits gain on these rows, largest first; empty if no trees.

    A model file keeps no gains, so they are measured: a split gains the variance of its tree's
    answers that it accounts for. On a tree's own training rows that is its fall in squared error.
    """
    forests = [(step.stage, step.reads) for step in program.steps if isinstance(step.stage, Trees)]
    if not forests:
        return {}
    names, values = _value_names(program, inputs), program.trace(rows)
    gains = dict.fromkeys(names, 0.0)
    for trees, reads in forests:
        for value, share in zip(reads, shares(_gains(trees, values[:, reads])), strict=True):
            gains[names[value]] += float(share) / len(forests)
    return {name: gains[name] for name in sorted(gains, key=lambda n: -gains[n]) if gains[name]}


def family_shares(program: Program, inputs: Inputs, rows: Floats) -> dict[str, float]:
    """How far the first output moves when one family of features is shuffled, as shares.

    Empty unless the program derives features. Families repeat one another, so this says which the
    learner happens to use, not which it needs.
    """
    names, bands = _value_names(program, inputs), len(inputs.wavelengths_nm)
    families = {"bands": list(range(bands)), "named features": list(range(bands, program.inputs))}
    later, first = [], program.inputs
    for step in program.steps:
        if isinstance(step.stage, Derived):
            for value in range(first, first + step.width):
                families.setdefault(_FAMILIES[names[value].partition("_")[0]], []).append(value)
        else:
            later.append((step, slice(first, first + step.width)))
        first += step.width
    if len(later) == len(program.steps):
        return {}

    values, output = program.trace(rows), program.outputs[0]
    others, moves = np.random.default_rng(0).permutation(values), {}
    for family, members in families.items():
        if members:
            shuffled = values.copy()
            shuffled[:, members] = others[:, members]
            for step, made in later:
                shuffled[:, made] = step.stage.run(shuffled[:, step.reads])
            moves[family] = np.abs(shuffled[:, output] - values[:, output]).mean()
    return dict(zip(moves, shares(np.array(list(moves.values()))).tolist(), strict=True))


def _value_names(program: Program, inputs: Inputs) -> list[str]:
    names = [f"{nm:g} nm" for nm in inputs.wavelengths_nm] + list(inputs.features)
    for step in program.steps:
        if isinstance(step.stage, Derived):
            names += step.stage.names
        elif isinstance(step.stage, Apply | Clip | Scale):
            names += [names[value] for value in step.reads]
        else:
            names += [f"component {number + 1}" for number in range(step.width)]
    return names


def _gains(trees: Trees, x: Floats) -> Floats:
    """Nodes are depth first, so those below a node are a run, and running sums give its totals."""
    nodes, is_leaf = np.arange(len(trees.feature)), trees.feature == LEAF
    numbered = replace(trees, value=np.where(is_leaf, nodes, trees.value))
    arrivals = np.bincount(numbered.leaves(x).astype(int).ravel(), minlength=len(nodes))
    counts = np.append(0, arrivals.cumsum())
    sums = np.append(0, (arrivals * trees.value).cumsum())

    last = np.where(is_leaf, nodes, trees.right)
    while not is_leaf[last].all():
        last = last[last]
    splits = nodes[~is_leaf]
    edges = np.array([splits, trees.right[splits], last[splits] + 1])
    sizes = np.diff(counts[edges], axis=0)
    left, right = np.diff(sums[edges], axis=0) / np.maximum(sizes, 1)
    gains = sizes.prod(axis=0) / np.maximum(sizes.sum(axis=0), 1) * (left - right) ** 2
    if trees.votes is not None:
        gains *= trees.votes[np.searchsorted(trees.roots, splits, side="right") - 1]
    return np.asarray(np.bincount(trees.feature[splits], gains, x.shape[1]), dtype=float)
