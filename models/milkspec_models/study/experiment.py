"""The paper's protocol for one target on one set of folds: screen, fill gaps, fit and score."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from milkspec_models.arrays import Floats, Indices
from milkspec_models.classifier import BestOfEach
from milkspec_models.dataset import Dataset, TrainingData
from milkspec_models.learners.catalogue import REGRESSORS, Candidate
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.isolation_forest import is_outlier, isolation_scores
from milkspec_models.study.design import find_families
from milkspec_models.study.results import Row
from milkspec_models.validation.class_metrics import target_class_figures
from milkspec_models.validation.cross_predict import CrossPredictions, Submit, cross_predict
from milkspec_models.validation.metrics import score
from milkspec_models.validation.splits import Split, as_splits, require_enough_rows

_ISOLATION_TREES = 1000

Pending = Iterator[Callable[[], Row]]  # to be called once the fits have been made


class Experiment:
    """Rows here count only the samples that have a lab value for the target."""

    def __init__(self, dataset: Dataset, groups: Indices, target: str, folds: Indices) -> None:
        self.dataset, self.groups, self.target = dataset, groups, target
        self.folds, self.splits = folds, as_splits(folds)
        self.reference = dataset.training_data(groups, target).y
        self._isolation_scores: dict[str, list[Callable[[], Floats]]] = {}

    def require_enough_rows(self, candidates: Iterable[Candidate], subject: str) -> None:
        require_enough_rows(self.dataset, self.splits, subject)
        most = max(candidate.contamination for candidate in candidates)
        # Any distinct scores remove the same number of rows.
        sides = [(own[~is_outlier(own.astype(float), most)], test) for own, test in self.splits]
        require_enough_rows(self.dataset, sides, subject)

    def screen(self, candidates: Iterable[Candidate], submit: Submit) -> None:
        """One isolation forest serves every contamination, learner and target of a split."""
        for name in {candidate.features for candidate in candidates if candidate.contamination}:
            x = self.features(name).X
            self._isolation_scores[name] = [
                submit(paper_isolation_scores, x, train) for train, _ in self.splits
            ]

    def compare(self, candidates: Iterable[Candidate], submit: Submit) -> Callable[[], list[Row]]:
        """Call `screen` and run its fits first. Returns a function giving the rows, best first."""
        each = self._classify if self.dataset.classes else self._regress
        by_features = groupby(candidates, lambda candidate: candidate.features)
        pending = [row for name, own in by_features for row in each(name, own, submit)]
        return lambda: sorted((row() for row in pending), key=self._merit)

    def figures(self, predicted: Floats) -> dict[str, Any]:
        if self.dataset.classes:
            return target_class_figures(self.dataset, self.groups, self.target, predicted)
        return score(self.reference, predicted)

    def features(self, name: str) -> TrainingData:
        """Of amounts. Nothing in them is learnt, so all folds share them. NaN marks a gap."""
        seen, name = self._inputs(name)
        program = feature_program(name, seen.rows, seen.inputs.wavelengths_nm)
        data = seen.training_data(self.groups, self.target)
        return replace(data, X=program.run(data.X), replicates=())

    def _inputs(self, name: str) -> tuple[Dataset, str]:
        """The table and its feature set. A family of inputs is a narrower table, read as it is."""
        columns = find_families(self.dataset.inputs).get(name)
        return (self.dataset.narrowed(columns), "raw") if columns else (self.dataset, name)

    def _regress(self, name: str, candidates: Iterable[Candidate], submit: Submit) -> Pending:
        data, screened = self.features(name), cache(partial(self._without_outliers, name))
        for candidate in candidates:
            splits = screened(candidate.contamination)
            held_out = cross_predict(make_estimator(candidate, data), data, splits, submit)
            yield partial(self._row, candidate, held_out, 0, splits)

    def _classify(self, name: str, candidates: Iterable[Candidate], submit: Submit) -> Pending:
        """Unlike a regressor's, a classifier's settings are chosen inside each fold."""
        seen, features = self._inputs(name)
        by_learner = groupby(candidates, lambda candidate: candidate.learner)
        choices = [[replace(own, features=features) for own in grid] for _, grid in by_learner]
        each = BestOfEach(choices, seen.inputs.wavelengths_nm)
        data = seen.training_data(self.groups, self.target)
        held_out = cross_predict(each, data, self.splits, submit)
        for at, grid in enumerate(choices):
            yield partial(self._row, Candidate(grid[0].learner, name), held_out, at, self.splits)

    def _without_outliers(self, name: str, contamination: float) -> list[Split]:
        if not contamination:
            return self.splits
        return [
            (train[~is_outlier(scores(), contamination)], test)
            for (train, test), scores in zip(self.splits, self._isolation_scores[name], strict=True)
        ]

    def _row(
        self, candidate: Candidate, held: CrossPredictions, column: int, splits: list[Split]
    ) -> Row:
        predicted = held.predicted.reshape(len(self.folds), -1)[:, column]
        learnt = np.concatenate([train for train, _ in splits])
        removed = 1 - np.bincount(learnt, minlength=len(self.folds)) / (len(splits) - 1)
        return Row(candidate, self.figures(predicted), predicted, removed)

    def _merit(self, row: Row) -> tuple[float, float]:
        """The sort key by which the papers rank rows, lowest first."""
        if self.dataset.classes:
            return -row.figures["macro_f1"], -row.figures["accuracy"]
        return row.figures["mape"], -row.figures["r2"]


def make_estimator(candidate: Candidate, data: TrainingData) -> Any:
    """A pipeline that ends in the learner."""
    learner = REGRESSORS[candidate.learner].make(**dict(candidate.settings))
    return make_pipeline(_medians() if np.isnan(data.X).any() else "passthrough", learner)


def paper_isolation_scores(x: Floats, rows: Indices) -> Floats:
    return isolation_scores(_medians().fit_transform(x[rows]), _ISOLATION_TREES)


def _medians() -> Any:
    """The paper's way to fill gaps."""
    return SimpleImputer(strategy="median", keep_empty_features=True)
