"""The study from start to end: screen, fit, choose, and test the choice on unseen groups.

with open_cache(folder) as cache:
    study = run_study(dataset, Design("loo", learners=["gb"]), Workshop(cache))
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, replace

import joblib
import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.study.cheaper import CheaperTrial, effort
from milkspec_models.study.design import Design
from milkspec_models.study.results import (
    CheaperSensors,
    Recipe,
    Row,
    Scores,
    Statistics,
    Study,
    TargetStudy,
    Validation,
)
from milkspec_models.study.trial import Trial
from milkspec_models.study.workshop import Job, Workshop
from milkspec_models.training import train
from milkspec_models.validation.splits import find_grouping

_TRAIN_S = 4.0  # for one target of 200 samples

Entries = dict[Trial, list[Recipe]]


def run_study(dataset: Dataset, design: Design, workshop: Workshop) -> Study:
    grouping = find_grouping(dataset)
    recipes = {name: design.recipes(dataset, name) for name in dataset.labels}

    def trials(validation: Validation) -> dict[str, Trial]:
        return {name: Trial(dataset, grouping.groups, name, validation) for name in recipes}

    main = trials(design.validation)
    five_fold = main if design.validation == "5" else {}
    if design.validation == "loo":  # beside which the paper's Table 12 costs next to nothing
        five_fold = trials("5")
    entries = {trial: recipes[name] for name, trial in (*main.items(), *five_fold.items())}
    families = {trial: design.ablation(dataset, name) for name, trial in main.items()}

    notes: list[str] = []
    try:
        grouped = trials("group5") if design.compare or design.cheaper else {}
        rivals = _fits({trial: recipes[name] for name, trial in grouped.items()}, workshop)
    except MilkspecError as error:
        grouped, rivals = {}, []
        notes.append(f"Nothing was tested on unseen groups. {error}")
    if grouped or design.validation == "group5":
        notes += grouping.notes
    cheaper = _cheaper_trials(dataset, grouping.groups) if grouped and design.cheaper else {}
    if not design.compare:
        grouped, rivals = {}, []
    training = [_training(dataset)] if grouped else []
    extras = [*training, *(job for trial in cheaper.values() for job in trial.jobs)]
    extras += _fits(families, workshop)

    # Any recipe may win, so the winners are expected to cost what the average one does.
    winners_s = len(grouped) * _cost_s(rivals) / sum(map(len, recipes.values()))
    screens = workshop.pending(_screens(entries))
    total_s = workshop.expect([*_screens(entries), *_fits(entries, workshop), *extras], winners_s)
    workshop.run(screens, total_s - _cost_s(screens))
    rows = _cross_validate(entries, workshop, extras, winners_s)
    winners = {trial: [rows[main[name]][0].recipe] for name, trial in grouped.items()}
    workshop.run(_screens(winners), winners_s)
    rows |= _cross_validate(winners, workshop)
    ablations = _cross_validate(families, workshop)

    trained = _trained(dataset, workshop.answers[training[0].key]) if training else {}
    if training and not trained:
        notes.append("`milkspec train` refuses this table: run it to see why.")
    targets = [
        replace(
            _summarise(
                dataset, name, trial, rows[trial], rows[five_fold[name]] if five_fold else []
            ),
            grouped=rows[grouped[name]][0] if grouped else None,
            train=trained.get(name),
            cheaper=cheaper[name].result(workshop.answers) if cheaper else None,
            ablation=_best_of_each(ablations[trial], lambda recipe: replace(recipe, settings=())),
        )
        for name, trial in main.items()
    ]
    return Study(design.validation, tuple(targets), dataset.simulated, tuple(notes))


def try_cheaper_sensors(dataset: Dataset, workshop: Workshop) -> dict[str, CheaperSensors]:
    trials = _cheaper_trials(dataset, find_grouping(dataset).groups)
    jobs = [job for trial in trials.values() for job in trial.jobs]
    workshop.expect(jobs)
    workshop.run(jobs)
    return {name: trial.result(workshop.answers) for name, trial in trials.items()}


def _cheaper_trials(dataset: Dataset, groups: Indices) -> dict[str, CheaperTrial]:
    return {name: CheaperTrial(dataset, groups, name) for name in dataset.labels}


def _screens(entries: Entries) -> Iterator[Job]:
    return (job for trial, recipes in entries.items() for job in trial.screens(recipes))


def _fits(entries: Entries, workshop: Workshop) -> list[Job]:
    plans = [trial.fits(recipes, workshop.answers) for trial, recipes in entries.items()]
    return [job for plan in plans for jobs in plan.values() for job in jobs]


def _cost_s(jobs: Iterable[Job]) -> float:
    return sum(job.cost_s for job in jobs)


def _cross_validate(
    entries: Entries, workshop: Workshop, extras: Sequence[Job] = (), later_s: float = 0.0
) -> dict[Trial, list[Row]]:
    """Each trial's rows in the paper's order of merit. Its screens must have been run."""
    plans = {trial: trial.fits(recipes, workshop.answers) for trial, recipes in entries.items()}
    fits = [job for plan in plans.values() for jobs in plan.values() for job in jobs]
    workshop.run([*fits, *extras], later_s)
    return {
        trial: sorted(
            (trial.row(recipe, jobs, workshop.answers) for recipe, jobs in plan.items()),
            key=lambda row: (row.scores.mape, -row.scores.r2),
        )
        for trial, plan in plans.items()
    }


def _summarise(
    dataset: Dataset, name: str, trial: Trial, rows: Sequence[Row], five_fold: Sequence[Row]
) -> TargetStudy:
    labels, groups = trial.reference, dataset.groups
    figures = labels.min(), labels.max(), labels.mean(), labels.std(ddof=1)
    return TargetStudy(
        name=name,
        statistics=Statistics(len(labels), *map(float, figures)),
        samples=trial.samples,
        sample_ids=tuple(dataset.sample_ids[sample] for sample in trial.samples),
        groups=tuple(groups[sample] for sample in trial.samples) if groups else None,
        folds=trial.folds,
        reference=labels,
        grid=_best_of_each(rows, lambda recipe: replace(recipe, settings=())),
        leaderboard=_best_of_each(rows, lambda recipe: (recipe.features, recipe.learner)),
        five_fold=_best_of_each(five_fold, lambda recipe: recipe.features),
    )


def _best_of_each(rows: Sequence[Row], kind: Callable[[Recipe], Hashable]) -> tuple[Row, ...]:
    best: dict[Hashable, Row] = {}
    for row in rows:
        best.setdefault(kind(row.recipe), row)
    return tuple(best.values())


def _training(dataset: Dataset) -> Job:
    cost_s = _TRAIN_S * len(dataset.labels) * effort(len(dataset.rows))
    name = joblib.hash((dataset, list(dataset.labels)), "sha1")
    return Job(f"train {name}", cost_s, _train, (dataset,))


def _train(dataset: Dataset) -> Floats:
    try:
        targets = train(dataset).targets
    except MilkspecError:
        return np.empty(0)
    figures = [target.figures | {"rmse": target.rmse} for target in targets]
    return np.array([found[field.name] for found in figures for field in fields(Scores)])


def _trained(dataset: Dataset, answer: Floats) -> dict[str, Scores]:
    rows = answer.reshape(-1, len(fields(Scores))).tolist()
    return {name: Scores(*row) for name, row in zip(dataset.labels, rows, strict=False)}
