"""What a sensor with fewer bands, or without one of its three dies, would score."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator

from milkspec_head.bands import BANDS, DIE_NAMES
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset, TrainingData
from milkspec_models.errors import InputError
from milkspec_models.learners.catalogue import Candidate
from milkspec_models.learners.search import fit_candidate
from milkspec_models.preprocessing.features import standardising
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.study.results import BandCount, DieChoice, FewerBands
from milkspec_models.study.runner import Runner
from milkspec_models.validation import splits
from milkspec_models.validation.cross_predict import CrossPredictions, cross_predict
from milkspec_models.validation.metrics import rmse

_METHOD = Candidate("gp", "log")  # the first that `train` tries
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18)
_MAX_CANDIDATES = 36  # a finer spectrum is thinned evenly
_MAX_SAMPLES = 300
_MIN_VARIANCE = 1e-8  # of the variance of a band
_REACH = 3.5
_NOISE = 0.2


def submit_fewer_bands(
    dataset: Dataset, groups: Indices, runner: Runner
) -> dict[str, Callable[[], FewerBands]]:
    """By target, a function that gives the errors on five grouped folds once the runner has run."""
    bands_nm, pending = dataset.inputs.wavelengths_nm, {}
    if len(bands_nm) < 2:
        raise InputError("Fewer bands can be tried only on a table with two bands or more.")
    for name in dataset.labels:
        data = dataset.training_data(groups, name)
        sides = splits.target_splits(dataset, groups, name)
        held_out = cross_predict(_EachSensor(bands_nm), data, sides, runner.submit)
        ranked = runner.submit(rank_bands, data, bands_nm)
        pending[name] = partial(_summarise, bands_nm, data.y, held_out, ranked)
    return dict(pending)


class _EachSensor(BaseEstimator):  # type: ignore[misc]
    """Predicts the mean, and then a column for each of `_sensors`. Named features stay in all."""

    def __init__(self, wavelengths_nm: tuple[float, ...]) -> None:
        self.wavelengths_nm = wavelengths_nm

    def fit(self, X: Floats, y: Floats, groups: Indices, replicates: Sequence[Floats]) -> Self:
        all_nm, self.mean_, self.models_ = self.wavelengths_nm, y.mean(), []
        for bands in _sensors(all_nm, rank_bands(TrainingData(X, y, groups, replicates), all_nm)):
            columns = [*bands, *range(len(all_nm), X.shape[1])]
            narrow = TrainingData(X[:, columns], y, groups, [own[:, columns] for own in replicates])
            fold = Fold(narrow, tuple(all_nm[band] for band in bands))
            fit = fit_candidate(fold, 0, _METHOD)
            self.models_.append((columns, fold.rows, fit.entry.program if fit else None))
        return self

    def predict(self, X: Floats) -> Floats:
        mean = np.full((len(X), 1), self.mean_)
        answers = [
            program.run(fill_gaps(X[:, columns], examples)) if program else mean
            for columns, examples, program in self.models_
        ]
        return np.hstack([mean, *answers])


def _sensors(wavelengths_nm: Sequence[float], ranked: Indices) -> list[Indices]:
    """The best few bands, up to all of them; then for each die, without it and with it alone."""
    everything = np.arange(len(wavelengths_nm))
    best = [np.sort(ranked[:count]) for count in _COUNTS if count < len(everything)]
    dies = _find_dies(wavelengths_nm).values()
    return [*best, everything, *(own for die in dies for own in (np.delete(everything, die), die))]


def _summarise(
    bands_nm: Sequence[float],
    labels: Floats,
    held_out: CrossPredictions,
    ranked: Callable[[], Indices],
) -> FewerBands:
    baseline, *errors = (rmse(column, labels) for column in held_out.predicted.T)
    used_nm = [tuple(bands_nm[band] for band in bands) for bands in _sensors(bands_nm, ranked())]
    dies = _find_dies(bands_nm)
    first_die = len(errors) - 2 * len(dies)
    counts = [BandCount(len(used_nm[at]), errors[at], used_nm[at]) for at in range(first_die)]
    choices = [
        DieChoice(die, used_nm[at + 1], errors[at], errors[at + 1])
        for die, at in zip(dies, range(first_die, len(errors), 2), strict=True)
    ]
    return FewerBands(_METHOD.in_words(), baseline, tuple(counts), tuple(choices))


def _find_dies(wavelengths_nm: Sequence[float]) -> dict[str, Indices]:
    die_of = {float(nm): DIE_NAMES[die] for _, nm, die, _ in BANDS}
    dies = np.array([die_of.get(nm, "") for nm in wavelengths_nm])
    if "" in dies or len(set(dies)) < 2:
        return {}
    return {name: np.flatnonzero(dies == name) for name in DIE_NAMES if name in dies}


def rank_bands(data: TrainingData, wavelengths_nm: tuple[float, ...]) -> Indices:
    """Band positions ranked by backward elimination, the most useful first.

    Milk's signal is in small differences between bands that are useless alone, so forward selection
    would miss the pairs that matter.
    """
    fold, few = Fold(data, wavelengths_nm), _evenly(len(data.y), _MAX_SAMPLES)
    x, y = fold.features("log").run(fold.rows[few]), data.y[few]
    x, y = standardising(x).run(x), y - y.mean()
    held_out = [test for _, test in splits.inner_splits(data.groups[few])]
    named = list(range(len(fold.wavelengths_nm), x.shape[1]))
    left = _evenly(len(fold.wavelengths_nm), _MAX_CANDIDATES).tolist()
    gone = []
    while len(left) > 1:
        trials = ([band for band in left if band != dropped] + named for dropped in left)
        gone.append(left.pop(np.argmin([_error(x[:, kept], y, held_out) for kept in trials])))
    return np.array(left + gone[::-1])


def _evenly(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _error(x: Floats, y: Floats, held_out: Sequence[Indices]) -> float:
    """Cross-validated error of kernel ridge regression on whitened bands, from one inverse."""
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    z = np.clip(x @ axes / np.sqrt(variances.clip(0) + _MIN_VARIANCE), -_REACH, _REACH)
    z /= np.sqrt(z.shape[1])
    kernel = 1 + z @ z.T + np.exp(-cdist(z, z, "sqeuclidean") / 2)
    inverse = np.linalg.inv(kernel + _NOISE * np.eye(len(y)))
    weights = inverse @ y
    errors = [np.linalg.solve(inverse[np.ix_(rows, rows)], weights[rows]) for rows in held_out]
    return float(np.sum(np.concatenate(errors) ** 2))
