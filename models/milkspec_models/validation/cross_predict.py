"""The one cross-validation loop, used by `train`, `study`, tuning and explanations."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.validation.splits import Split

# Takes a function and its arguments to call elsewhere, and gives back a way to get the result.
Submit = Callable[..., Callable[[], Any]]


class FittedFold(NamedTuple):
    test: Indices
    predicted: Floats
    estimator: Any  # None if it was fitted elsewhere


class CrossPredictions:
    """Iterating gives each `FittedFold`. A fold is not fitted until it is asked for."""

    def __init__(self, samples: int, folds: Sequence[Callable[[], FittedFold]]) -> None:
        self._samples, self.fits = samples, folds

    def __iter__(self) -> Iterator[FittedFold]:
        return (fold() for fold in self.fits)

    @cached_property
    def predicted(self) -> Floats:
        """For every row, from the fold that held it out."""
        tests, answers, _ = zip(*self, strict=True)
        predicted = np.full((self._samples, *answers[0].shape[1:]), np.nan)
        predicted[np.concatenate(tests)] = np.concatenate(answers)
        return predicted


def cross_predict(
    estimator: Any, data: TrainingData, splits: Sequence[Split], submit: Submit | None = None
) -> CrossPredictions:
    """Fit a clone of the estimator to each split's first side, and predict its second.

    With `submit` the fits are made elsewhere, and only their predictions come back.
    """
    folds = [
        submit(_predict_fold, estimator, data, split)
        if submit
        else cache(partial(_fit_fold, estimator, data, split))
        for split in splits
    ]
    return CrossPredictions(len(data.X), folds)


def fit_clone(estimator: Any, data: TrainingData) -> Any:
    """Groups and replicates go to an estimator that takes them, or to a pipeline's last step."""
    last, prefix = estimator, ""
    if isinstance(estimator, Pipeline):
        last, prefix = estimator[-1], estimator.steps[-1][0] + "__"
    extras = {"groups": data.groups, "replicates": data.replicates}
    taken = {prefix + name: extras[name] for name in extras if has_fit_parameter(last, name)}
    return clone(estimator).fit(data.X, data.y, **taken)


def _fit_fold(estimator: Any, data: TrainingData, split: Split) -> FittedFold:
    train, test = split
    fitted = fit_clone(estimator, data[train])
    return FittedFold(test, np.asarray(fitted.predict(data.X[test]), dtype=float), fitted)


def _predict_fold(estimator: Any, data: TrainingData, split: Split) -> FittedFold:
    return _fit_fold(estimator, data, split)._replace(estimator=None)
