"""Hyperspectral cubes: find the sample by spectral angle, crop to it, and average a grid of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from milkspec.imaging.captures import Progress, check_alike, find_files, measure_all
from milkspec.imaging.envi import Cube, header_of, open_cube
from milkspec.imaging.labels import Labelling, label_images
from milkspec.imaging.limits import MAX_BANDS, check_option
from milkspec.imaging.reflectance import Reflectance, check_reference
from milkspec.imaging.table import FeatureTable, Parts, tabulate
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.wording import named

Mask = NDArray[np.bool_]
Shot = tuple[Cube, Cube | None, Cube | None]  # with its white and dark references

_WHITE, _DARK = "WHITEREF_", "DARKREF_"  # before the cube's name, as Specim's cameras save them
_SPOT_SHARE = 0.05  # of the height and of the width
_MAX_SPOT_PX = 32


@dataclass(frozen=True)
class CubeMethod:
    """The angle and the margin are the jam paper's."""

    white: Path | None = None
    dark: Path | None = None
    spot: tuple[float, float] = (0.5, 0.5)  # on the sample, as shares across and down
    angle_rad: float = 0.2
    margin: float = 0.1
    grid: int = 1
    smooth_bands: int = 1
    unit_length: bool = True
    range_nm: tuple[float, float] = (190, 2600)  # the range that the table reader accepts as bands

    def __post_init__(self) -> None:
        for share in self.spot:
            check_option("spot", share, 0, 1)
        for nm in self.range_nm:
            check_option("range", nm, 190, 2600)
        check_option("angle", self.angle_rad, 0.001, 3.2)
        check_option("margin", self.margin, 0, 0.45)
        check_option("grid", self.grid, 1, 32)
        check_option("smooth", self.smooth_bands, 1, MAX_BANDS)


def extract_cubes(
    files: Sequence[Path],
    method: CubeMethod,
    labelling: Labelling,
    progress: Progress | None = None,
) -> FeatureTable:
    paths = _without_references(find_files(files, [".hdr"]), method)
    shots = [_open_shot(path, method) for path in paths]
    check_alike(paths, [f"has {'a' if white else 'no'} white reference" for _, white, _ in shots])
    check_alike(paths, [f"has {'a' if dark else 'no'} dark reference" for _, _, dark in shots])
    raw = [not white and cube.dtype.kind != "f" and cube.scale == 1 for cube, white, _ in shots]
    check_alike(paths, ["holds raw counts" if each else "holds reflectance" for each in raw])
    _check_same_bands([cube for cube, _, _ in shots], method)
    labels = label_images(paths, labelling)
    if assumed := [c.header.name for shot in shots for c in shot if c and c.byte_order_assumed]:
        names = named(list(dict.fromkeys(assumed)))
        note = f"No byte order is given in {names}, so little-endian was assumed."
        labels = replace(labels, notes=[*labels.notes, note])
    if all(raw):
        note = "These look like raw counts, which change with the light: give --white and --dark."
        labels = replace(labels, notes=[*labels.notes, note])
    if method.unit_length or all(raw):
        # Values between 0 and 1 would otherwise be taken for reflectance, and suit a head.
        labels = replace(labels, columns={**labels.columns, "inputs": ["unstated"] * len(paths)})
    measured = measure_all(lambda shot: _measure(shot, method), shots, progress)
    return tabulate(labels, measured, [cube.simulated for cube, _, _ in shots])


def _without_references(paths: Sequence[Path], method: CubeMethod) -> list[Path]:
    given = {header_of(path).resolve() for path in (method.white, method.dark) if path}
    cubes = [
        path
        for path in dict.fromkeys(map(header_of, paths))
        if path.resolve() not in given and not path.name.startswith((_WHITE, _DARK))
    ]
    if not cubes:
        raise MilkspecError("These are only white and dark references: give the samples' cubes.")
    return cubes


def _open_shot(path: Path, method: CubeMethod) -> Shot:
    def reference(given: Path | None, prefix: str) -> Cube | None:
        beside = path.with_name(prefix + path.name)
        if not given and not beside.is_file():
            return None
        check_reference(cube, opened := open_cube(given or beside))
        return opened

    cube = open_cube(path)
    white, dark = reference(method.white, _WHITE), reference(method.dark, _DARK)
    if dark and not white:
        raise MilkspecError(f"{path} has a dark reference but no white one: give --white.")
    return cube, white, dark


def _check_same_bands(cubes: Sequence[Cube], method: CubeMethod) -> None:
    kinds: dict[tuple[str, ...], str] = {}
    traits = []
    for cube in cubes:
        names = tuple(_band_names(cube, method))
        trait = f"has {len(names)} bands from {names[0]} to {names[-1]} nm"
        if trait in kinds.values():
            trait += " at other steps"
        traits.append(kinds.setdefault(names, trait))
    check_alike([cube.header for cube in cubes], traits)


