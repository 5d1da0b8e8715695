"""How far a sample is from those a model was trained on."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Reduce, Scale
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.preprocessing.imputation import fill_gaps

_ACCEPTED_SHARE = 0.98  # the share of held-out samples that the limit lets through
# The limit in median distances. The lower bound serves small tables; the upper keeps a few wild
# spectra in the table from making every sample ordinary.
_LIMIT_RANGE = (1.8, 5.0)
# The lower bound rises by this divided by the number of groups: a few days show little of how days
# differ.
_UNSEEN_GROUPS = 6.0
_BAND_SPREADS = 2.5  # one band this far out counts as much as the usual distance
_MIN_BAND_SPREAD = 0.02  # in the logarithm


class Distance(BaseEstimator):  # type: ignore[misc]
    """`distance_program` as an estimator, so that it can be cross-validated."""

    def __init__(self, wavelengths_nm: tuple[float, ...]) -> None:
        self.wavelengths_nm = wavelengths_nm

    def fit(self, X: Floats, y: Any, groups: Indices, replicates: Sequence[Floats]) -> Self:
        fold = Fold(TrainingData(X, y, groups, replicates), self.wavelengths_nm)
        self.program_, self.examples_ = distance_program(fold), fold.rows
        return self

    def predict(self, X: Floats) -> Floats:
        return self.program_.run(fill_gaps(X, self.examples_))[:, 0]


def distance_program(fold: Fold) -> Program:
    """The Mahalanobis distance of the log spectrum, or that of its farthest band if greater.

    The bands catch what the components have no direction for, such as a band that never varied.
    """
    components, features = fold.principal_components("log"), fold.features("log")
    count = len(components.strengths)
    mean = weighted_sum(np.full(count, 1 / count))
    overall = followed_by(components.program, Apply("square"), mean, Apply("sqrt"))

    x = features.run(fold.rows)
    spread = np.maximum(x.std(axis=0), _MIN_BAND_SPREAD * np.abs(x.mean(axis=0)) + 1e-12)
    bands = len(fold.wavelengths_nm)
    spread[:bands] = np.maximum(spread[:bands], _MIN_BAND_SPREAD)
    each = followed_by(features, Scale(x.mean(axis=0), 1 / (_BAND_SPREADS * spread)), Apply("abs"))
    return followed_by(side_by_side([overall, each]), Reduce("largest"))


def novelty_limit(held_out_distances: Floats, groups: Indices | None = None) -> float:
    """The distance past which a sample is unknown. Without `groups`, each sample is its own."""
    usual = max(float(np.median(held_out_distances)), 0.5)
    count = len(held_out_distances if groups is None else np.unique(groups))
    least = min(_LIMIT_RANGE[0] + _UNSEEN_GROUPS / count, _LIMIT_RANGE[1])
    limit = np.quantile(held_out_distances, _ACCEPTED_SHARE, method="higher")
    return float(np.clip(limit, least * usual, _LIMIT_RANGE[1] * usual))
