"""What a study is to compare, and on which folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from milkspec_models.arrays import Indices
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.learners.catalogue import (
    CONTAMINATIONS,
    PAPER_FEATURES,
    PAPER_LEARNERS,
    REGRESSORS,
    SEED,
    SELECT,
    SELECTING,
    chosen,
)
from milkspec_models.options import option
from milkspec_models.study.families import families_to_ablate
from milkspec_models.study.results import Recipe
from milkspec_models.study.validations import VALIDATIONS, Validation
from milkspec_models.validation.splits import deal_folds

_MAX_FOLDS = 2_000


@dataclass(frozen=True)
class Design:
    """An empty choice means all of the paper's."""

    validation: Validation = "5"
    features: Sequence[str] = ()
    learners: Sequence[str] = ()
    contaminations: Sequence[float] = ()
    compare: bool = True  # score the winners on grouped folds, and `train` beside them
    cheaper: bool = False  # find the error with fewer bands
    select: bool = False  # choose inputs inside each fold
    ablate: bool = False  # score each family of inputs alone

    @classmethod
    def for_dataset(
        cls,
        dataset: Dataset,
        validation: Validation | None = None,
        cheaper: bool | None = None,
        **choices: Any,
    ) -> "Design":
        """With the folds that suit it, and with fewer bands unless the study is narrowed."""
        design = cls(**choices)
        # Random folds are the milk paper's. They would part the patches or turns of one image.
        is_as_paper = not (dataset.classes or design.select or "image" in dataset.columns)
        if cheaper is None:
            narrowed = design.features or design.learners or design.contaminations
            cheaper = is_as_paper and len(dataset.inputs.wavelengths_nm) > 1 and not narrowed
        validation = validation or ("5" if is_as_paper else "group5")
        return replace(design, validation=validation, cheaper=cheaper)

    def recipes(self, dataset: Dataset, target: str) -> list[Recipe]:
        for contamination in self.contaminations:
            if not 0 <= contamination <= 0.5:
                raise InputError(
                    f"A contamination cannot be {contamination:g}: give a share from 0 to 0.5, "
                    "such as 0.05."
                )
        # The honey paper, whose selection this is, removes no outliers.
        usual = (0.0,) if self.select else (0.0, *CONTAMINATIONS)
        return self._grid(target, self._feature_sets(dataset), self.contaminations or usual)

    def ablation(self, dataset: Dataset, target: str) -> list[Recipe]:
        families = families_to_ablate(dataset.inputs) if self.ablate else {}
        return self._grid(target, list(families), [0.0])

    def _grid(
        self, target: str, feature_sets: Sequence[str], contaminations: Sequence[float]
    ) -> list[Recipe]:
        return [
            Recipe(target, features, learner, float(contamination), settings)
            for features in feature_sets
            for learner in self._learners()
            for contamination in sorted(set(contaminations))
            for settings in REGRESSORS[learner].grid
        ]

    def _learners(self) -> Sequence[str]:
        if self.select:
            return [
                key + SELECT for key in chosen("learner", self.learners, SELECTING) or SELECTING
            ]
        keys = chosen("learner", self.learners, REGRESSORS)
        for key in keys:
            REGRESSORS[key].make()  # a missing library is better refused before the work
        return keys or PAPER_LEARNERS

    def _feature_sets(self, dataset: Dataset) -> Sequence[str]:
        asked = chosen("feature set", self.features, PAPER_FEATURES)
        if len(dataset.inputs.wavelengths_nm) > 1:
            return asked or PAPER_FEATURES
        if set(asked) - {"raw"}:
            raise InputError("Derived features need two bands or more: choose the feature set raw.")
        return ["raw"]


def find_folds(
    validation: Validation, dataset: Dataset, groups: Indices, samples: Indices
) -> Indices:
    """The fold that holds out each of the `samples`. `groups` are those that `train` would use."""
    folds: Indices = np.arange(len(samples))
    if validation == "5" and len(samples) >= 5:
        for fold, (_, unseen) in enumerate(KFold(5, shuffle=True, random_state=SEED).split(folds)):
            folds[unseen] = fold
    elif validation == "group5":
        folds = deal_folds(groups)[samples]
    elif validation == "group":
        if dataset.groups is None:
            raise InputError(f"To leave out groups, name their column with {option('group')}.")
        folds = np.unique(np.array(dataset.groups)[samples], return_inverse=True)[1]
    if folds.max() >= _MAX_FOLDS:
        raise InputError(
            f"{VALIDATIONS[validation].capitalize()} would make {folds.max() + 1:,} folds, and "
            f"the limit is {_MAX_FOLDS:,}: choose five folds."
        )
    return folds
