"""The honey paper's 102 descriptors (its Table 2), from three 256-bin histograms.

An 8-bit channel's histogram holds all that these statistics need, so they equal the per-pixel ones.
"""

import math

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

# Patterns for `--feature`.
FAMILIES = {
    "location": "[RGB]_[mp]*",
    "dispersion": "[RGB]_spread_*",
    "shape": "[RGB]_shape_*",
    "information": "[RGB]_info_*",
    "inter-channel": "[RG][GB]_*",
}

_LEVELS = np.arange(256)
_PERCENTILES = (1, 5, 10, 25, 75, 90, 95, 99)
_COMPARED = ("mean", "median", "mode", "p10", "p25", "p75", "p90")
_UNSTABLE_IN_BLUE = ("mode", "p10", "p25")  # often zero in dark honey
_MIN_DIVISOR = 0.5  # level 0 stands for anything below this


def describe(histograms: Counts) -> dict[str, float]:
    """`histograms` has a row each for red, green and blue."""
    channels = dict(zip("RGB", map(_describe_channel, histograms), strict=True))
    found = {f"{c}_{name}": value for c in channels for name, value in channels[c].items()}
    for first, second in ("RG", "RB", "GB"):
        for name in _COMPARED:
            one, other = channels[first][name], channels[second][name]
            found[f"{first}{second}_diff_{name}"] = one - other
            if second != "B" or name not in _UNSTABLE_IN_BLUE:
                found[f"{first}{second}_ratio_{name}"] = one / max(other, _MIN_DIVISOR)
    return found


def _describe_channel(counts: Counts) -> dict[str, float]:
    pixels = int(counts.sum())
    shares = counts / pixels
    mean = float(shares @ _LEVELS)
    variance, third, fourth = (float(shares @ (_LEVELS - mean) ** power) for power in (2, 3, 4))
    median, *percentiles = _percentiles(counts, (50, *_PERCENTILES))
    p = dict(zip(_PERCENTILES, percentiles, strict=True))
    skewness, kurtosis = _shape(pixels, variance, third, fourth)
    above_half = np.flatnonzero(2 * counts >= counts.max())
    filled = shares[counts > 0]
    return {
        "mean": mean,
        "median": median,
        "mode": float(counts.argmax()),
        **{f"p{percent:02}": level for percent, level in p.items()},
        "spread_variance": variance,
        "spread_sd": math.sqrt(variance),
        "spread_iqr": p[75] - p[25],
        "spread_p95_p05": p[95] - p[5],
        "spread_p99_p01": p[99] - p[1],
        "spread_fwhm": float(np.ptp(above_half) + 1),
        "shape_skewness": skewness,
        "shape_kurtosis": kurtosis,
        "info_entropy": float(filled @ np.log2(1 / filled)),
        "info_energy": float(shares @ shares),
        "info_peak_height": float(shares.max()),
    }


def _percentiles(counts: Counts, percents: tuple[int, ...]) -> list[float]:
    """Interpolated between neighbouring ranks, as numpy does on the pixels."""
    ends = counts.cumsum()
    ranks = (ends[-1] - 1) * np.array(percents) / 100
    below, above = np.searchsorted(ends, [np.floor(ranks), np.ceil(ranks)], side="right")
    return list(map(float, below + (above - below) * (ranks % 1)))


def _shape(n: int, variance: float, third: float, fourth: float) -> tuple[float, float]:
    """Skewness and excess kurtosis, corrected for bias (G1 and G2)."""
    if n < 4 or variance == 0:
        return math.nan, math.nan
    skewness = third / variance**1.5 * math.sqrt(n * (n - 1)) / (n - 2)
    kurtosis = ((n + 1) * (fourth / variance**2 - 3) + 6) * (n - 1) / ((n - 2) * (n - 3))
    return skewness, kurtosis
