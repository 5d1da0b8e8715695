"""Trees as blocks of 16-bit words, in the two layouts that `milkspec_head.packed_trees` walks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from milkspec_head.packed_trees import LEFT_IS_LEAF, LINKED, RIGHT_IS_LEAF, ZERO_LEAF
from milkspec_models.arrays import Floats, Indices
from milkspec_models.model.budget import BLOCK_WORDS, tree_depths, tree_words
from milkspec_models.model.stages import LEAF, Trees


@dataclass(frozen=True)
class Block:
    depth: int  # of all its trees, or LINKED
    trees: int
    unit: float
    words: Indices
    votes: Floats  # whole numbers; none if the trees are summed


def pack_trees(trees: Trees, asked: Indices) -> tuple[float, list[Block]]:
    """The offset and the blocks, given the number of each split's comparison.

    Each tree takes the shorter layout. Each block has its own unit, so that the small late trees
    of a boosted model are not rounded as coarsely as the first.
    """
    is_leaf = trees.feature == LEAF
    sizes = np.diff(trees.roots, append=len(is_leaf))
    owner = np.repeat(np.arange(len(sizes)), sizes)
    low = np.minimum.reduceat(np.where(is_leaf, trees.value, np.inf), trees.roots)
    high = np.maximum.reduceat(np.where(is_leaf, trees.value, -np.inf), trees.roots)
    if trees.votes is not None:  # a median compares the leaves of different trees
        low[:], high[:] = low.min(), high.max()
    centre = (low + high) / 2
    offset = trees.offset + (centre.sum() if trees.votes is None else centre[0])

    full, linked = tree_words(trees)
    depths = np.where(full <= linked, tree_depths(trees), LINKED)
    groups = list(_groups(depths, np.minimum(full, linked)))
    units = np.empty(len(sizes))
    for group in groups:
        units[group] = np.float32(max((high - low)[group].max() / (2 * ZERO_LEAF - 2), 1e-30))
    codes = np.empty(len(is_leaf), dtype=int)
    codes[~is_leaf] = asked
    multiples = ((trees.value - centre[owner]) / units[owner])[is_leaf]
    codes[is_leaf] = ZERO_LEAF + np.rint(multiples)

    votes = _whole_votes(trees.votes)
    blocks = []
    for group in groups:
        depth, roots = int(depths[group[0]]), trees.roots[group]
        if depth == LINKED:
            spans = zip(roots, roots + sizes[group], strict=True)
            words = np.concatenate([_linked(trees, codes, *span) for span in spans])
        else:
            words = _full(trees, codes, roots, depth)
        own_votes = np.empty(0) if votes is None else votes[group]
        blocks.append(Block(depth, len(group), units[group[0]], words, own_votes))
    return offset, blocks


def _groups(depths: Indices, lengths: Indices) -> Iterator[list[int]]:
    """Group trees that have the same layout into blocks, keeping their order."""
    for depth in np.unique(depths):
        group: list[int] = []
        filled = 0
        for tree in np.flatnonzero(depths == depth).tolist():
            if group and filled + lengths[tree] > BLOCK_WORDS:
                yield group
                group, filled = [], 0
            group.append(tree)
            filled += lengths[tree]
        yield group


def _full(trees: Trees, codes: Indices, roots: Indices, depth: int) -> Indices:
    """Lay trees out level by level. A leaf above the last level is copied to both children."""
    nodes = roots[:, None]
    levels = []
    for _ in range(depth):
        is_leaf = trees.feature[nodes] == LEAF
        levels.append(np.where(is_leaf, 0, codes[nodes]))
        children = [np.where(is_leaf, nodes, child) for child in (nodes + 1, trees.right[nodes])]
        nodes = np.stack(children, axis=2).reshape(len(roots), -1)
    return np.hstack([*levels, codes[nodes]]).ravel()


def _linked(trees: Trees, codes: Indices, root: int, end: int) -> Indices:
    is_leaf = trees.feature[root:end] == LEAF
    lengths = np.where(is_leaf, 1, 2)
    place = 1 + np.cumsum(lengths) - lengths
    left = np.flatnonzero(~is_leaf) + 1
    right = trees.right[root:end][~is_leaf] - root
    words = np.empty(1 + lengths.sum(), dtype=int)
    words[0] = len(words)
    words[place] = codes[root:end]
    marks = LEFT_IS_LEAF * is_leaf[left] + RIGHT_IS_LEAF * is_leaf[right]
    words[place[~is_leaf] + 1] = (place[right] - place[left]) << 2 | marks
    return words


def _whole_votes(votes: Floats | None) -> Floats | None:
    """Integer votes that are exact in float32, and whose sum a board adds without allocating."""
    if votes is None:
        return None
    return np.asarray(np.rint(votes * min(2**24 / votes.max(), 2**29 / votes.sum())))
