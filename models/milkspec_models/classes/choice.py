"""Choose a classifier and its settings on the training side of a split, and fit it there."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.classes.folds import deal_by_class
from milkspec_models.classes.learners import CLASS_LEARNERS
from milkspec_models.dataset import Dataset
from milkspec_models.extras import require_extra
from milkspec_models.fold import Fold
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.preprocessing.reductions import FEWEST_TO_SMOOTH, REDUCTIONS, fit_reduction
from milkspec_models.study.choices import chosen
from milkspec_models.validation.class_metrics import macro_f1

INNER_FOLDS = 3
_MOST_TO_CHOOSE_ON = 1_000  # samples; the winner is then fitted to all


@dataclass(frozen=True)
class Method:
    features: str
    learner: str

    def __str__(self) -> str:
        return f"{CLASS_LEARNERS[self.learner].title} on {REDUCTIONS[self.features]}"


def find_methods(
    dataset: Dataset, features: Sequence[str], learners: Sequence[str]
) -> list[Method]:
    """Every pairing of the names that the user gave."""
    features = chosen("features", features, REDUCTIONS)
    learners = chosen("learner", learners, CLASS_LEARNERS)
    for name in features:
        if name.endswith("vceae"):
            require_extra("deep", "The autoencoder")
        if name.startswith("smooth") and len(dataset.inputs.wavelengths_nm) < FEWEST_TO_SMOOTH:
            raise MilkspecError(
                f"Smoothing takes {FEWEST_TO_SMOOTH} bands or more: leave out --features {name}."
            )
    for name in learners:
        if (most := CLASS_LEARNERS[name].most_samples) and len(dataset.rows) > most:
            raise MilkspecError(f"--learner {name} takes {most:,} samples at most: choose another.")
    return [Method(reduction, learner) for reduction in features for learner in learners]


@dataclass(frozen=True, eq=False)
class Choice:
    method: Method
    features: Program
    estimator: Any


class ClassFold:
    """Whatever is fitted or chosen here has seen only these `samples`, which all have a class."""

    def __init__(self, dataset: Dataset, groups: Indices, target: str, samples: Indices) -> None:
        self._dataset, self._groups, self._target, self._samples = dataset, groups, target, samples
        self._fold = Fold(dataset, groups, samples)
        self._classes = dataset.labels[target][samples].astype(int)
        self._reductions: dict[str, tuple[Program, Floats]] = {}

    def choose(self, methods: Sequence[Method]) -> Choice:
        """The method and settings with the best macro F1 on unseen groups of this side."""
        field = [(m, settings) for m in methods for settings in CLASS_LEARNERS[m.learner].grid]
        if len(field) > 1 and self._inner:
            return self._fit(*max(field, key=lambda entry: self._inner_f1(*entry)))
        return self._fit(*field[0])

    def predict(self, choice: Choice, samples: Indices) -> Indices:
        x = choice.features.run(fill_gaps(self._dataset.rows[samples], self._fold.rows))
        return np.asarray(choice.estimator.predict(x), dtype=int)

    def _fit(self, method: Method, settings: dict[str, Any]) -> Choice:
        if method.features not in self._reductions:
            program = fit_reduction(method.features, self._fold, self._classes)
            self._reductions[method.features] = program, program.run(self._fold.rows)
        program, x = self._reductions[method.features]
        estimator = CLASS_LEARNERS[method.learner].make(x, **settings)
        if not 1 < len(np.unique(self._classes)) < len(x):  # there is nothing to learn
            estimator = DummyClassifier()
        # A fit that stops short is judged by its score, like any other.
        with warnings.catch_warnings(action="ignore"):
            return Choice(method, program, estimator.fit(x, self._classes))

    def _inner_f1(self, method: Method, settings: dict[str, Any]) -> float:
        answers = [fold.predict(fold._fit(method, settings), rest) for fold, rest in self._inner]
        unseen = np.concatenate([rest for _, rest in self._inner])
        reference = self._dataset.labels[self._target][unseen].astype(int)
        return macro_f1(reference, np.concatenate(answers))

    @cached_property
    def _inner(self) -> list[tuple["ClassFold", Indices]]:
        samples = np.sort(np.random.default_rng(0).permutation(self._samples)[:_MOST_TO_CHOOSE_ON])
        groups, labels = self._groups[samples], self._dataset.labels[self._target][samples]
        # With a single group on this side, its samples are all that there is to hold out.
        folds = deal_by_class(groups if np.ptp(groups) else samples, labels, INNER_FOLDS)
        sides = [(samples[folds != fold], samples[folds == fold]) for fold in np.unique(folds)]
        return [
            (ClassFold(self._dataset, self._groups, self._target, seen), unseen)
            for seen, unseen in sides
            if len(seen) > 1
        ]
