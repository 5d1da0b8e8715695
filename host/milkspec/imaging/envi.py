"""ENVI cubes, mapped into memory rather than read."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from spectral import SpyException
from spectral.io import envi

from milkspec.imaging import limits
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.wording import listed

Values = NDArray[np.float32]  # lines × samples × bands

_AXES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}  # in the order of the file
_REQUIRED = ("samples", "lines", "bands", "data type", "interleave")
_OTHER_UNITS = ("wavenumber", "index", "ghz", "mhz")
_MAX_MICROMETRES = 100  # headers often leave out the unit, and no camera sees light under 100 nm


@dataclass(frozen=True, eq=False)
class Cube:
    header: Path
    data: Path
    shape: tuple[int, int, int]  # lines, samples, bands
    interleave: str
    dtype: np.dtype[Any]
    offset: int
    wavelengths_nm: Floats
    good_bands: NDArray[np.bool_]
    scale: float  # the stored value of a reflectance of 1
    no_data: float | None
    simulated: bool
    byte_order_assumed: bool

    def read(self, lines: slice, bands: NDArray[np.bool_]) -> Values:
        """Some lines, with NaN where there is no reading.

        The map is made anew for each call, so that neither pages nor open files pile up.
        """
        axes = _AXES[self.interleave]
        shape = tuple(self.shape[axis] for axis in axes)
        mapped = np.memmap(self.data, self.dtype, "r", self.offset, shape)
        stored = np.asarray(mapped).transpose(np.argsort(axes))[lines]
        stored = stored if bands.all() else stored[:, :, bands]
        values = stored.astype(np.float32)
        if self.no_data is not None:
            values[stored == self.no_data] = np.nan
        if self.scale != 1:
            values /= self.scale
        return values


def header_of(path: Path) -> Path:
    """The header of a cube, given the path of either its header or its data file."""
    beside = (path.with_suffix(".hdr"), path.with_name(f"{path.name}.hdr"))
    return next(filter(Path.is_file, beside), path)


def open_cube(path: Path) -> Cube:
    path = header_of(path)
    if path.suffix.lower() != ".hdr" or not path.is_file():
        raise MilkspecError(f"{path} is not an ENVI header: give the cube's .hdr file.")
    limits.check_limit(path, path.stat().st_size, limits.MAX_HEADER_BYTES, "bytes")
    try:
        with warnings.catch_warnings(action="ignore"):  # of capitals in the header's keys
            cube = _describe(path, envi.read_envi_header(str(path)))
    except (SpyException, KeyError, ValueError, TypeError):
        raise MilkspecError(
            f"{path} is damaged, or is not the header of an ENVI cube: copy it again, or leave it "
            "out."
        ) from None
    expected = cube.offset + int(np.prod(cube.shape)) * cube.dtype.itemsize
    if (size := cube.data.stat().st_size) != expected:
        raise MilkspecError(
            f"{cube.data} has {size:,} bytes but its header describes {expected:,}: copy both "
            "again, or leave them out."
        )
    return cube


def _describe(path: Path, fields: dict[str, Any]) -> Cube:
    if absent := [key for key in _REQUIRED if key not in fields]:
        raise MilkspecError(f"{path} does not give the cube's {listed(absent)}: add that to it.")
    states_byte_order = "byte order" in fields
    fields = {"byte order": "0"} | fields  # little-endian, as every camera's computer is today
    envi.check_compatibility(fields)
    layout = envi.gen_params(fields)
    lines, samples, bands = shape = layout.nrows, layout.ncols, layout.nbands
    limits.check_limit(path, lines * samples, limits.MAX_PIXELS, "pixels")
    limits.check_limit(path, bands, limits.MAX_BANDS, "bands")
    limits.check_limit(path, lines * samples * bands, limits.MAX_CUBE_VALUES, "values")
    interleave, dtype = str(fields["interleave"]).lower(), np.dtype(layout.dtype)
    scale = float(fields.get("reflectance scale factor", 1))
    if min(*shape, scale) <= 0 or layout.offset < 0 or interleave not in _AXES or dtype.kind == "c":
        raise ValueError
    wavelengths = np.array(fields.get("wavelength", ()), float)
    if wavelengths.shape != (bands,):
        raise MilkspecError(
            f"{path} gives {wavelengths.size} wavelengths for {bands} bands: list them all in it."
        )
    _check_are_wavelengths(path, wavelengths, str(fields.get("wavelength units", "")))
    return Cube(
        header=path,
        data=_data_beside(path, interleave),
        shape=shape,
        interleave=interleave,
        dtype=dtype,
        offset=layout.offset,
        wavelengths_nm=wavelengths * (1000 if wavelengths.max() < _MAX_MICROMETRES else 1),
        good_bands=np.array(fields.get("bbl", [1] * bands), float).reshape(bands) != 0,
        scale=scale,
        no_data=float(fields["data ignore value"]) if "data ignore value" in fields else None,
        simulated=fields.get("simulated") == "true",
        byte_order_assumed=not states_byte_order and dtype.itemsize > 1,
    )


def _check_are_wavelengths(path: Path, numbers: Floats, unit: str) -> None:
    are_positions = numbers[0] in (0, 1) and len(numbers) > 2 and (np.diff(numbers) == 1).all()
    if are_positions or unit.lower() in _OTHER_UNITS:
        held = "position" if are_positions else unit.lower()
        raise MilkspecError(
            f"{path} lists its bands by {held} and not by wavelength: give their wavelengths in "
            "nm there."
        )


def _data_beside(header: Path, interleave: str) -> Path:
    endings = [f".{ending}" for ending in (*envi.KNOWN_EXTS, interleave)]
    for ending in ("", *endings, *map(str.upper, endings)):
        if (data := header.with_name(header.stem + ending)).is_file():
            return data
    raise MilkspecError(f"{header} has no .dat, .raw or .img file beside it: copy that too.")
