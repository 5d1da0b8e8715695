"""How water and fat change a spectrum, and how much spectra vary apart from that.

This is classical calibration, from the contents to the spectrum. It needs few lab values: a
handful of milks with their dilutions give the two directions, and any milk shows the scatter.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats, Indices

WATER, FAT = "added_water_pct", "fat_pct"
UNWATERED_PCT = 90  # of the milk at an intake, unless told otherwise
MIN_DILUTED_MILKS = 3  # to find the direction of water and test it
_SOLIDS_NOT_FAT = (("snf_pct",), ("protein_pct", "lactose_pct"))
_MAX_WATER_PCT = 90
# Casein scatters light about as much as 1 % of fat does, so skim milk is still white.
_CASEIN_AS_FAT_PCT = 1.0
_SHRINKAGE = 2.0
_WITHIN_AS_MILKS = 60


@dataclass(frozen=True, eq=False)
class Dilution:
    """A direction is None if the lab values cannot show it."""

    water: Floats | None  # the change for each percent of added water, near zero
    fat: Floats | None  # the change for each percent more fat, counting casein as some fat
    centre: Floats  # the spectrum of an ordinary, unwatered milk
    scatter: Floats  # the covariance of everything else


def thinning(water_pct: Floats) -> Floats:
    """Added water on the scale on which it moves a spectrum evenly. Near 0 it is the percentage."""
    return np.asarray(-100 * np.log1p(-np.minimum(water_pct, _MAX_WATER_PCT) / 100))


def percent_of(thinned: float) -> float:
    """The inverse of `thinning`."""
    return -100 * math.expm1(-thinned / 100)


def richness(fat_pct: Floats, water_pct: Floats) -> Floats:
    """The fat before any water went in, on a like scale. It is 0 for ordinary milk, or no value."""
    water_pct = np.nan_to_num(np.minimum(water_pct, _MAX_WATER_PCT))
    scatterers = np.maximum(fat_pct, 0) / (1 - water_pct / 100) + _CASEIN_AS_FAT_PCT
    known = np.isfinite(scatterers)
    if not known.any():
        return np.zeros(len(known))
    # A plan may add cream to its watered mixes, which no supplier does.
    usual = np.median(scatterers[known & (water_pct == water_pct[known].min())])
    return np.where(known, 100 * np.log(scatterers / usual), 0)


def fit_dilution(spectra: Floats, labels: Mapping[str, Floats], groups: Indices) -> Dilution:
    """`spectra` should be logarithms, in which both moves are nearly straight."""
    water_pct = labels.get(WATER, np.full(len(spectra), np.nan))
    causes: dict[str, Floats] = {}
    if _varies(water_pct):
        causes[WATER] = thinning(water_pct)
        known = np.isfinite(water_pct)
    else:
        solids = next((each for each in _SOLIDS_NOT_FAT if labels.keys() & set(each)), ())
        for name in labels.keys() & set(solids):
            if _varies(labels[name]):
                causes[name] = 100 * (labels[name] / np.nanmean(labels[name]) - 1)
        known = np.full(len(spectra), True)
    if _varies(fat := np.where(known, labels.get(FAT, np.nan), np.nan)):
        causes[FAT] = richness(fat, water_pct)

    # A milk with no lab values counts as an ordinary one, so its fat is part of the scatter.
    columns = [np.nan_to_num(cause) for cause in causes.values()]
    design, spectra = np.column_stack([*columns, np.ones(len(known))])[known], spectra[known]
    slopes = np.linalg.lstsq(_within(design, groups[known]), _within(spectra, groups[known]))[0]
    moves = dict(zip(causes, slopes, strict=False))
    if WATER not in moves and moves.keys() - {FAT}:
        moves[WATER] = -sum(moves.values())  # water thins all the solids alike
    scatter = _covariance(spectra - design @ slopes, groups[known])
    return Dilution(moves.get(WATER), moves.get(FAT), slopes[-1], scatter)


def _varies(values: Floats) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def _within(values: Floats, groups: Indices) -> Floats:
    """Subtract most of each group's mean: a milk is best compared with its own dilutions."""
    means, sizes = _group_means(values, groups)
    return np.asarray(values - means * (1 - 1 / np.sqrt(1 + sizes)))


def _covariance(residuals: Floats, groups: Indices) -> Floats:
    """With a floor, as few samples underestimate its smallest directions.

    A milk's mixes share a white reference, so few milks show little of how that varies. But the
    white standard is put in as a tube is, and every mix shows how that varies.
    """
    count, bands = residuals.shape
    covariance = residuals.T @ residuals / count
    variances = np.linalg.eigvalsh(covariance)[::-1]
    faint = variances[3 * min(bands, count // 2) // 4]
    floor = max(_SHRINKAGE * bands / count * faint, 1e-9 * variances[0], 1e-18)
    own, milks = residuals - _group_means(residuals, groups)[0], len(np.unique(groups))
    within = own.T @ own / max(count - milks, 1)
    return np.asarray(covariance + _WITHIN_AS_MILKS / milks * within + floor * np.eye(bands))


def _group_means(values: Floats, groups: Indices) -> tuple[Floats, Indices]:
    """For each row, its group's mean and size."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), values.shape[1]))
    np.add.at(sums, codes, values)
    return sums[codes] / sizes[codes, None], sizes[codes, None]
