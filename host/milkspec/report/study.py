"""The report of `study`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot
from milkspec.output.quantities import Quantity
from milkspec.report import study_tables as tables
from milkspec.report.agreement import HeldOutPredictions, agreement, predictions_table
from milkspec.report.blocks import Block, Figure, Heading, Section, shown
from milkspec.report.classes import READING_CLASSES, class_answers, how_often_right
from milkspec.report.html import write_page
from milkspec.report.importance import READING_IMPORTANCE, importance
from milkspec.report.spectra import removed_outliers, spectra
from milkspec.report.uses import opening
from milkspec_models.dataset import Dataset
from milkspec_models.learners.catalogue import CLASSIFIERS, REGRESSORS
from milkspec_models.study.importance import explain_winner
from milkspec_models.study.results import VALIDATIONS, FewerBands, Row, Study, TargetStudy

_TOO_SLOW = "The winner is too slow to explain. For importances, study another learner."
_READING = (
    "Scores are pooled over out-of-fold predictions. The winner has the lowest MAPE, and then "
    "the highest R². MAPE leaves out the samples whose lab value is zero.",
    *READING_IMPORTANCE,
)


def write_study_report(
    study: Study, dataset: Dataset, path: Path, table: Path | None = None
) -> None:
    sections = (_classes if study.of_classes else _amounts)(study, dataset)
    subtitle = (
        f"{len(dataset.rows):,} {'simulated ' * study.simulated}samples, "
        f"under {VALIDATIONS[study.validation]}."
    )
    write_page(path, "milkspec study report", subtitle, list(sections), table)


def _amounts(study: Study, dataset: Dataset) -> Iterator[Section]:
    held_out = [
        HeldOutPredictions(_quantity(t), t.sample_ids, t.groups, t.reference, t.winner.predicted)
        for t in study.targets
    ]
    outliers = {name for target in study.targets for name in target.outliers}
    uses = _uses(study, [_finding(target) for target in study.targets])
    yield Section("What this study shows", [*uses, *tables.winners(study)])
    samples = [*dataset.notes, tables.lab_values(study), *spectra(dataset, outliers)]
    yield Section("Samples", [*samples, predictions_table(dataset.sample_ids, held_out)])
    for target, own in zip(study.targets, held_out, strict=True):
        explained = explain_winner(target, dataset)
        blocks = [
            f"The winner is {_method(target.winner)}, with an RMSE of "
            f"{shown(target.winner.figures['rmse'])} under {VALIDATIONS[study.validation]}.",
            *agreement(own),
            *removed_outliers(target.outliers),
            Heading("Leaderboard"),
            *tables.leaderboards(study, target),
            *(importance(explained, own.quantity) if explained else [_TOO_SLOW]),
            *(_fewer_bands(target.fewer_bands, own.quantity) if target.fewer_bands else []),
        ]
        yield Section(own.quantity.label, blocks)
    yield Section("How to read this", _READING)


def _classes(study: Study, dataset: Dataset) -> Iterator[Section]:
    winners = {target.name: target.winner for target in study.targets}
    findings = [
        f"{name}: {CLASSIFIERS[row.candidate.learner].title} on {row.candidate.features} wins. "
        + how_often_right(row.figures)
        for name, row in winners.items()
    ]
    yield Section("What this study shows", _uses(study, findings))
    yield Section("Samples", [*dataset.notes, *spectra(dataset, ())])
    for target, winner in zip(study.targets, winners.values(), strict=True):
        answers = class_answers(
            dataset, target.name, winner.figures, list(map(int, winner.predicted))
        )
        yield Section(target.name, [*tables.class_leaderboards(study, target), *answers])
    yield Section("How to read this", READING_CLASSES)


def _uses(study: Study, findings: Sequence[str]) -> list[Block]:
    cannot = ["Measuring samples: a study makes no model. Run milkspec train for one."]
    if study.validation in ("5", "loo"):
        cannot.append(
            "Saying how well new milks will be measured, unless groups were held out. Random folds "
            "let a model learn from other readings of the milk that it is tested on."
        )
    cannot.append("Quoting a winner's score as unbiased: the same folds chose it.")
    can = ["Comparing feature sets and learners on these samples.", *findings]
    return [*opening(study.simulated, can, cannot), *study.notes]


def _quantity(target: TargetStudy) -> Quantity:
    return Quantity.of(target.name, target.winner.figures["rmse"])


def _finding(target: TargetStudy) -> str:
    quantity = _quantity(target)
    unseen = ""
    if target.grouped and target.grouped.figures != target.winner.figures:
        error = quantity.amount(target.grouped.figures["rmse"])
        unseen = f", or {error} on five folds of unseen groups"
    return (
        f"{quantity.label}: {_method(target.winner)} wins, and is typically off by "
        f"{quantity.amount(target.winner.figures['rmse'])}{unseen}. Guessing the mean is off by "
        f"{quantity.amount(target.reference.std(ddof=1))}."
    )


def _method(row: Row) -> str:
    return f"{REGRESSORS[row.candidate.learner].title} on {row.candidate.features}"


def _fewer_bands(sensors: FewerBands, quantity: Quantity) -> list[Block]:
    title, counts = "Error against the number of bands", sensors.counts
    bands, errors = [count.bands for count in counts], [count.rmse for count in counts]
    x = Axis.around("Bands", bands, whole=True)
    plot = Plot(title, x, Axis.around(quantity.titled("RMSE"), errors, [0, sensors.baseline_rmse]))
    plot.rule(sensors.baseline_rmse, "guessing the mean").line(bands, errors).dots(bands, errors)
    caption = f"{sensors.method}, on five grouped folds that each chose their own bands."
    chart = [Figure(title, plot.svg(), caption)]
    return [Heading("Cheaper sensors"), chart, *tables.fewer_bands(quantity.name, sensors)]
