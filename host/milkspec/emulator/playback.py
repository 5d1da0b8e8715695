"""Rows of a real table as samples for the emulated chip."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from milkspec.emulator.optics import CENTRES_NM, Floats
from milkspec_head.errors import MilkspecError

_CENTRE_TOLERANCE_NM = 10
_BRIGHT = 0.9  # the reflectance of each band's brightest ordinary row
_BRIGHTEST = 1.15  # what a chosen exposure still has room for


def as_reflectances(rows: ArrayLike, wavelengths_nm: Sequence[float]) -> Floats:
    """Rows in any unit, with any of the sensor's bands, as rows of 18 for `EmulatedChip.place`.

    Each column gets a scale of its own, as a white reference would give it. So convert a whole
    table at once, and train on the result rather than on the table. Bands that the table lacks,
    and its empty cells, are filled in from their neighbours.
    """
    table = np.atleast_2d(np.asarray(rows, dtype=float))
    bands = bands_of(wavelengths_nm)
    tops = np.array([_top_of(column) for column in table.T])
    if tops.min() <= 0:
        raise MilkspecError(
            f"The {wavelengths_nm[int(tops.argmin())]:g} nm column has no value above zero, so "
            "the emulator cannot use it: remove it from the table."
        )
    order = np.argsort(bands)
    centres_nm = CENTRES_NM[bands][order]
    played = np.zeros((len(table), 18))
    for filled, row in zip(played, (table * (_BRIGHT / tops))[:, order], strict=True):
        if (known := np.isfinite(row)).any():
            filled[:] = np.interp(CENTRES_NM, centres_nm[known], row[known])
    return np.clip(played, 0, _BRIGHTEST)


def _top_of(column: Floats) -> float:
    """The highest value that is not an outlier, so a saturated row does not set the scale."""
    lit = column[np.isfinite(column) & (column > 0)]
    return float(lit[lit <= 10 * np.median(lit)].max()) if len(lit) else 0.0


def bands_of(wavelengths_nm: Sequence[float]) -> list[int]:
    """The index of the sensor's band for each wavelength."""
    bands: list[int] = []
    for nm in wavelengths_nm:
        band = int(np.abs(CENTRES_NM - nm).argmin())
        if abs(CENTRES_NM[band] - nm) > _CENTRE_TOLERANCE_NM or band in bands:
            known = ", ".join(f"{centre:g}" for centre in CENTRES_NM)
            raise MilkspecError(
                f"The sensor has no separate band for {nm:g} nm: keep only the columns {known}."
            )
        bands.append(band)
    return bands
