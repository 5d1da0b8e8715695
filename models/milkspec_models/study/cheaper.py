"""What a sensor with fewer bands, or without one of its three dies, would score."""

from collections.abc import Sequence
from dataclasses import replace

import joblib
import numpy as np

from milkspec_head.bands import BANDS, DIE_NAMES
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.fold import Fold
from milkspec_models.learners.lesson import Lesson
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.search import LEARNERS, Candidate, rmse
from milkspec_models.study.band_selection import rank_bands
from milkspec_models.study.cache import digest
from milkspec_models.study.results import BandCount, CheaperSensors, DieChoice
from milkspec_models.study.trial import Answers, Trial
from milkspec_models.study.workshop import Job

_METHOD = Candidate("gp", "log")  # the first that `train` tries
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18)
_FOLD_S = 1.0


class CheaperTrial:
    """Bands are ranked on each fold's training side. Named features stay in every model."""

    def __init__(self, dataset: Dataset, groups: Indices, target: str) -> None:
        self._bands_nm = np.array(dataset.inputs.wavelengths_nm)
        if len(self._bands_nm) < 2:
            raise MilkspecError("Fewer bands can be tried only on a table with two bands or more.")
        self._trial = trial = Trial(dataset, groups, target, "group5")
        self._counts = [count for count in _COUNTS if count < len(self._bands_nm)]
        self._dies = _find_dies(self._bands_nm)
        everything = np.arange(len(self._bands_nm))
        others = [np.setdiff1d(everything, die) for die in self._dies.values()]
        fixed = [everything, *others, *self._dies.values()]

        dataset = replace(dataset, labels={target: dataset.labels[target]}, columns={}, notes=())
        name, cost_s = joblib.hash((dataset, groups), "sha1"), _FOLD_S * effort(len(trial.samples))
        self._ranking = Job(digest("rank", name), cost_s / 2, _rank, (dataset, groups, target))
        self._folds = {}
        for fold in np.unique(trial.folds):
            split = trial.samples[trial.folds != fold], trial.samples[trial.folds == fold]
            arguments = dataset, groups, target, *split, self._counts, fixed
            self._folds[fold] = Job(digest("bands", name, int(fold)), cost_s, _predict, arguments)
        self.jobs = [self._ranking, *self._folds.values()]

    def result(self, answers: Answers) -> CheaperSensors:
        reference, folds = self._trial.reference, self._trial.folds
        sensors = len(self._counts) + 1 + 2 * len(self._dies)
        predicted, baseline = np.empty((sensors, len(folds))), np.empty(len(folds))
        for fold, job in self._folds.items():
            predicted[:, folds == fold] = answers[job.key].reshape(sensors, -1)
            baseline[folds == fold] = reference[folds != fold].mean()
        errors = iter([rmse(values, reference) for values in predicted])
        ranked = answers[self._ranking.key].astype(int)
        choices = [
            *(np.sort(ranked[:count]) for count in self._counts),
            np.arange(len(self._bands_nm)),
        ]
        chosen_nm = [tuple(self._bands_nm[choice].tolist()) for choice in choices]
        counts = tuple(BandCount(len(bands_nm), next(errors), bands_nm) for bands_nm in chosen_nm)
        without = [next(errors) for _ in self._dies]
        dies = tuple(
            DieChoice(die, tuple(self._bands_nm[bands].tolist()), error, next(errors))
            for (die, bands), error in zip(self._dies.items(), without, strict=True)
        )
        return CheaperSensors(str(_METHOD), rmse(baseline, reference), counts, dies)


def effort(samples: int) -> float:
    """The cost of `train`'s learners, against that on 200 samples."""
    return float(min(samples / 200, 2) ** 1.5 + samples / 2000)


def _find_dies(wavelengths_nm: Floats) -> dict[str, Indices]:
    die_of = {float(nm): DIE_NAMES[die] for _, nm, die, _ in BANDS}
    dies = np.array([die_of.get(nm, "") for nm in wavelengths_nm])
    if "" in dies or len(set(dies)) < 2:
        return {}
    return {name: np.flatnonzero(dies == name) for name in DIE_NAMES if name in dies}


def _rank(dataset: Dataset, groups: Indices, target: str) -> Floats:
    labelled = np.flatnonzero(np.isfinite(dataset.labels[target]))
    return rank_bands(Fold(dataset, groups, labelled), target).astype(float)


def _predict(
    dataset: Dataset,
    groups: Indices,
    target: str,
    seen: Indices,
    unseen: Indices,
    counts: Sequence[int],
    fixed: Sequence[Indices],
) -> Floats:
    ranked = rank_bands(Fold(dataset, groups, seen), target)
    answers = []
    for bands in (*(np.sort(ranked[:count]) for count in counts), *fixed):
        narrow = _with_bands(dataset, bands)
        fold = Fold(narrow, groups, seen)
        rows = fill_gaps(narrow.rows[unseen], fold.rows)
        fit = LEARNERS[_METHOD.learner].fit(Lesson(fold, target, _METHOD.features))
        mean = np.full(len(rows), fold.labels[target].mean())
        answers.append(fit.program(1.0).run(rows)[:, 0] if fit else mean)
    return np.concatenate(answers)


def _with_bands(dataset: Dataset, bands: Indices) -> Dataset:
    features = range(len(dataset.inputs.wavelengths_nm), dataset.rows.shape[1])
    return dataset.narrowed([*bands, *features])
