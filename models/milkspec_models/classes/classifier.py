"""A trained classifier. It is no `Model`, so nothing that serves a head can take it for one."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.model import Inputs
from milkspec_models.model.program import Program

ClassGrade = Literal["reliable", "screening", "unusable"]


@dataclass(frozen=True)
class ClassTarget:
    name: str
    classes: list[str]
    grade: ClassGrade
    method: str  # the learner and features that won, in words
    figures: dict[str, Any]  # the validation, as JSON


@dataclass(frozen=True, eq=False)
class Classifier:
    """The program's outputs are a score for each class of each target, then the novelty."""

    inputs: Inputs
    targets: tuple[ClassTarget, ...]
    program: Program
    examples: Floats  # training inputs, for filling gaps
    simulated: bool
    training: dict[str, Any]  # how it was validated, as JSON

    def name_classes(self, scores: Floats) -> list[str]:
        """Each target's class for one row of scores, or a blank where they are not numbers."""
        ends = np.cumsum([len(target.classes) for target in self.targets])
        return [
            target.classes[own.argmax()] if np.isfinite(own).all() else ""
            for target, own in zip(self.targets, np.split(scores, ends[:-1]), strict=True)
        ]
