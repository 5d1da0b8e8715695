"""How well each input follows a target and repeats within a preparation (honey paper, 2.6)."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset

_MIN_PREPARATIONS = 3


class Repeatability(NamedTuple):
    spearman: float  # of the preparations' means with the target
    pearson: float
    median_cv_pct: float
    icc: float  # ICC(1,1)
    between_within: float  # the SD of the means over the pooled SD within preparations
    utility: float  # |spearman| × ln(1 + between_within) × icc


def rank_inputs(dataset: Dataset, target: str) -> dict[str, Repeatability]:
    """By input, the most useful first."""
    values, readings = _preparations(dataset, target)
    if len(readings) < _MIN_PREPARATIONS or max(map(len, readings)) < 2:
        raise MilkspecError(
            f"Repeatability needs at least {_MIN_PREPARATIONS} preparations and repeated "
            "readings: give the repeats of each the same group, or the same sample_id."
        )
    inputs = dataset.inputs
    names = [*(f"{nm:g}" for nm in inputs.wavelengths_nm), *inputs.features]
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {
            name: _assess(values, [rows[:, column] for rows in readings])
            for column, name in enumerate(names)
        }
    return dict(sorted(found.items(), key=lambda item: -np.nan_to_num(item[1].utility, nan=-1)))


def _preparations(dataset: Dataset, target: str) -> tuple[Floats, list[Floats]]:
    """A sample's own replicates if it has any, or else the rows of one group and one value."""
    owners = dataset.sample_ids if dataset.replicates else dataset.groups
    found: dict[tuple[Hashable, float], list[Floats]] = defaultdict(list)
    for place, value in enumerate(dataset.labels[target].tolist()):
        if np.isfinite(value):
            rows = (dataset.replicates or dataset.rows)[place]
            found[owners and owners[place], value].append(rows)
    return np.array([value for _, value in found]), [np.vstack(rows) for rows in found.values()]


def _assess(values: Floats, readings: Sequence[Floats]) -> Repeatability:
    readings = [each[np.isfinite(each)] for each in readings]
    values = values[[each.size > 0 for each in readings]]
    readings = [each for each in readings if each.size]
    counts = np.array([each.size for each in readings])
    if len(counts) < _MIN_PREPARATIONS or counts.max() < 2:
        return Repeatability(*[np.nan] * len(Repeatability._fields))
    means = np.array([each.mean() for each in readings])
    squares = np.array([each.var() * each.size for each in readings])

    # One-way analysis of variance, with the effective size of unequal preparations.
    total, freedom = counts.sum(), len(counts) - 1
    within = squares.sum() / (total - len(counts))
    between = counts @ (means - counts @ means / total) ** 2 / freedom
    size = (total - counts @ counts / total) / freedom
    icc = (between - within) / (between + (size - 1) * within)

    rated = (counts > 1) & (means != 0)
    cvs = np.sqrt(squares[rated] / (counts[rated] - 1)) / np.abs(means[rated])
    # An input that never differs within a preparation has no finite ratio, and is not ranked.
    separation = means.std(ddof=1) / np.sqrt(within) if within else np.nan
    spearman = np.corrcoef(rankdata(values), rankdata(means))[0, 1]
    return Repeatability(
        spearman=float(spearman),
        pearson=float(np.corrcoef(values, means)[0, 1]),
        median_cv_pct=100 * float(np.median(cvs)) if cvs.size else np.nan,
        icc=float(icc),
        between_within=float(separation),
        utility=float(abs(spearman) * np.log1p(separation) * icc),
    )
