"""The study of amounts from start to end: screen, fit, choose, and test on unseen groups."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from milkspec_models.arrays import Indices
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.regressor import SpectralRegressor
from milkspec_models.study.band_selection import submit_fewer_bands
from milkspec_models.study.design import Design, find_folds
from milkspec_models.study.experiment import Experiment
from milkspec_models.study.results import (
    Recipe,
    Row,
    Statistics,
    Study,
    TargetStudy,
)
from milkspec_models.study.runner import Runner
from milkspec_models.study.validations import VALIDATIONS, Validation
from milkspec_models.validation import splits
from milkspec_models.validation.cross_predict import HeldOut, cross_predict
from milkspec_models.validation.metrics import score

Pending = list[Callable[[], Row]]


def run_study(dataset: Dataset, design: Design, runner: Runner | None = None) -> Study:
    runner, grouping, notes = runner or Runner(), splits.find_grouping(dataset), list[str]()
    groups, recipes = grouping.groups, {t: design.recipes(dataset, t) for t in dataset.labels}
    families = {name: design.ablation(dataset, name) for name in recipes}

    def experiments(validation: Validation) -> dict[str, Experiment]:
        made = {}
        for name in recipes:
            splits.require_variation(name, dataset.labels[name])
            folds = find_folds(validation, dataset, groups, dataset.labelled(name))
            made[name] = Experiment(dataset, groups, name, folds)
            made[name].require_enough_rows(recipes[name], f"{name} under {VALIDATIONS[validation]}")
        return made

    def submit(own: dict[str, Experiment], asked: dict[str, list[Recipe]]) -> dict[str, Pending]:
        return {t: [own[t].cross_predict(r, runner.submit) for r in asked[t]] for t in own}

    main = experiments(design.validation)
    # Beside leave-one-out, the paper's Table 12 costs next to nothing.
    five_fold = experiments("5") if design.validation == "loo" else {}
    try:
        grouped = experiments("group5") if design.compare or design.cheaper else {}
    except InputError as error:
        grouped = {}
        notes.append(f"Nothing was tested on unseen groups. {error}")
    if grouped or design.validation == "group5":
        notes += grouping.notes

    for name, experiment in (*main.items(), *five_fold.items()):
        experiment.screen(recipes[name], runner.submit)
    runner.run("Finding outliers")
    cheaper = submit_fewer_bands(dataset, groups, runner) if grouped and design.cheaper else {}
    grouped = grouped if design.compare else {}
    trained = _submit_train(dataset, groups, runner, notes) if grouped else None
    rows, ablations = submit(main, recipes), submit(main, families)
    five_fold_rows = rows if design.validation == "5" else submit(five_fold, recipes)
    runner.run("Comparing learners")

    ranked = {name: _ranked(rows[name]) for name in recipes}
    winners = {name: [ranked[name][0].recipe] for name in recipes}
    for name, experiment in grouped.items():
        experiment.screen(winners[name], runner.submit)
    runner.run("Finding outliers for the winners")
    retested = submit(grouped, winners)
    runner.run("Testing the winners on unseen groups")

    targets = []
    for column, (name, experiment) in enumerate(main.items()):
        samples, labels = dataset.labelled(name), experiment.data.y
        spread = labels.min(), labels.max(), labels.mean(), labels.std(ddof=1)
        found = TargetStudy(
            name=name,
            statistics=Statistics(len(labels), *map(float, spread)),
            sample_ids=tuple(dataset.sample_ids[sample] for sample in samples),
            groups=tuple(dataset.groups[sample] for sample in samples) if dataset.groups else None,
            folds=experiment.folds,
            reference=labels,
            grid=_best_of_each(ranked[name], _without_settings),
            leaderboard=_best_of_each(ranked[name], lambda r: (r.features, r.learner)),
            five_fold=_best_of_each(_ranked(five_fold_rows.get(name, [])), lambda r: r.features),
            grouped=retested[name][0]() if grouped else None,
            train=score(labels, trained.predicted[samples, column]) if trained else None,
            cheaper=cheaper[name]() if cheaper else None,
            ablation=_best_of_each(_ranked(ablations[name]), _without_settings),
        )
        targets.append(found)
    return Study(design.validation, tuple(targets), dataset.simulated, tuple(notes))


def _submit_train(
    dataset: Dataset, groups: Indices, runner: Runner, notes: list[str]
) -> HeldOut | None:
    """The validation of `train`, without the model."""
    folds = splits.deal_folds(groups)
    try:
        splits.require_testable(dataset, folds)
    except InputError as error:
        notes.append(f"`milkspec train` refuses this table. {error}")
        return None
    regressor = SpectralRegressor(wavelengths_nm=dataset.inputs.wavelengths_nm)
    data = dataset.training_data(groups)
    return cross_predict(regressor, data, splits.as_splits(folds), runner.submit)


def _ranked(pending: Pending) -> list[Row]:
    """In the paper's order of merit."""
    return sorted((row() for row in pending), key=lambda row: (row.scores.mape, -row.scores.r2))


def _without_settings(recipe: Recipe) -> Recipe:
    return replace(recipe, settings=())


def _best_of_each(rows: Sequence[Row], kind: Callable[[Recipe], Hashable]) -> tuple[Row, ...]:
    best: dict[Hashable, Row] = {}
    for row in rows:
        best.setdefault(kind(row.recipe), row)
    return tuple(best.values())
