"""Cross-validate recipes for one target, as jobs that are named by what they compute.

A screen is named by its rows, so targets share it. A fit is named by the rows that it learns
from and predicts all the others, so folds and contaminations that keep the same rows share it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import joblib
import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.search import rmse
from milkspec_models.study.cache import digest
from milkspec_models.study.design import find_folds
from milkspec_models.study.features import feature_matrix, imputed
from milkspec_models.study.learners import LEARNERS
from milkspec_models.study.outliers import is_outlier, normality
from milkspec_models.study.results import VALIDATIONS, Recipe, Row, Scores, Validation
from milkspec_models.study.workshop import Job

_FEWEST_TO_LEARN_FROM = 7  # the paper's number of neighbours
_SCREEN_S = 0.22

Answers = Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class _Matrix:
    x: Floats
    screen_name: str
    fit_name: str


class Trial:
    """Positions here count only the samples that have a lab value for the target."""

    def __init__(
        self, dataset: Dataset, groups: Indices, target: str, validation: Validation
    ) -> None:
        self.samples = np.flatnonzero(np.isfinite(dataset.labels[target]))
        self.reference = dataset.labels[target][self.samples]
        if len(np.unique(self.reference)) < 2:
            raise MilkspecError(f"{target} is the same in every sample: choose another --target.")
        self.folds = find_folds(validation, dataset, groups, self.samples)
        self._unseen = [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]
        self._dataset, self._groups = dataset, groups[self.samples]
        self._matrices: dict[str, _Matrix] = {}
        self._subject = f"{target} under {VALIDATIONS[validation]}"
        self._check_enough(max(self._unseen, key=len))

    def screens(self, recipes: Iterable[Recipe]) -> list[Job]:
        screened = dict.fromkeys(recipe.features for recipe in recipes if recipe.contamination)
        return [self._screen(name, unseen) for name in screened for unseen in self._unseen]

    def fits(self, recipes: Iterable[Recipe], answers: Answers) -> dict[Recipe, list[Job]]:
        """A job for each fold. Until the screens are answered these only show the cost."""
        left_out: dict[tuple[str, float], list[tuple[Indices, str]]] = {}
        fits = {}
        for recipe in recipes:
            matrix, screen = self._matrix(recipe.features), (recipe.features, recipe.contamination)
            if screen not in left_out:
                splits = [self._left_out(*screen, unseen, answers) for unseen in self._unseen]
                left_out[screen] = [(rows, digest(rows.tobytes())) for rows in splits]
            fits[recipe] = [
                Job(
                    digest(matrix.fit_name, name, recipe.learner, recipe.settings),
                    LEARNERS[recipe.learner].fit_s(len(matrix.x) - len(rows), matrix.x.shape[1]),
                    _predict,
                    (recipe, matrix.x, self.reference, self._groups, rows),
                )
                for rows, name in left_out[screen]
            ]
        return fits

    def row(self, recipe: Recipe, fits: Sequence[Job], answers: Answers) -> Row:
        predicted, times_left_out = np.empty(len(self.samples)), np.zeros(len(self.samples))
        for unseen, fit in zip(self._unseen, fits, strict=True):
            left_out = fit.arguments[-1]
            predicted[unseen] = answers[fit.key][np.searchsorted(left_out, unseen)]
            times_left_out[left_out] += 1
        removed = (times_left_out - 1) / (len(fits) - 1)
        return Row(recipe, score(self.reference, predicted), predicted, removed)

    def _matrix(self, features: str) -> _Matrix:
        if features not in self._matrices:
            x = feature_matrix(self._dataset, features)[self.samples]
            names = joblib.hash(x, "sha1"), joblib.hash((x, self.reference, self._groups), "sha1")
            self._matrices[features] = _Matrix(x, *names)
        return self._matrices[features]

    def _screen(self, features: str, unseen: Indices) -> Job:
        matrix = self._matrix(features)
        key = digest("screen", matrix.screen_name, unseen.tobytes())
        return Job(key, _SCREEN_S * (0.8 + len(matrix.x) / 1000), _screen, (matrix.x, unseen))

    def _left_out(
        self, features: str, contamination: float, unseen: Indices, answers: Answers
    ) -> Indices:
        """The fold itself, and the outliers among the rest."""
        if not contamination:
            return unseen
        key, seen = self._screen(features, unseen).key, _others(len(self.samples), unseen)
        scores = answers[key] if key in answers else seen.astype(float)  # any order will do
        left_out = np.union1d(unseen, seen[is_outlier(scores, contamination)])
        self._check_enough(left_out)
        return left_out

    def _check_enough(self, left_out: Indices) -> None:
        if (kept := len(self.samples) - len(left_out)) < _FEWEST_TO_LEARN_FROM:
            raise MilkspecError(
                f"One split of {self._subject} leaves {kept} samples to learn from, and "
                f"{_FEWEST_TO_LEARN_FROM} are needed: add samples, or choose a finer --group."
            )


def score(reference: Floats, predicted: Floats) -> Scores:
    errors, nonzero = predicted - reference, reference != 0
    return Scores(
        r2=float(1 - np.mean(errors**2) / reference.var()),
        mape=float(100 * np.abs(errors[nonzero] / reference[nonzero]).mean()),
        mae=float(np.abs(errors).mean()),
        rmse=rmse(predicted, reference),
    )


def _others(count: int, rows: Indices) -> Indices:
    return np.delete(np.arange(count), rows)


def _screen(x: Floats, unseen: Indices) -> Floats:
    return normality(np.delete(x, unseen, axis=0))


def _predict(recipe: Recipe, x: Floats, y: Floats, groups: Indices, left_out: Indices) -> Floats:
    kept = _others(len(y), left_out)
    x, learner = imputed(x, kept), LEARNERS[recipe.learner]
    return learner.predict(x[kept], y[kept], groups[kept], x[left_out], **dict(recipe.settings))
