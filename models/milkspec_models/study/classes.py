"""The study of classes: each method, tuned inside every fold, and `train` beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.classes import training
from milkspec_models.classes.choice import INNER_FOLDS, ClassFold, Method, find_methods
from milkspec_models.classes.folds import group_for_classes, group_names
from milkspec_models.classes.learners import CLASS_LEARNERS
from milkspec_models.dataset import Dataset
from milkspec_models.preprocessing.reductions import FEWEST_TO_SMOOTH
from milkspec_models.study.cache import digest
from milkspec_models.study.design import Design, find_folds
from milkspec_models.study.families import families_to_ablate
from milkspec_models.study.results import Validation
from milkspec_models.study.trial import Answers
from milkspec_models.study.workshop import Job, Workshop
from milkspec_models.validation.class_metrics import class_figures, class_grade

_FOR_SPECTRA = ("raw", "whitened", "smooth", "pca", "smooth-pca")
_AUTOENCODER_S = 8.0  # for a fold and its inner ones


@dataclass(frozen=True, eq=False)
class ClassRow:
    features: str
    learner: str
    predicted: Indices  # out of fold, for each sample that has a class
    figures: dict[str, Any]  # from `class_figures`

    @property
    def grade(self) -> str:
        return class_grade(self.figures)


@dataclass(frozen=True, eq=False)
class ClassTargetStudy:
    name: str
    leaderboard: tuple[ClassRow, ...]  # the greatest macro F1 first, and then accuracy
    ablation: tuple[ClassRow, ...]  # each family of inputs alone, in the same order
    train: ClassRow | None  # on its five grouped folds


@dataclass(frozen=True, eq=False)
class ClassStudy:
    validation: Validation
    targets: tuple[ClassTargetStudy, ...]
    simulated: bool
    notes: tuple[str, ...]


class _Heat:
    """Rows that share their fitted features, and so a job for each fold.

    Each row has a name, as features and learner, and the methods that it chooses among.
    """

    def __init__(
        self,
        dataset: Dataset,
        groups: Indices,
        target: str,
        splits: Sequence[training.Split],
        fields: dict[tuple[str, str], list[Method]],
    ) -> None:
        self._dataset, self._groups, self._target = dataset, groups, target
        self._splits, self._names = splits, list(fields)
        lean = replace(dataset, labels={target: dataset.labels[target]}, columns={}, notes=())
        name, methods = joblib.hash((lean, groups), "sha1"), list(fields.values())
        self.jobs = [
            Job(
                digest("classes", name, methods, unseen.tobytes()),
                _cost_s(methods, len(seen)),
                _predict,
                (lean, groups, target, seen, unseen, methods),
            )
            for seen, unseen in splits
        ]

    def rows(self, answers: Answers) -> list[ClassRow]:
        dataset, target = self._dataset, self._target
        predicted = np.zeros((len(self._names), len(dataset.rows)), int)
        for job, (_, unseen) in zip(self.jobs, self._splits, strict=True):
            predicted[:, unseen] = answers[job.key].reshape(len(self._names), -1)
        samples, names = training.labelled(dataset, target), group_names(dataset, self._groups)
        reference, groups = dataset.labels[target][samples].astype(int), [names[s] for s in samples]
        return [
            ClassRow(*name, own, class_figures(reference, own, dataset.classes[target], groups))
            for name, own in zip(self._names, predicted[:, samples], strict=True)
        ]


def study_classes(dataset: Dataset, design: Design, workshop: Workshop) -> ClassStudy:
    if any(design.contaminations) or design.select or design.cheaper:
        raise MilkspecError(
            "--contamination, --select and --bands are for amounts: leave them out."
        )
    grouping, methods = group_for_classes(dataset), _methods(dataset, design)
    plans = {
        name: _plan(dataset, grouping.groups, name, design, methods) for name in dataset.classes
    }
    jobs = [job for plan in plans.values() for part in plan for heat in part for job in heat.jobs]
    workshop.expect(jobs)
    workshop.run(jobs)

    def ranked(heats: Sequence[_Heat]) -> tuple[ClassRow, ...]:
        rows = [row for heat in heats for row in heat.rows(workshop.answers)]
        return tuple(sorted(rows, key=lambda r: (-r.figures["macro_f1"], -r.figures["accuracy"])))

    targets = [
        ClassTargetStudy(name, ranked(main), ranked(ablation), next(iter(ranked(train)), None))
        for name, (main, ablation, train) in plans.items()
    ]
    return ClassStudy(design.validation, tuple(targets), dataset.simulated, grouping.notes)


def _methods(dataset: Dataset, design: Design) -> list[Method]:
    """By default, the cube paper's for spectra, and the micrograph paper's for other inputs."""
    if len(dataset.inputs.wavelengths_nm) >= FEWEST_TO_SMOOTH:
        features, learners = _FOR_SPECTRA, training.LEARNERS
        return find_methods(dataset, design.features or features, design.learners or learners)
    able = [
        name
        for name, learner in CLASS_LEARNERS.items()
        if len(dataset.rows) <= (learner.most_samples or len(dataset.rows))
    ]
    return find_methods(dataset, design.features or ["raw"], design.learners or able)


def _plan(
    dataset: Dataset, groups: Indices, target: str, design: Design, methods: Sequence[Method]
) -> tuple[list[_Heat], list[_Heat], list[_Heat]]:
    """The heats of the leaderboard, of the ablation and of `train`."""
    splits = grouped = training.grouped_splits(dataset, groups, target)
    if design.validation != "group5":
        samples = training.labelled(dataset, target)
        folds = find_folds(design.validation, dataset, groups, samples)
        splits = training.as_splits(samples, folds, target)

    def heat(seen: Dataset, name: str, features: str) -> _Heat:
        fields = {(name, method.learner): [Method(features, method.learner)] for method in methods}
        return _Heat(seen, groups, target, splits, fields)

    families = families_to_ablate(dataset.inputs) if design.ablate else {}
    usual = {("", "train"): find_methods(dataset, training.FEATURES, training.LEARNERS)}
    return (
        [heat(dataset, name, name) for name in dict.fromkeys(m.features for m in methods)],
        [heat(dataset.narrowed(columns), name, "raw") for name, columns in families.items()],
        [_Heat(dataset, groups, target, grouped, usual)] if design.compare else [],
    )


def _cost_s(fields: Sequence[Sequence[Method]], samples: int) -> float:
    methods = [method for field in fields for method in field]
    learners = [CLASS_LEARNERS[method.learner] for method in methods]
    cost_s = sum(learner.cost_s * (1 + INNER_FOLDS * len(learner.grid)) for learner in learners)
    cost_s += _AUTOENCODER_S * any(method.features.endswith("vceae") for method in methods)
    return cost_s * (0.7 + 0.3 * samples / 160)


def _predict(
    dataset: Dataset,
    groups: Indices,
    target: str,
    seen: Indices,
    unseen: Indices,
    fields: Sequence[Sequence[Method]],
) -> Floats:
    fold = ClassFold(dataset, groups, target, seen)
    return np.concatenate([fold.predict(fold.choose(field), unseen) for field in fields]) * 1.0
