"""A row of a study as a fitted estimator, for explanations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.study.features import feature_matrix, feature_names, imputed
from milkspec_models.study.learners import LEARNERS
from milkspec_models.study.outliers import is_outlier, normality
from milkspec_models.study.results import Recipe
from milkspec_models.validation.splits import find_grouping


@dataclass(frozen=True, eq=False)
class Refit:
    estimator: Any  # scikit-learn's or XGBoost's own; `estimator.predict(x)` is in the lab's unit
    feature_names: tuple[str, ...]  # a band is named by its wavelength
    x: Floats  # every sample of the dataset × features, with gaps filled
    kept: Indices  # the rows of `x` that it learnt from
    removed: Indices  # the outliers that it did not


def refit(dataset: Dataset, recipe: Recipe, samples: Indices | None = None) -> Refit:
    """Run the recipe on these rows of the dataset, by default on all that have a lab value.

    Given `found.samples[found.folds != k]`, it is the very model that predicted fold k.
    """
    x, y = feature_matrix(dataset, recipe.features), dataset.labels[recipe.target]
    samples = np.arange(len(y)) if samples is None else samples
    kept = samples = samples[np.isfinite(y[samples])]
    if recipe.contamination:
        kept = samples[~is_outlier(normality(x[samples]), recipe.contamination)]
    x, groups = imputed(x, kept), find_grouping(dataset).groups
    fit = LEARNERS[recipe.learner].fit
    estimator = fit(x[kept], y[kept], groups[kept], **dict(recipe.settings))
    names = feature_names(dataset, recipe.features)
    return Refit(estimator, names, x, kept, np.setdiff1d(samples, kept))
