"""Simulated images with a planted signal, to try the recipes on. They show no real accuracy."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, PngImagePlugin
from spectral.io import envi

from milkspec.imaging.pictures import SIMULATED
from milkspec_models.arrays import Floats

_PHOTO_PX = 640
_CUBE_PX = 32
_CUBE_NM = np.arange(400.0, 1001.0, 10.0)
_PIGMENT_NM = {"amber": 470, "blush": 510, "crimson": 550, "damson": 590}  # by made-up cultivar
_MICROGRAPH_PX = 256
_GRAIN_RADIUS_PX = {"fine": 4.0, "medium": 5.5, "coarse": 7.5}


def write_photos(folder: Path, replicates: int, seed: int) -> Iterator[Path]:
    """In `syrup_pct/`. Syrup lightens the honey; each mixture is a little off its nominal level."""
    random = np.random.default_rng(seed)
    axis = np.linspace(-1, 1, _PHOTO_PX)
    radius = np.hypot(axis[:, None], axis)
    shading = ((1 - 0.03 * radius**2) * np.where(radius < 0.15, 0.7, 1))[..., None]
    grain = random.normal(0, 4, (_PHOTO_PX, _PHOTO_PX, 3))
    for syrup_pct in range(0, 51, 5):
        mixed_pct = syrup_pct + random.normal(0, 1)
        colour = np.array([208, 184, 2]) + mixed_pct * np.array([0.15, 0.4, 0.6])
        for replicate in range(1, replicates + 1):
            levels = shading * (colour + random.normal(0, 0.2, 3)) + random.permutation(grain)
            path = _place(folder, f"{syrup_pct:02}/{replicate:02}.jpg")
            _picture(levels).save(path, quality=92, comment=SIMULATED)
            yield path


def write_cubes(folder: Path, replicates: int, seed: int) -> Iterator[Path]:
    """In `cultivar/sugar_pct/`, as raw counts, with white.hdr and dark.hdr above them.

    Sugar takes the place of water, which absorbs at 970 nm. The jam lies on a white dish.
    """
    random = np.random.default_rng(seed)
    dark = random.normal(200, 5, (1, _CUBE_PX, len(_CUBE_NM)))
    lamp = 3000 * _band(750, 300) * np.linspace(0.8, 1, _CUBE_PX)[:, None]
    _save_cube(_place(folder, "dark.hdr"), dark)
    _save_cube(_place(folder, "white.hdr"), dark + lamp)
    places = np.indices((_CUBE_PX, _CUBE_PX)) / _CUBE_PX
    for cultivar, sugar_pct in product(_PIGMENT_NM, range(25, 76, 5)):
        water = 1 - (sugar_pct + random.normal(0, 1)) / 100
        absorbance = 2 * _band(_PIGMENT_NM[cultivar], 90) + water * _band(970, 40)
        for replicate in range(1, replicates + 1):
            on_jam = np.hypot(*(places - random.uniform(0.45, 0.55, (2, 1, 1)))) < 0.4
            jam = random.uniform(0.5, 0.7) * np.exp(-absorbance)
            counts = dark + lamp * np.where(on_jam[..., None], jam, 0.9)
            path = _place(folder, f"{cultivar}/{sugar_pct}/{replicate:02}.hdr")
            _save_cube(path, random.normal(counts, 15))
            yield path


def write_micrographs(folder: Path, replicates: int, seed: int) -> Iterator[Path]:
    """In `powder/`. The powders differ in the size of their grains."""
    random = np.random.default_rng(seed)
    comment = PngImagePlugin.PngInfo()
    comment.add_text("comment", SIMULATED)
    for powder, replicate in product(_GRAIN_RADIUS_PX, range(1, replicates + 1)):
        field = Image.new("L", (_MICROGRAPH_PX, _MICROGRAPH_PX), 40)
        pen = ImageDraw.Draw(field)
        for centre in random.uniform(0, _MICROGRAPH_PX, (random.integers(140, 160), 2)).tolist():
            radius = _GRAIN_RADIUS_PX[powder] * random.lognormal(0, 0.25)
            pen.circle(centre, radius, fill=int(random.integers(110, 230)))
        path = _place(folder, f"{powder}/{replicate:02}.png")
        _picture(random.normal(np.asarray(field), 4)).save(path, pnginfo=comment)
        yield path


def _band(centre_nm: float, width_nm: float) -> Floats:
    return np.exp(-0.5 * ((_CUBE_NM - centre_nm) / width_nm) ** 2)


def _picture(levels: Floats) -> Image.Image:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def _place(folder: Path, name: str) -> Path:
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def _save_cube(header: Path, counts: Floats) -> None:
    fields = {"wavelength": _CUBE_NM.tolist(), "wavelength units": "nm", "simulated": "true"}
    stored = counts.round().astype(np.uint16)
    envi.save_image(str(header), stored, interleave="bil", ext=".raw", metadata=fields)
