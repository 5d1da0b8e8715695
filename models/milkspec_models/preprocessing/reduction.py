"""Finer spectra, as the sensor's 18 bands would see them."""

from collections.abc import Sequence

import numpy as np

from milkspec_head.bands import BAND_WIDTH_NM, WAVELENGTHS_NM
from milkspec_models.arrays import Floats

_MAX_WEIGHT_MISSING = 0.1


def bands_covered(wavelengths_nm: Sequence[float]) -> list[float]:
    """The sensor's bands that a spectrum spans, in steps of at most half a band's width."""
    axis_nm = np.asarray(wavelengths_nm)
    half_nm = BAND_WIDTH_NM / 2

    def covers(centre_nm: float) -> bool:
        below, above = (
            axis_nm[axis_nm <= centre_nm - half_nm],
            axis_nm[axis_nm >= centre_nm + half_nm],
        )
        if not (below.size and above.size):
            return False
        span_nm = axis_nm[(axis_nm >= below[-1]) & (axis_nm <= above[0])]
        return bool(np.diff(span_nm).max() <= half_nm)

    return [float(nm) for nm in WAVELENGTHS_NM if covers(nm)]


def reduce_spectra(
    spectra: Floats, wavelengths_nm: Sequence[float], centres_nm: Sequence[float]
) -> Floats:
    """Each band is a Gaussian mean, or NaN where too much of what lies under it is missing."""
    axis_nm = np.asarray(wavelengths_nm)
    widths_off = (axis_nm[:, None] - np.asarray(centres_nm)) / BAND_WIDTH_NM
    # Spectrometers have uneven steps, so weight each point by the width of its step.
    steps_nm = np.minimum(np.gradient(axis_nm), BAND_WIDTH_NM / 2)
    weights = 0.5 ** ((2 * widths_off) ** 2) * steps_nm[:, None]
    weights /= weights.sum(axis=0)
    present = np.isfinite(spectra) @ weights
    present[present < 1 - _MAX_WEIGHT_MISSING] = np.nan
    reduced: Floats = np.nan_to_num(spectra) @ weights / present
    return reduced
