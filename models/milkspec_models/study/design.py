"""What a study is to compare, and on which folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import KFold

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Indices
from milkspec_models.dataset import Dataset
from milkspec_models.extras import require_extra
from milkspec_models.learners.paper import PAPER_LEARNERS, SEED
from milkspec_models.preprocessing.features import PAPER_FEATURES
from milkspec_models.search import CONTAMINATIONS
from milkspec_models.study.choices import chosen
from milkspec_models.study.families import families_to_ablate
from milkspec_models.study.learners import LEARNERS, SELECT
from milkspec_models.study.results import Recipe, Validation
from milkspec_models.study.selection import PROFILES
from milkspec_models.training import OUTER_FOLDS
from milkspec_models.validation.splits import deal_folds

_MOST_FOLDS = 2_000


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

    def recipes(self, dataset: Dataset, target: str) -> list[Recipe]:
        for contamination in self.contaminations:
            if not 0 <= contamination <= 0.5:
                raise MilkspecError(
                    f"--contamination cannot be {contamination:g}: give a share from 0 to 0.5, "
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
            Recipe(target, features, learner, float(contamination), tuple(settings.items()))
            for features in feature_sets
            for learner in self._learners()
            for contamination in sorted(set(contaminations))
            for settings in LEARNERS[learner].grid
        ]

    def _learners(self) -> list[str]:
        if self.select:
            return [key + SELECT for key in chosen("learner", self.learners, PROFILES) or PROFILES]
        keys = chosen("learner", self.learners, LEARNERS)
        if "resnet" in keys:
            require_extra("deep", "The ResNet")
        return keys or list(PAPER_LEARNERS)

    def _feature_sets(self, dataset: Dataset) -> Sequence[str]:
        asked = chosen("features", self.features, PAPER_FEATURES)
        if len(dataset.inputs.wavelengths_nm) > 1:
            return asked or PAPER_FEATURES
        if set(asked) - {"raw"}:
            raise MilkspecError("Derived features need two bands or more: give --features raw.")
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
        folds = deal_folds(groups, OUTER_FOLDS)[samples]
    elif validation == "group":
        if dataset.groups is None:
            raise MilkspecError("--cv group needs groups: name their column with --group.")
        folds = np.unique(np.array(dataset.groups)[samples], return_inverse=True)[1]
    if folds.max() >= _MOST_FOLDS:
        raise MilkspecError(
            f"--cv {validation} would make {folds.max() + 1:,} folds, and the limit is "
            f"{_MOST_FOLDS:,}: give --cv 5 or --cv group5."
        )
    return folds
