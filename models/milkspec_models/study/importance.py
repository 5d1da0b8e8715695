"""Importance for the winners of a study."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.importance import (
    HeldOutRows,
    Importance,
    find_importance,
    splits_to_refit,
)
from milkspec_models.learners.base import one_thread
from milkspec_models.learners.catalogue import REGRESSORS, Candidate
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.search import Entry
from milkspec_models.model.compose import followed_by
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Stage
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.preprocessing.isolation_forest import is_outlier
from milkspec_models.study.experiment import Experiment, make_estimator, paper_isolation_scores
from milkspec_models.study.results import TargetStudy, best_of_each
from milkspec_models.validation.cross_predict import fit_clone
from milkspec_models.validation.splits import FOLDS, find_grouping

_TOO_SLOW = ("resnet",)  # explaining takes a hundred thousand predictions or more


@dataclass(frozen=True)
class _Estimator:
    """Stands in for the stages of a learner that has none, and so could never go to a head."""

    fitted: Any

    def run(self, x: Floats) -> Floats:
        return np.asarray(self.fitted.predict(x), dtype=float).reshape(-1, 1)


def explain_winner(found: TargetStudy, dataset: Dataset) -> Importance | None:
    """None if it is too slow to explain.

    A study keeps predictions, not fits. So each learner's best candidate is fitted to all the
    samples, and the winner's to a split or two. Folds finer than five are merged.
    """
    if (winner := found.winner.candidate).learner in _TOO_SLOW:
        return None
    experiment = Experiment(dataset, find_grouping(dataset).groups, found.name, found.folds % FOLDS)
    rows = complete(dataset.rows[dataset.labelled(found.name)])
    everything = np.arange(len(rows))
    with one_thread():
        learners = [
            Entry(row.candidate, row.figures["rmse"], refit(experiment, row.candidate, everything))
            for row in best_of_each(found.grid, lambda own: own.learner)
            if row.candidate.learner not in _TOO_SLOW
        ]
        held_out = [
            HeldOutRows(refit(experiment, winner, train), rows[test], found.reference[test])
            for train, test in splits_to_refit(experiment.splits)
        ]
        program = cast(Program, learners[0].program)
        return find_importance(program, dataset.inputs, rows, held_out, learners)


def refit(experiment: Experiment, candidate: Candidate, rows: Indices) -> Program:
    """Given the training side of one of the study's splits, the very model that predicted it."""
    data, dataset = experiment.features(candidate.features), experiment.dataset
    if candidate.contamination:
        rows = rows[~is_outlier(paper_isolation_scores(data.X, rows), candidate.contamination)]
    learner = fit_clone(make_estimator(candidate, data), data[rows])[-1]
    features = feature_program(candidate.features, dataset.rows, dataset.inputs.wavelengths_nm)
    if REGRESSORS[candidate.learner].can_be_saved:
        return to_program(features, learner)
    return followed_by(features, cast(Stage, _Estimator(learner)))
