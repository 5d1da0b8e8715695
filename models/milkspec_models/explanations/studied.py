"""Importance for the winners of a study."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.importance import (
    Importance,
    Rival,
    find_importance,
    folds_to_refit,
)
from milkspec_models.explanations.permutation import Trial
from milkspec_models.learners.convert import to_stages
from milkspec_models.model.compose import followed_by
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Stage
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.study.learners import LEARNERS
from milkspec_models.study.refit import refit
from milkspec_models.study.results import Recipe, Row, TargetStudy

_FOLDS = 5  # finer ones, such as those of leave-one-out, are merged into this many


@dataclass(frozen=True)
class _Estimator:
    """Stands in for the stages of a learner that has none, and so could never go to a head."""

    fitted: Any

    def width(self, inputs: int) -> int:
        return 1

    def run(self, x: Floats) -> Floats:
        return np.asarray(self.fitted.predict(x), dtype=float).reshape(-1, 1)


def explain_winner(found: TargetStudy, dataset: Dataset) -> Importance:
    """Each learner's best recipe is fitted to all the samples, and the winner's to a split too."""
    rows, folds = complete(dataset.rows), found.folds % _FOLDS
    best: dict[str, Row] = {}
    for row in found.leaderboard:
        best.setdefault(row.recipe.learner, row)
    with threadpool_limits(1):
        rivals = [
            Rival(LEARNERS[key].title, row.scores.rmse, _program(dataset, row.recipe))
            for key, row in best.items()
        ]
        trials = [
            Trial(
                _program(dataset, found.winner.recipe, found.samples[folds != fold]),
                rows[found.samples[folds == fold]],
                found.reference[folds == fold],
            )
            for fold in folds_to_refit(folds)
        ]
        examples = rows[found.samples]
        return find_importance(rivals[0].program, dataset.inputs, examples, trials, rivals)


def _program(dataset: Dataset, recipe: Recipe, samples: Indices | None = None) -> Program:
    estimator = refit(dataset, recipe, samples).estimator
    try:
        stages = to_stages(estimator)
    except ValueError:
        stages = [cast(Stage, _Estimator(estimator))]
    features = feature_program(recipe.features, dataset.rows, dataset.inputs.wavelengths_nm)
    return followed_by(features, *stages)
