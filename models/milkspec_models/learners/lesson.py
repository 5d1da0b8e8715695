"""What a learner is given and what it gives back.

A learner is a function from a `Lesson` to a `Fit`, with a line in `search.LEARNERS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats, Indices
from milkspec_models.fold import Fold
from milkspec_models.model.program import Program
from milkspec_models.validation.splits import deal_folds

_INNER_FOLDS = 5
_HOPELESS = 2.0  # standard errors behind the rival


@dataclass(frozen=True, eq=False)
class Fit:
    held_out: Floats  # for each sample of the lesson, predicted without its group
    # From inputs to the one value. It takes the share of its trees or stored samples to keep.
    program: Callable[[float], Program]


@dataclass(frozen=True, eq=False)
class Lesson:
    """One target on one feature set. Arrays have an entry for each sample with a trusted label."""

    fold: Fold
    target: str
    feature_set: str
    contamination: float = 0.0
    rival: Floats | None = None  # the best held-out predictions so far

    @property
    def samples(self) -> Indices:
        return self.fold.trusted(self.target)

    @property
    def labels(self) -> Floats:
        return self.fold.labels[self.target][self.samples]

    @property
    def groups(self) -> Indices:
        return self.fold.groups[self.samples]

    @property
    def features(self) -> Program:
        return self.fold.features(self.feature_set)

    @cached_property
    def x(self) -> Floats:
        return self.features.run(self.fold.rows[self.samples])

    @cached_property
    def kept(self) -> NDArray[np.bool_]:
        """Outliers are not learnt from, but they are predicted and their errors count."""
        return ~np.isin(self.samples, self.fold.outliers(self.contamination))

    def cross_predict(self, predict: Callable[[Floats, Floats, Floats], Floats]) -> Floats | None:
        """Held-out answers of `predict(x, y, new_x)`, a column for each setting that it tries.

        None, as soon as the best of them is clearly behind the rival.
        """
        folds, labels = deal_folds(self.groups, _INNER_FOLDS), self.labels
        answers = None
        for fold in range(folds.max() + 1):
            learn, done = (folds != fold) & self.kept, folds <= fold
            if learn.sum() < 2:
                return None
            made = predict(self.x[learn], labels[learn], self.x[folds == fold])
            if answers is None:
                answers = np.zeros((len(labels), made.shape[1]))
            answers[folds == fold] = made
            if self.rival is not None:
                errors = np.abs(answers[done] - labels[done, None])
                behind = errors[:, errors.sum(axis=0).argmin()] - np.abs(self.rival - labels)[done]
                if behind.mean() > _HOPELESS * behind.std() / np.sqrt(len(behind)):
                    return None
        return answers
