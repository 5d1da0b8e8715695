"""Importance for the winners of a study."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.importance import Importance, find_importance
from milkspec_models.explanations.permutation import HeldOutRows
from milkspec_models.learners.base import one_thread
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.convert import to_program
from milkspec_models.model.compose import followed_by
from milkspec_models.model.model import ComparedLearner
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Stage
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.study.experiment import Experiment, make_estimator, study_features
from milkspec_models.study.outliers import is_outlier, normality
from milkspec_models.study.results import Recipe, Row, TargetStudy
from milkspec_models.validation.cross_predict import fit_clone
from milkspec_models.validation.splits import FOLDS, Split, find_grouping

_TOO_SLOW = ("resnet",)  # explaining takes a hundred thousand predictions or more
_ENOUGH_HELD_OUT = 40
_MAX_REFITS = 2
_MIN_TO_LEARN_FROM = 8


@dataclass(frozen=True)
class _Estimator:
    """Stands in for the stages of a learner that has none, and so could never go to a head."""

    fitted: Any

    def width(self, inputs: int) -> int:
        return 1

    def run(self, x: Floats) -> Floats:
        return np.asarray(self.fitted.predict(x), dtype=float).reshape(-1, 1)


def explain_winner(found: TargetStudy, dataset: Dataset) -> Importance | None:
    """None if it is too slow to explain.

    A study keeps predictions, not fits. So each learner's best recipe is fitted to all the
    samples, and the winner's to a split or two. Folds finer than five are merged.
    """
    if found.winner.recipe.learner in _TOO_SLOW:
        return None
    experiment = Experiment(dataset, find_grouping(dataset).groups, found.name, found.folds % FOLDS)
    rows, best = complete(experiment.data.X), dict[str, Row]()
    for row in found.leaderboard:
        best.setdefault(row.recipe.learner, row)
    with one_thread():
        everything = np.arange(len(rows))
        learners = [
            ComparedLearner(
                REGRESSORS[key].title, row.scores.rmse, refit(experiment, row.recipe, everything)
            )
            for key, row in best.items()
            if key not in _TOO_SLOW
        ]
        held_out = [
            HeldOutRows(
                refit(experiment, found.winner.recipe, train), rows[test], found.reference[test]
            )
            for train, test in splits_to_refit(experiment.splits)
        ]
        return find_importance(learners[0].program, dataset.inputs, rows, held_out, learners)


def splits_to_refit(splits: list[Split]) -> list[Split]:
    """The largest fold or two: each costs a fit, and more would change the picture little."""
    chosen: list[Split] = []
    for train, test in sorted(splits, key=lambda split: -len(split[1]))[:_MAX_REFITS]:
        can_be_spared = len(test) >= 2 and len(train) >= _MIN_TO_LEARN_FROM
        if can_be_spared and sum(len(rows) for _, rows in chosen) < _ENOUGH_HELD_OUT:
            chosen.append((train, test))
    return chosen


def refit(experiment: Experiment, recipe: Recipe, rows: Indices) -> Program:
    """Given the training side of one of the study's splits, the very model that predicted it."""
    data = experiment.features(recipe.features)[rows]
    if recipe.contamination:
        data = data[np.flatnonzero(~is_outlier(normality(data.X), recipe.contamination))]
    learner = fit_clone(make_estimator(recipe, data), data)[-1]
    features = study_features(experiment.dataset, recipe.features)
    try:
        return to_program(features, learner)
    except ValueError:
        return followed_by(features, cast(Stage, _Estimator(learner)))