def _bands_used(cube: Cube, method: CubeMethod) -> Mask:
    lowest_nm, highest_nm = sorted(method.range_nm)
    used = (
        cube.good_bands & (cube.wavelengths_nm >= lowest_nm) & (cube.wavelengths_nm <= highest_nm)
    )
    if used.sum() <= method.smooth_bands:
        raise MilkspecError(
            f"{cube.header} has only {used.sum()} good bands from {lowest_nm:g} to {highest_nm:g} "
            "nm: widen --range, or give a smaller --smooth."
        )
    return used


def _band_names(cube: Cube, method: CubeMethod) -> list[str]:
    centres_nm = _smooth(cube.wavelengths_nm[_bands_used(cube, method)], method)
    names = [f"{round(nm, 2):g}" for nm in centres_nm.tolist()]
    if len(set(names)) < len(names):
        raise MilkspecError(f"{cube.header} gives two bands the same wavelength: correct its list.")
    return names


def _smooth(values: Floats, method: CubeMethod) -> Floats:
    """A moving average over whole windows only, so that no band is made up at the ends."""
    return np.asarray(sliding_window_view(values, method.smooth_bands).mean(axis=1))


def _measure(shot: Shot, method: CubeMethod) -> Parts:
    cube = shot[0]
    reflectance = Reflectance(*shot, _bands_used(cube, method))
    mask = _sample_mask(cube, reflectance, method)
    down, across = (_cell_edges(np.flatnonzero(mask.any(axis)), method) for axis in (1, 0))
    names = _band_names(cube, method)
    parts = {}
    for row, (top, bottom) in enumerate(pairwise(down), 1):
        cells = [slice(left, right) for left, right in pairwise(across)]
        pixels = [int(mask[top:bottom, cell].sum()) for cell in cells]
        if not all(pixels):
            raise MilkspecError(
                f"Cell r{row}c{pixels.index(0) + 1} of {cube.header} holds none of the sample: "
                "give a coarser --grid, a wider --angle or another --spot."
            )
        sums = sum(
            np.array([values[:, cell][mask[lines, cell]].sum(0, float) for cell in cells])
            for lines, values in reflectance.blocks(top, bottom)
        )
        for column, mean in enumerate(sums / np.array(pixels)[:, None], 1):
            spectrum = _smooth(mean, method)
            if method.unit_length:
                spectrum /= np.linalg.norm(spectrum)
            part = f"r{row}c{column}" if method.grid > 1 else ""
            parts[part] = dict(zip(names, spectrum.tolist(), strict=True))
    return parts


def _sample_mask(cube: Cube, reflectance: Reflectance, method: CubeMethod) -> Mask:
    """The largest connected area within the angle: one stray pixel must not stretch the crop."""
    direction = _spot_direction(cube, reflectance, method)
    least_cosine = math.cos(min(method.angle_rad, math.pi))
    close = np.zeros(cube.shape[:2], bool)
    for lines, values in reflectance.blocks(0, cube.shape[0]):
        lengths = np.sqrt(np.einsum("lsb,lsb->ls", values, values))
        close[lines] = np.einsum("lsb,b->ls", values, direction) > least_cosine * lengths
    areas, count = ndimage.label(close, np.ones((3, 3)))
    if not count:
        raise MilkspecError(
            f"No pixel of {cube.header} is like the spot on the sample: widen --angle, or leave "
            "out noisy bands with --range."
        )
    return np.asarray(areas == 1 + np.bincount(areas[close])[1:].argmax())


def _spot_direction(
    cube: Cube, reflectance: Reflectance, method: CubeMethod
) -> NDArray[np.float32]:
    """The median spectrum around the spot, at unit length. A median ignores glints."""

    def around(share: float, size: int) -> tuple[int, int]:
        centre, reach = round(share * (size - 1)), min(int(_SPOT_SHARE * size), _MAX_SPOT_PX)
        return max(centre - reach, 0), min(centre + reach + 1, size)

    across = slice(*around(method.spot[0], cube.shape[1]))
    blocks = reflectance.blocks(*around(method.spot[1], cube.shape[0]))
    spectra = np.vstack([np.concatenate(values[:, across]) for _, values in blocks])
    spectra = spectra[np.isfinite(spectra).all(axis=1)]
    if not len(spectra) or not (median := np.median(spectra, axis=0)).any():
        raise MilkspecError(
            f"{cube.header} has no spectrum at the spot on the sample: check that white is "
            "brighter than dark in every band of --range, or give another --spot."
        )
    return np.asarray(median / np.linalg.norm(median), np.float32)


def _cell_edges(occupied: NDArray[np.intp], method: CubeMethod) -> list[int]:
    first, last = occupied[[0, -1]].tolist()
    margin = int(method.margin * (last + 1 - first))
    start, length = first + margin, last + 1 - first - 2 * margin
    return [start + length * cell // method.grid for cell in range(method.grid + 1)]
