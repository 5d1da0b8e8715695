"""What a study is to compare, and on which folds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from milkspec_models import classifier
from milkspec_models.arrays import Indices
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.learners import catalogue
from milkspec_models.learners.catalogue import REGRESSORS, SELECTING, Candidate, chosen
from milkspec_models.model import Inputs
from milkspec_models.options import option
from milkspec_models.study.results import VALIDATIONS, Validation
from milkspec_models.validation.splits import target_folds

_MAX_FOLDS = 2_000
_CLASS_FEATURES = ("raw", "whitened", "smooth", "pca", "smooth-pca")
_PHOTO_FAMILIES = {
    "[RGB]_[mp]*": "location",
    "[RGB]_spread_*": "dispersion",
    "[RGB]_shape_*": "shape",
    "[RGB]_info_*": "information",
    "[RG][GB]_*": "inter-channel",
}


@dataclass(frozen=True)
class Design:
    """An empty choice means all of the paper's."""

    validation: Validation = "5"
    features: Sequence[str] = ()
    learners: Sequence[str] = ()
    contaminations: Sequence[float] = ()
    compare: bool = True  # score the winners on grouped folds, and `train` beside them
    bands: bool = False  # find the error with fewer bands
    select: bool = False  # choose inputs inside each fold
    ablate: bool = False  # score each family of inputs alone

    @classmethod
    def for_dataset(
        cls, dataset: Dataset, validation: Validation | None, bands: bool | None, **choices: Any
    ) -> "Design":
        """With the folds that suit it, and with fewer bands unless the study is narrowed."""
        design = cls(**choices)
        # Random folds are the milk paper's. They would split the patches or rotations of one image.
        is_as_paper = not (dataset.classes or design.select or "image" in dataset.columns)
        if bands is None:
            narrowed = design.features or design.learners or design.contaminations
            bands = is_as_paper and len(dataset.inputs.wavelengths_nm) > 1 and not narrowed
        validation = validation or ("5" if is_as_paper else "group5")
        return replace(design, validation=validation, bands=bands)

    def candidates(self, dataset: Dataset) -> list[Candidate]:
        """The whole grid, one feature set after another."""
        if dataset.classes:
            return self._for_classes(dataset)
        for contamination in self.contaminations:
            if not 0 <= contamination <= 0.5:
                raise InputError(
                    f"A contamination cannot be {contamination:g}: give a share from 0 to 0.5, "
                    "such as 0.05."
                )
        # The honey paper, whose selection this is, removes no outliers.
        usual = (0.0,) if self.select else (0.0, *catalogue.CONTAMINATIONS)
        return [
            Candidate(learner, features, float(contamination), settings)
            for features in self._feature_sets(dataset)
            for learner in self._learners()
            for contamination in sorted(set(self.contaminations or usual))
            for settings in REGRESSORS[learner].grid
        ]

    def ablation(self, dataset: Dataset) -> list[Candidate]:
        """The same learners on each family of inputs, with no outliers removed."""
        families = find_families(dataset.inputs) if self.ablate else {}
        if len(families) == 1:
            raise InputError(
                f"{option('ablate')} needs two families of inputs or more: add some with "
                f"{option('features')}."
            )
        learners = dict.fromkeys((own.learner, own.settings) for own in self.candidates(dataset))
        return [Candidate(key, name, 0.0, own) for name in families for key, own in learners]

    def _learners(self) -> Sequence[str]:
        if self.select:
            keys = chosen("learner", self.learners, SELECTING)
            return [key + catalogue.SELECT for key in keys or SELECTING]
        keys = chosen("learner", self.learners, REGRESSORS)
        for key in keys:
            REGRESSORS[key].make()  # a missing library is better refused before the work
        return keys or catalogue.PAPER_LEARNERS

    def _feature_sets(self, dataset: Dataset) -> Sequence[str]:
        asked = chosen("feature set", self.features, catalogue.PAPER_FEATURES)
        if len(dataset.inputs.wavelengths_nm) > 1:
            return asked or catalogue.PAPER_FEATURES
        if set(asked) - {"raw"}:
            raise InputError("Derived features need two bands or more: choose the feature set raw.")
        return ["raw"]

    def _for_classes(self, dataset: Dataset) -> list[Candidate]:
        """By default, the cube paper's for spectra, and the micrograph paper's for other inputs."""
        if any(self.contaminations) or self.select or self.bands:
            raise InputError(
                f"{option('contaminations')}, {option('select')} and {option('bands')} are for "
                "amounts: leave them out."
            )
        bands, samples = len(dataset.inputs.wavelengths_nm), len(dataset.rows)
        able = [name for name, own in catalogue.CLASSIFIERS.items() if samples <= own.max_samples]
        are_spectra = bands >= classifier.MIN_BANDS_TO_SMOOTH
        features = self.features or (_CLASS_FEATURES if are_spectra else ["raw"])
        learners = self.learners or (classifier.USUAL_LEARNERS if are_spectra else able)
        return classifier.class_candidates(learners, features, bands, samples)


def find_families(inputs: Inputs) -> dict[str, list[int]]:
    """Columns by the name of their feature set, such as "shape only" (the honey paper's ablation).

    The bands are one family, and a feature that is no descriptor of a photo is one by itself.
    """
    families = defaultdict(list)
    names = ["bands"] * len(inputs.wavelengths_nm) + list(inputs.features)
    for column, name in enumerate(names):
        known = (family for glob, family in _PHOTO_FAMILIES.items() if fnmatchcase(name, glob))
        families[f"{next(known, name)} only"].append(column)
    return dict(families)


def find_folds(validation: Validation, dataset: Dataset, groups: Indices, target: str) -> Indices:
    """The fold that holds out each labelled sample. `groups` are those that `train` would use."""
    samples = dataset.labelled(target)
    folds: Indices = np.arange(len(samples))
    if validation == "5" and len(samples) >= 5:
        random_folds = KFold(5, shuffle=True, random_state=catalogue.SEED)
        for fold, (_, unseen) in enumerate(random_folds.split(folds)):
            folds[unseen] = fold
    elif validation == "group5":
        folds = target_folds(dataset, groups, target)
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
