"""The study of classes: each method, tuned inside every fold, and `train` beside them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from milkspec_models.arrays import Indices
from milkspec_models.classifier import (
    MIN_BANDS_TO_SMOOTH,
    MIN_TO_LEARN_FROM,
    USUAL_LEARNERS,
    BestOfEach,
    Method,
    find_methods,
)
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.learners.catalogue import CLASSIFIERS
from milkspec_models.options import option
from milkspec_models.study.design import Design, find_folds
from milkspec_models.study.families import families_to_ablate
from milkspec_models.study.results import ClassRow, ClassStudy, ClassTargetStudy
from milkspec_models.study.runner import Runner
from milkspec_models.training import class_splits
from milkspec_models.validation.class_metrics import class_figures
from milkspec_models.validation.cross_predict import cross_predict
from milkspec_models.validation.splits import Split, as_splits, find_grouping, require_enough_rows

_FOR_SPECTRA = ("raw", "whitened", "smooth", "pca", "smooth-pca")

Pending = Callable[[], list[ClassRow]]


def study_classes(dataset: Dataset, design: Design, runner: Runner | None = None) -> ClassStudy:
    if any(design.contaminations) or design.select or design.cheaper:
        raise InputError(
            f"{option('contaminations')}, {option('select')} and {option('cheaper')} are for "
            "amounts: leave them out."
        )
    runner, grouping, methods = (
        runner or Runner(),
        find_grouping(dataset),
        _methods(dataset, design),
    )
    pending = {
        name: _submit(dataset, grouping.groups, name, design, methods, runner)
        for name in dataset.classes
    }
    runner.run("Comparing learners")
    targets = [
        ClassTargetStudy(name, _ranked(main), _ranked(ablation), next(iter(_ranked(train)), None))
        for name, (main, ablation, train) in pending.items()
    ]
    return ClassStudy(design.validation, tuple(targets), dataset.simulated, grouping.notes)


def _methods(dataset: Dataset, design: Design) -> list[Method]:
    """By default, the cube paper's for spectra, and the micrograph paper's for other inputs."""
    bands, samples = len(dataset.inputs.wavelengths_nm), len(dataset.rows)
    able = [name for name, own in CLASSIFIERS.items() if samples <= (own.max_samples or samples)]
    usual = (_FOR_SPECTRA, USUAL_LEARNERS) if bands >= MIN_BANDS_TO_SMOOTH else (["raw"], able)
    return find_methods(design.features or usual[0], design.learners or usual[1], bands, samples)


def _submit(
    dataset: Dataset,
    groups: Indices,
    target: str,
    design: Design,
    methods: Sequence[Method],
    runner: Runner,
) -> tuple[list[Pending], list[Pending], list[Pending]]:
    """The rows of the leaderboard, of the ablation and of `train`."""
    samples, data = dataset.labelled(target), dataset.training_data(groups, target)
    splits = grouped = class_splits(data, target)
    if design.validation != "group5":
        splits = as_splits(find_folds(design.validation, dataset, groups, samples))
        require_enough_rows(splits, MIN_TO_LEARN_FROM, target)
    scored_by = dataset.classes[target], dataset.group_names(groups)[samples].tolist()

    def rows(
        seen: Dataset, title: str, choices: dict[str, list[Method]], splits: list[Split]
    ) -> Pending:
        each = BestOfEach(list(choices.values()), seen.inputs.wavelengths_nm)
        held_out = cross_predict(each, seen.training_data(groups, target), splits, runner.submit)
        return lambda: [
            ClassRow(title, learner, own, class_figures(data.y.astype(int), own, *scored_by))
            for learner, own in zip(choices, held_out.predicted.astype(int).T, strict=True)
        ]

    def by_learner(features: str) -> dict[str, list[Method]]:
        choices: dict[str, list[Method]] = {}
        for method in dict.fromkeys(replace(method, features=features) for method in methods):
            choices.setdefault(method.learner, []).append(method)
        return choices

    feature_sets = dict.fromkeys(method.features for method in methods)
    families = families_to_ablate(dataset.inputs) if design.ablate else {}
    usual = {"train": find_methods((), (), len(dataset.inputs.wavelengths_nm), len(samples))}
    return (
        [rows(dataset, name, by_learner(name), splits) for name in feature_sets],
        [
            rows(dataset.narrowed(families[name]), name, by_learner("raw"), splits)
            for name in families
        ],
        [rows(dataset, "", usual, grouped)] if design.compare else [],
    )


def _ranked(pending: Sequence[Pending]) -> tuple[ClassRow, ...]:
    rows = [row for some in pending for row in some()]
    return tuple(sorted(rows, key=lambda row: (-row.figures["macro_f1"], -row.figures["accuracy"])))
