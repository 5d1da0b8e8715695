"""The report of `train`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from milkspec.fleet.home import Home
from milkspec.output.quantities import Quantity
from milkspec.report.agreement import HeldOutPredictions, agreement, predictions_table
from milkspec.report.blocks import Block, Heading, Section, Table
from milkspec.report.classes import READING_CLASSES, class_answers
from milkspec.report.html import write_page
from milkspec.report.importance import READING_IMPORTANCE, importance
from milkspec.report.model import details, grades
from milkspec.report.spectra import removed_outliers, spectra
from milkspec.report.uses import uses
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.trained import explain_model
from milkspec_models.model import Model, Target
from milkspec_models.model.file import model_id

_READING = (
    "Every error here is that of a sample whose whole group was held out, while the choice of "
    "learner and features was made again without it.",
    "RMSE is the typical error, in the target's unit. RPD is the spread of the lab values over the "
    "RMSE: 1 is guessing. Bias is the mean error, and SEP is the spread of the errors around it.",
    "A leaderboard's errors chose the model, so they look too good. A dash marks a learner that "
    "was dropped early or did not apply.",
    *READING_IMPORTANCE,
)


def write_training_report(
    model: Model, dataset: Dataset, path: Path, table: Path | None = None, home: Home | None = None
) -> None:
    """Write a model's report as one HTML file.

    Args:
        model: From `train` or `load`.
        dataset: The one that the model was trained on.
        path: The file to write.
        table: The file that the dataset is from, for the report to name.
    """
    sections = [
        Section("What this model is for", [*uses(model, home), *grades(model)]),
        *(_class_sections if model.is_classifier else _amount_sections)(model, dataset),
    ]
    subtitle = (
        f"Model {model_id(model)}, trained on {len(dataset.rows):,} "
        f"{'simulated ' * model.simulated}samples in {model.training['groups']:,} groups."
    )
    kind = "classifier" if model.is_classifier else "calibration"
    write_page(Path(path), f"milkspec {kind} report", subtitle, sections, table)


def _amount_sections(model: Model, dataset: Dataset) -> Iterator[Section]:
    importances = explain_model(model, dataset)
    held_out = [_held_out(model, target) for target in model.targets]
    outliers = {name for target in model.targets for name in target.figures["outliers"]}
    predictions = predictions_table(dataset.sample_ids, held_out)
    yield Section("Samples", [*dataset.notes, *spectra(dataset, outliers), predictions])
    for target, own in zip(model.targets, held_out, strict=True):
        blocks = [*details(target), *agreement(own), *removed_outliers(target.figures["outliers"])]
        blocks += [*_leaderboard(target), *importance(importances[target.name], own.quantity)]
        yield Section(own.quantity.label, blocks)
    yield Section("How to read this", _READING)


def _class_sections(model: Model, dataset: Dataset) -> Iterator[Section]:
    yield Section("Samples", [*dataset.notes, *spectra(dataset, ())])
    for target in model.targets:
        predicted = target.figures["held_out"]["predicted"]
        answers = class_answers(dataset, target.name, target.figures, predicted)
        yield Section(target.name, [*details(target), *answers])
    yield Section("How to read this", READING_CLASSES)


def _held_out(model: Model, target: Target) -> HeldOutPredictions:
    reference, predicted = (
        np.array(target.figures["held_out"][side], dtype=float)
        for side in ("reference", "predicted")
    )
    known = np.flatnonzero(np.isfinite(reference))
    sample_ids, groups = (
        [model.training["held_out"][column][row] for row in known]
        for column in ("sample_id", "group")
    )
    quantity = Quantity.of(target.name, target.rmse)
    return HeldOutPredictions(quantity, sample_ids, groups, reference[known], predicted[known])


def _leaderboard(target: Target) -> list[Block]:
    entries = target.figures["leaderboard"]
    rows = [[entry["method"], entry["inner_rmse"], 100 * entry["weight"]] for entry in entries]
    rows.append(["the mean of the lab values", None, 100 - sum(row[2] for row in rows)])
    header = ["Learner and features", "Inner RMSE", "Weight, %"]
    return [Heading("Leaderboard"), Table("Learners tried", header, rows, decimals={header[2]: 0})]
