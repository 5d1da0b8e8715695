"""The paper's protocol for one target on one set of folds: screen, fill gaps, fit and score."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset, TrainingData
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.study.families import find_families
from milkspec_models.study.outliers import is_outlier, normality
from milkspec_models.study.results import Recipe, Row
from milkspec_models.validation.cross_predict import HeldOut, Submit, cross_predict
from milkspec_models.validation.metrics import score
from milkspec_models.validation.splits import Split, as_splits, require_enough_rows

MIN_TO_LEARN_FROM = 7  # the paper's number of neighbours


class Experiment:
    """Rows here count only the samples that have a lab value for the target."""

    def __init__(self, dataset: Dataset, groups: Indices, target: str, folds: Indices) -> None:
        self.dataset, self.folds, self.splits = dataset, folds, as_splits(folds)
        self.data = replace(dataset.training_data(groups, target), replicates=())
        self._features: dict[str, TrainingData] = {}
        self._normality: dict[str, list[Callable[[], Floats]]] = {}
        self._screened: dict[tuple[str, float], list[Split]] = {}

    def require_enough_rows(self, recipes: Iterable[Recipe], subject: str) -> None:
        require_enough_rows(self.splits, MIN_TO_LEARN_FROM, subject)
        most = max(recipe.contamination for recipe in recipes)
        # Any distinct scores remove the same number of rows.
        sides = [
            (train[~is_outlier(train.astype(float), most)], test) for train, test in self.splits
        ]
        require_enough_rows(sides, MIN_TO_LEARN_FROM, subject)

    def screen(self, recipes: Iterable[Recipe], submit: Submit) -> None:
        """One isolation forest serves every contamination, learner and target of a split."""
        for name in {recipe.features for recipe in recipes if recipe.contamination}:
            x = self.features(name).X
            self._normality[name] = [submit(_normality_of, x, train) for train, _ in self.splits]

    def cross_predict(self, recipe: Recipe, submit: Submit) -> Callable[[], Row]:
        """The recipe's screen must have been run. Returns a function that gives the outcome."""
        data, splits = self.features(recipe.features), self._without_outliers(recipe)
        held_out = cross_predict(make_estimator(recipe, data), data, splits, submit)
        return partial(self._row, recipe, held_out, splits)

    def features(self, name: str) -> TrainingData:
        """Nothing in a feature set is learnt, so all folds share it. NaN marks a gap."""
        if name not in self._features:
            x = study_features(self.dataset, name).run(self.data.X)
            self._features[name] = replace(self.data, X=x)
        return self._features[name]

    def _without_outliers(self, recipe: Recipe) -> list[Split]:
        key = recipe.features, recipe.contamination
        if recipe.contamination and key not in self._screened:
            scored = zip(self.splits, self._normality[recipe.features], strict=True)
            self._screened[key] = [
                (train[~is_outlier(scores(), recipe.contamination)], test)
                for (train, test), scores in scored
            ]
        return self._screened.get(key, self.splits)

    def _row(self, recipe: Recipe, held_out: HeldOut, splits: list[Split]) -> Row:
        learnt = np.concatenate([train for train, _ in splits])
        removed = 1 - np.bincount(learnt, minlength=len(self.folds)) / (len(splits) - 1)
        return Row(recipe, score(self.data.y, held_out.predicted), held_out.predicted, removed)


def study_features(dataset: Dataset, name: str) -> Program:
    """One of the paper's feature sets, or one family of inputs."""
    if columns := find_families(dataset.inputs).get(name):
        return Program(dataset.rows.shape[1], outputs=tuple(columns))
    return feature_program(name, dataset.rows, dataset.inputs.wavelengths_nm)


def make_estimator(recipe: Recipe, data: TrainingData) -> Any:
    """A pipeline that ends in the learner. The paper fills gaps with medians."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    learner = REGRESSORS[recipe.learner].make(**dict(recipe.settings))
    return make_pipeline(imputer if np.isnan(data.X).any() else "passthrough", learner)


def _normality_of(x: Floats, rows: Indices) -> Floats:
    return normality(x[rows])
