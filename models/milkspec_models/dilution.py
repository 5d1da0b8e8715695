"""How water and fat change a spectrum, and how much spectra vary apart from that.

This is classical calibration, from the contents to the spectrum. It needs few lab values: a
handful of milks with their dilutions give the two directions, and any milk shows the scatter.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats, Indices

WATER, FAT = "added_water_pct", "fat_pct"
MIN_DILUTED_MILKS = 3  # to find the direction of water and test it
_SOLIDS_NOT_FAT = (("snf_pct",), ("protein_pct", "lactose_pct"))
_MAX_WATER_PCT = 90
# Casein scatters light about as much as 1 % of fat does, so skim milk is still white.
_CASEIN_AS_FAT_PCT = 1.0
_SHRINKAGE = 5.0


@dataclass(frozen=True, eq=False)
class Dilution:
    """A direction is None if the lab values cannot show it."""

    water: Floats | None  # the change for each percent of added water, near zero
    fat: Floats | None  # the change for each percent more fat, counting casein as some fat
    centre: Floats  # the spectrum of an ordinary, unwatered milk
    scatter: Floats  # the covariance of everything else


def fit_dilution(spectra: Floats, labels: Mapping[str, Floats], groups: Indices) -> Dilution:
    """`spectra` should be logarithms, in which both moves are nearly straight."""
    water_pct = np.minimum(labels.get(WATER, np.full(len(spectra), np.nan)), _MAX_WATER_PCT)
    causes: dict[str, Floats] = {}
    if _varies(water_pct):
        causes[WATER] = -100 * np.log1p(-water_pct / 100)
        known = np.isfinite(water_pct)
    else:
        solids = next((each for each in _SOLIDS_NOT_FAT if labels.keys() & set(each)), ())
        for name in labels.keys() & set(solids):
            if _varies(labels[name]):
                causes[name] = 100 * (labels[name] / np.nanmean(labels[name]) - 1)
        known = np.full(len(spectra), True)
    if _varies(fat := np.where(known, labels.get(FAT, np.nan), np.nan)):
        fat = np.maximum(fat, 0) / (1 - np.nan_to_num(water_pct) / 100)
        usual = np.nanmedian(fat) + _CASEIN_AS_FAT_PCT
        causes[FAT] = 100 * np.log((fat + _CASEIN_AS_FAT_PCT) / usual)

    # A milk with no lab values counts as an ordinary one, so its fat is part of the scatter.
    columns = [np.nan_to_num(cause) for cause in causes.values()]
    design, spectra = np.column_stack([*columns, np.ones(len(known))])[known], spectra[known]
    slopes = np.linalg.lstsq(_within(design, groups[known]), _within(spectra, groups[known]))[0]
    moves = dict(zip(causes, slopes, strict=False))
    if WATER not in moves and moves.keys() - {FAT}:
        moves[WATER] = -sum(moves.values())  # water thins all the solids alike
    scatter = _covariance(spectra - design @ slopes)
    return Dilution(moves.get(WATER), moves.get(FAT), slopes[-1], scatter)


def _varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def _within(values: Floats, groups: Indices) -> Floats:
    """Subtract most of each group's mean: a milk is best compared with its own dilutions."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), values.shape[1]))
    np.add.at(sums, codes, values)
    shared: Floats = sums * ((1 - 1 / np.sqrt(1 + sizes)) / sizes)[:, None]
    return values - shared[codes]


def _covariance(residuals: Floats) -> Floats:
    """The covariance with a floor, as few samples underestimate its smallest directions."""
    count, bands = residuals.shape
    covariance = residuals.T @ residuals / count
    variances = np.linalg.eigvalsh(covariance)[::-1]
    faint = variances[3 * min(bands, count // 2) // 4]
    floor = max(_SHRINKAGE * bands / count * faint, 1e-9 * variances[0], 1e-18)
    return np.asarray(covariance + floor * np.eye(bands))
