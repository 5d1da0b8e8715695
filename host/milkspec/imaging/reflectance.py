"""A cube's reflectance, (I - D) / (W - D), a few lines at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from milkspec.imaging.envi import Cube, Values
from milkspec_head.errors import MilkspecError

_BLOCK_VALUES = 1_000_000


def check_reference(cube: Cube, reference: Cube) -> None:
    if reference.shape[1:] != cube.shape[1:] or not np.allclose(
        reference.wavelengths_nm, cube.wavelengths_nm, atol=0.05
    ):
        raise MilkspecError(
            f"{reference.header} differs from {cube.header} in its width or its wavelengths: take "
            "the references with the cube's settings."
        )


class Reflectance:
    """Converts a cube's counts to reflectance.

    A reference of the cube's size is applied pixel by pixel. Any other is averaged over its lines,
    as suits a line scanner. Without references, the cube already holds reflectance.
    """

    def __init__(
        self, cube: Cube, white: Cube | None, dark: Cube | None, bands: NDArray[np.bool_]
    ) -> None:
        self._cube, self._white, self._dark, self._bands = cube, white, dark, bands
        self._step = max(1, _BLOCK_VALUES // (cube.shape[1] * cube.shape[2]))
        self._mean_lines = {
            reference: self._mean_line(reference)
            for reference in (white, dark)
            if reference and reference.shape != cube.shape
        }

    def blocks(self, start: int, stop: int) -> Iterator[tuple[slice, Values]]:
        for lines in self._slices(start, stop):
            values = self._cube.read(lines, self._bands)
            if self._white:
                dark = self._level(self._dark, lines) if self._dark else np.float32(0)
                span = self._level(self._white, lines) - dark
                span[span <= 0] = np.nan  # a dead pixel
                values -= dark
                values /= span
            yield lines, values

    def _slices(self, start: int, stop: int) -> Iterator[slice]:
        return (slice(at, min(at + self._step, stop)) for at in range(start, stop, self._step))

    def _level(self, reference: Cube, lines: slice) -> Values:
        if reference in self._mean_lines:
            return self._mean_lines[reference]
        return reference.read(lines, self._bands)

    def _mean_line(self, reference: Cube) -> Values:
        count = reference.shape[0]
        sums = (
            reference.read(lines, self._bands).sum(axis=0, dtype=float)
            for lines in self._slices(0, count)
        )
        return np.asarray(sum(sums) / count, np.float32)
