"""Micrographs: a central square, its Canny edges, and six features of their co-occurrence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage import feature

from milkspec.imaging import pictures
from milkspec.imaging.captures import Progress, find_files, measure_all
from milkspec.imaging.copies import Fingerprint, fingerprint, group_copies
from milkspec.imaging.labels import Labelling, label_images
from milkspec.imaging.limits import check_option
from milkspec.imaging.table import FeatureTable, Parts, tabulate
from milkspec_head.errors import MilkspecError

FEATURES = ("contrast", "dissimilarity", "homogeneity", "energy", "correlation", "entropy")
DIRECTIONS_DEG = (0, 45, 90, 135)

_MIN_SIDE_PX = 64


@dataclass(frozen=True)
class TextureMethod:
    """The crop is the blackcurrant paper's, which does not state the rest."""

    crop_px: int = 1400
    edges: bool = True
    sigma_px: float = 1.0
    distance_px: int = 1
    directions_deg: Sequence[int] = DIRECTIONS_DEG
    rotations: bool = False

    def __post_init__(self) -> None:
        check_option("crop", self.crop_px, _MIN_SIDE_PX, 4096)
        check_option("sigma", self.sigma_px, 0, 20)
        check_option("distance", self.distance_px, 1, _MIN_SIDE_PX // 2)
        if not self.directions_deg or set(self.directions_deg) - set(DIRECTIONS_DEG):
            raise MilkspecError("Give --direction as 0, 45, 90 or 135.")


def extract_textures(
    files: Sequence[Path],
    method: TextureMethod,
    labelling: Labelling,
    progress: Progress | None = None,
) -> FeatureTable:
    paths = find_files(files, pictures.SUFFIXES)
    simulated = pictures.survey(paths)
    labels = label_images(paths, labelling)
    found = measure_all(lambda path: _measure(path, method), paths, progress)
    measured, fingerprints = zip(*found, strict=True)
    return tabulate(group_copies(labels, fingerprints), measured, simulated)


def _measure(path: Path, method: TextureMethod) -> tuple[Parts, Fingerprint]:
    grey = pictures.read_grey(path)
    side = min(method.crop_px, *grey.size)
    if side < _MIN_SIDE_PX:
        raise MilkspecError(
            f"{path} is under {_MIN_SIDE_PX} pixels wide or high: give the original."
        )
    left, top = (grey.width - side) // 2, (grey.height - side) // 2
    square = grey.crop((left, top, left + side, top + side))
    levels = np.array(square)
    if method.edges:
        edges = feature.canny(levels, method.sigma_px)  # type: ignore[no-untyped-call]
        levels = edges * np.uint8(255)
    if not np.ptp(levels):
        raise MilkspecError(
            f"{path} shows no texture: check its focus and contrast, or leave it out."
        )
    turns = {f"turn{90 * n}": n for n in range(4)} if method.rotations else {"": 0}
    parts = {part: _co_occurrence(np.rot90(levels, n), method) for part, n in turns.items()}
    return parts, fingerprint(square)


def _co_occurrence(levels: NDArray[np.uint8], method: TextureMethod) -> dict[str, float]:
    angles = np.radians(method.directions_deg)
    matrix = feature.graycomatrix(  # type: ignore[no-untyped-call]
        levels, [method.distance_px], angles, symmetric=True
    )
    found = {
        f"glcm_{name}": float(feature.graycoprops(matrix, name).mean())  # type: ignore[no-untyped-call]
        for name in FEATURES
    }
    found["glcm_entropy"] /= math.log(2)  # the paper's is in bits
    return found
