"""The reports of `train` and `study`, where the targets are classes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from milkspec.charts.rows import bar_chart
from milkspec.report.class_wording import (
    CLASS_MEANINGS,
    NOT_FOR_HEADS,
    SCORES,
    baseline_scores,
    scores,
)
from milkspec.report.page import Block, Cell, Figure, Section, Table, percent, write_page
from milkspec.report.spectra import spectra
from milkspec.report.uses import CHOSEN_BY_THE_FOLDS, opening
from milkspec_models.classes.classifier import Classifier
from milkspec_models.classes.learners import CLASS_LEARNERS
from milkspec_models.classes.training import labelled
from milkspec_models.dataset import Dataset
from milkspec_models.model.file import model_id
from milkspec_models.study.classes import ClassRow, ClassStudy, ClassTargetStudy
from milkspec_models.study.results import VALIDATIONS

_MOST_BARS = 12
_READING = (
    "Every answer here is for a sample that was held out, while the features and the learner's "
    "settings were chosen again without it.",
    "Accuracy is the share of right answers, which a common class can inflate. A class's recall is "
    "the share of it that was recognised, and its precision is how often that answer was right. "
    "F1 combines the two, and macro F1 is its mean over the classes.",
)


def write_classifier_report(model: Classifier, dataset: Dataset, path: Path) -> None:
    """`dataset` is the one that the model was trained on."""
    findings = [
        (target.grade, f"{target.name}, graded {target.grade}. {_finding(target.figures)}")
        for target in model.targets
    ]
    can = [finding for grade, finding in findings if grade != "unusable"]
    cannot = [finding for grade, finding in findings if grade == "unusable"]
    cannot += ["Classes that it did not learn: it always answers with one that it knows."]
    uses = [*opening(model.simulated, can, cannot), NOT_FOR_HEADS, *model.training["warnings"]]
    sections = [Section("What this model is for", uses), _samples(dataset)]
    for target in model.targets:
        low, high = map(percent, target.figures["accuracy_interval"])
        rows: list[list[Cell]] = [
            ["This model", *scores(target.figures)],
            ["The commonest class", *baseline_scores(target.figures)],
        ]
        blocks: list[Block] = [
            f"Graded {target.grade}: {CLASS_MEANINGS[target.grade]}. The accuracy is "
            f"{percent(target.figures['accuracy'])} (95 %: {low} to {high}). "
            f"Method: {target.method}.",
            Table("Scores on unseen groups", ["Answers from", *SCORES], rows),
            *_errors(target.figures),
            _answers(dataset, target.name, target.figures["held_out"]["predicted"]),
        ]
        sections.append(Section(target.name, blocks))
    subtitle = (
        f"Model {model_id(model)}, trained on {len(dataset.rows):,} "
        f"{'simulated ' * model.simulated}samples in {model.training['groups']:,} groups."
    )
    sections.append(Section("How to read this", _READING))
    write_page(path, "milkspec classifier report", subtitle, sections)


def write_class_study_report(study: ClassStudy, dataset: Dataset, path: Path) -> None:
    cannot = [
        "Classifying samples: a study makes no model. Run milkspec train for one.",
        CHOSEN_BY_THE_FOLDS,
    ]
    if study.validation in ("5", "loo"):
        cannot.append("Saying how well new groups will be classified: these folds split them.")
    uses = opening(study.simulated, [_comparison(target) for target in study.targets], cannot)
    sections = [Section("What this study shows", [*uses, *study.notes]), _samples(dataset)]
    for target in study.targets:
        winner = target.leaderboard[0]
        blocks: list[Block] = [
            f"The errors here are those of the winner, {_method(winner)}.",
            *_errors(winner.figures),
            _answers(dataset, target.name, winner.predicted.tolist()),
            _leaderboard("Leaderboard", target.leaderboard),
        ]
        if target.ablation:
            blocks.append(_leaderboard("One family at a time", target.ablation))
        sections.append(Section(target.name, blocks))
    subtitle = (
        f"{len(dataset.rows):,} {'simulated ' * study.simulated}samples, "
        f"under {VALIDATIONS[study.validation]}."
    )
    sections.append(Section("How to read this", _READING))
    write_page(path, "milkspec study report", subtitle, sections)


def _samples(dataset: Dataset) -> Section:
    return Section("Samples", [*dataset.notes, *spectra(dataset, ())])


def _finding(figures: dict[str, Any]) -> str:
    return (
        f"It is right for {percent(figures['accuracy'])} of held-out samples, and the commonest "
        f"class for {percent(figures['baseline_accuracy'])}."
    )


def _method(row: ClassRow) -> str:
    return f"{CLASS_LEARNERS[row.learner].title} on {row.features}"


def _comparison(target: ClassTargetStudy) -> str:
    winner = target.leaderboard[0]
    text = f"Comparing methods for {target.name}: {_method(winner)} wins. "
    text += _finding(winner.figures)
    if target.train:
        text += (
            f" On unseen groups, milkspec train is right for "
            f"{percent(target.train.figures['accuracy'])}, and is graded {target.train.grade}."
        )
    return text


def _leaderboard(title: str, rows: Sequence[ClassRow]) -> Table:
    cells: list[list[Cell]] = [
        [row.features, CLASS_LEARNERS[row.learner].title, *scores(row.figures)] for row in rows
    ]
    cells.append(["", "the commonest class", *baseline_scores(rows[0].figures)])
    return Table(title, ["Features", "Learner", *SCORES], cells)


def _errors(figures: dict[str, Any]) -> list[Block]:
    classes, groups = figures["by_class"], figures["by_group"]
    names = [own["class"] for own in classes]
    recalls = [100 * own["recall"] for own in classes]
    title = "Recall by class"
    charts = [Figure(title, bar_chart(title, names, recalls, "Recognised, %"))]
    if wrong := [own for own in groups if own["errors"]]:
        title, worst = "Errors by group", wrong[:_MOST_BARS]
        shares = [100 * own["errors"] / own["samples"] for own in worst]
        bars = bar_chart(title, [own["group"] for own in worst], shares, "Wrong, %")
        caption = f"Groups with errors: {len(wrong):,} of {len(groups):,}, the worst first."
        charts.append(Figure(title, bars, caption))
    confusion = [[name, *row] for name, row in zip(names, figures["confusion"], strict=True)]
    header = ["Class", "Samples", "Groups", "Recall", "Precision", "F1"]
    return [
        charts,
        Table("Confusion matrix", ["True class, taken for", *names], confusion),
        Table("Each class", header, [[own[key.lower()] for key in header] for own in classes]),
        Table("Errors by group", list(groups[0]), [[*own.values()] for own in groups], shown=False),
    ]


def _answers(dataset: Dataset, target: str, predicted: Sequence[int]) -> Table:
    names, labels = dataset.classes[target], dataset.labels[target]
    rows = [
        [dataset.sample_ids[sample], names[int(labels[sample])], names[answer]]
        for sample, answer in zip(labelled(dataset, target), predicted, strict=True)
    ]
    header = ["sample_id", target, f"{target}_predicted"]
    return Table("Every held-out answer", header, rows, shown=False)
