"""Importance for a model from `train`.

A model keeps neither the programs of its outer folds nor the learners that lost, so the entries
of its leaderboard are fitted again with a fold held out.
"""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.effort import narrowed
from milkspec_models.explanations.importance import (
    Importance,
    Rival,
    find_importance,
    folds_to_refit,
)
from milkspec_models.explanations.permutation import Trial
from milkspec_models.fold import Fold
from milkspec_models.learners.lesson import Lesson
from milkspec_models.learners.paper import PAPER_TREES
from milkspec_models.model import Model, Target
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.search import LEARNERS

_SHARE_OF_TREES = 0.1


def explain_model(model: Model, dataset: Dataset) -> dict[str, Importance]:
    """By target. `dataset` is the one that the model was trained on."""
    held_out = model.training["held_out"]
    folds, groups = np.array(held_out["fold"]), np.unique(held_out["group"], return_inverse=True)[1]
    sides: dict[int, Fold] = {}
    found = {}
    with threadpool_limits(1):
        for at, target in enumerate(model.targets):
            labels = dataset.labels[target.name]
            known, trials, rivals = np.isfinite(labels), [], list[Rival]()
            for number in folds_to_refit(folds[known]):
                if number not in sides:
                    sides[number] = Fold(dataset, groups, np.flatnonzero(folds != number))
                refit, unseen = _Refit(sides[number], target), known & (folds == number)
                trials.append(refit.trial(dataset.rows[unseen], labels[unseen]))
                rivals = rivals or refit.rivals()
            found[target.name] = find_importance(
                narrowed(model.program, [3 * at]),
                model.inputs,
                model.examples,
                trials,
                rivals,
                share=1 / len(model.targets),
            )
    return found


class _Refit:
    """A target's leaderboard on the training side of one split."""

    def __init__(self, fold: Fold, target: Target) -> None:
        self._fold, self._name = fold, target.name
        self._entries = [e for e in target.figures["leaderboard"] if e["inner_rmse"] is not None]
        self._programs: dict[str, Program] = {}
        mean = float(np.nanmean(fold.labels[target.name]))
        self._mean = followed_by(Program(fold.rows.shape[1], outputs=(0,)), weighted_sum([0], mean))

    def trial(self, rows: Floats, labels: Floats) -> Trial:
        members = [entry for entry in self._entries if entry["weight"]]
        weights = [entry["weight"] for entry in members]
        parts = side_by_side([*map(self._program, members), self._mean])
        blend = followed_by(parts, weighted_sum([*weights, 1 - sum(weights)]))
        return Trial(narrowed(blend, [0]), fill_gaps(rows, self._fold.rows), labels)

    def rivals(self) -> list[Rival]:
        best: dict[str, dict[str, Any]] = {}
        for entry in sorted(self._entries, key=lambda entry: entry["inner_rmse"]):
            best.setdefault(entry["learner"], entry)
        return [
            Rival(LEARNERS[key].title, entry["inner_rmse"], self._program(entry))
            for key, entry in best.items()
        ]

    def _program(self, entry: dict[str, Any]) -> Program:
        if entry["method"] not in self._programs:
            lesson = Lesson(self._fold, self._name, entry["features"], entry["contamination"])
            fit = LEARNERS[entry["learner"]].fit(lesson)
            share = _SHARE_OF_TREES if entry["learner"] in PAPER_TREES else 1.0
            self._programs[entry["method"]] = fit.program(share) if fit else self._mean
        return self._programs[entry["method"]]
