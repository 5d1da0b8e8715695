"""The report of `train`."""

from pathlib import Path

import numpy as np

from milkspec.quantities import Quantity
from milkspec.report.agreement import HeldOut, agreement, predictions_table
from milkspec.report.importance import READING_IMPORTANCE, importance
from milkspec.report.page import Block, Cell, Heading, Section, Table, shown, write_page
from milkspec.report.spectra import removed_outliers, spectra
from milkspec.report.uses import uses
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.importance import Importance
from milkspec_models.explanations.trained import explain_model
from milkspec_models.model import Model, Target
from milkspec_models.model.file import model_id

_READING = (
    "Every error here is that of a sample whose whole group was held out, while the choice of "
    "learner and features was made again without it.",
    "RMSE is the typical error, in the target's unit. RPD is the spread of the lab values over the "
    "RMSE: 1 is guessing. Bias is the mean error, and SEP is the spread of the errors around it.",
    "A leaderboard's errors chose the model, so they flatter it. A dash there marks a learner that "
    "fell behind or did not apply.",
    *READING_IMPORTANCE,
)


def write_training_report(model: Model, dataset: Dataset, path: Path) -> None:
    """`dataset` is the one that the model was trained on."""
    training, importances = model.training, explain_model(model, dataset)
    held_out = [_held_out(model, target) for target in model.targets]
    outliers = {name for target in model.targets for name in target.figures["outliers"]}
    predictions = predictions_table(dataset.sample_ids, held_out)
    sections = [
        Section("What this model is for", [*uses(model), _accuracy(model)]),
        Section("Samples", [*training["notes"], *spectra(dataset, outliers), predictions]),
        *(
            _target_section(target, own, importances[target.name])
            for target, own in zip(model.targets, held_out, strict=True)
        ),
        Section("How to read this", _READING),
    ]
    subtitle = (
        f"Model {model_id(model)}, trained on {training['samples']:,} "
        f"{'simulated ' * model.simulated}samples in {training['groups']:,} groups."
    )
    write_page(path, "milkspec calibration report", subtitle, sections)


def _held_out(model: Model, target: Target) -> HeldOut:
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
    return HeldOut(quantity, sample_ids, groups, reference[known], predicted[known])


def _accuracy(model: Model) -> Table:
    titles = {"baseline_rmse": "RMSE of guessing", "r2": "R²", "rpd": "RPD", "bias": "Bias"}
    titles |= {"sep": "SEP", "mae": "MAE", "samples": "Samples"}
    rows: list[list[Cell]] = []
    for target in model.targets:
        quantity = Quantity.of(target.name, target.rmse)
        figures = (target.figures[key] for key in titles)
        rows.append([quantity.titled(quantity.label), target.grade, target.rmse, *figures])
    return Table("Errors on unseen groups", ["Target", "Grade", "RMSE", *titles.values()], rows)


def _target_section(target: Target, held_out: HeldOut, found: Importance) -> Section:
    low, high = map(shown, target.figures["rmse_interval"])
    blocks = [
        f"Graded {target.grade}. The RMSE is {shown(target.rmse)} (95 %: {low} to {high}).",
        *agreement(held_out),
        *_detection(target),
        *removed_outliers(target.figures["outliers"]),
        *_leaderboard(target),
        *importance(found, held_out.quantity),
    ]
    return Section(held_out.quantity.label, blocks)


def _detection(target: Target) -> list[Block]:
    figures = target.figures
    if "detection" not in figures:
        return []
    rows = [
        [level["from_pct"], level["to_pct"], level["samples"], round(100 * level["rate"])]
        for level in figures["detection"]
    ]
    if figures["honest_samples"]:
        rows.insert(0, [0, 0, figures["honest_samples"], round(100 * figures["false_alarm_rate"])])
    header = ["Water from, %", "to, %", "Samples", "Flagged, %"]
    return [Table("How often the whole interval is above zero", header, rows)]


def _leaderboard(target: Target) -> list[Block]:
    rows = [
        [entry["method"], entry["inner_rmse"], round(100 * entry["weight"])]
        for entry in target.figures["leaderboard"]
    ]
    header = ["Learner and features", "Inner RMSE", "Weight, %"]
    return [Heading("Leaderboard"), Table("Learners tried", header, rows)]
