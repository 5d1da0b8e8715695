"""Recognising turned, mirrored and recompressed copies of one micrograph."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet

from milkspec.imaging.labels import Labels
from milkspec_models.wording import counted, named

Fingerprint = NDArray[np.float32]

_SIDE = 34
_SAME_ABOVE = 0.6  # copies score near 1, and other fields of view near 0
_COMPARED_AT_ONCE = 256


def fingerprint(square: Image.Image) -> Fingerprint:
    """The signs of a thumbnail's finest detail.

    Differences remove the shading that all of a microscope's images share, and signs keep a
    bright scale bar from outweighing the rest.
    """
    thumbnail = np.asarray(square.convert("F").resize((_SIDE, _SIDE), Image.Resampling.BOX))
    signs = np.sign(np.diff(np.diff(thumbnail, 2, axis=0), 2, axis=1).round(2))
    return np.asarray(signs / max(float(np.linalg.norm(signs)), 1), np.float32)


def group_copies(labels: Labels, fingerprints: Sequence[Fingerprint]) -> Labels:
    """Join the groups of any two images that are copies."""
    groups = DisjointSet(labels.groups)
    copies = set()
    for original, copy in _pairs(np.array(fingerprints)):
        groups.merge(labels.groups[original], labels.groups[copy])
        copies.add(copy)
    if not copies:
        return labels
    names = named([labels.images[copy] for copy in sorted(copies)], 3)
    note = f"Grouped {counted(len(copies), 'copied image')} with the originals: {names}."
    return replace(
        labels, groups=[groups[group] for group in labels.groups], notes=[*labels.notes, note]
    )


def _pairs(prints: Fingerprint) -> set[tuple[int, int]]:
    upright = prints.reshape(len(prints), -1)
    pairs = set()
    for side in (prints, prints[:, ::-1]):
        for turns in range(4):
            turned = np.rot90(side, turns, (1, 2)).reshape(upright.shape)
            for start in range(0, len(prints), _COMPARED_AT_ONCE):
                stop = start + _COMPARED_AT_ONCE
                alike = np.argwhere(upright[:stop] @ turned[start:stop].T > _SAME_ABOVE)
                pairs |= {(a, start + b) for a, b in alike.tolist() if a < start + b}
    return pairs
