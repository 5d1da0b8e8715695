"""The paper's learners in the search: tried with few trees, and shipped with many."""

from functools import cache
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.learners.convert import to_stages
from milkspec_models.learners.lesson import Fit, Lesson
from milkspec_models.learners.paper import PAPER_TREES, fit_estimator, make_estimator
from milkspec_models.model.compose import followed_by
from milkspec_models.model.program import Program

_TRIAL_TREES = {"rf": 15, "gb": 20, "ada": 15, "xgb": 30}
_MOST_NEIGHBOURS = 2_000  # stored samples
_PAPER_RATES = {"gb": 0.1, "ada": 0.05, "xgb": 0.03}


def fit_paper_learner(key: str, lesson: Lesson) -> Fit | None:
    def trial(x: Floats, y: Floats, new_x: Floats) -> Floats:
        coarse = {"max_bin": 32} if key == "xgb" else {}
        estimator = _estimator(key, _TRIAL_TREES.get(key, 0), len(x), **coarse)
        return np.asarray(estimator.fit(x, y).predict(new_x)[:, None], dtype=float)

    @cache
    def program(share: float) -> Program:
        x, y = lesson.x[lesson.kept], lesson.labels[lesson.kept]
        if key == "knn":
            count = max(2, int(share * min(len(x), _MOST_NEIGHBOURS)))
            stored = np.linspace(0, len(x) - 1, count).astype(int)
            x, y = x[stored], y[stored]
        cores = {"n_jobs": -1} if key == "rf" else {}
        estimator = _estimator(key, max(1, int(share * PAPER_TREES.get(key, 0))), len(x), **cores)
        return followed_by(lesson.features, *to_stages(fit_estimator(estimator, x, y)))

    held_out = lesson.cross_predict(trial)
    return None if held_out is None else Fit(held_out[:, 0], program)


def _estimator(key: str, trees: int, samples: int, **settings: Any) -> Any:
    if key == "knn":
        return make_estimator(key, n_neighbors=min(7, samples))
    if key in _PAPER_RATES:  # fewer rounds of boosting take longer steps
        settings["learning_rate"] = min(_PAPER_RATES[key] * (PAPER_TREES[key] / trees) ** 0.5, 0.5)
    return make_estimator(key, trees, **settings)
