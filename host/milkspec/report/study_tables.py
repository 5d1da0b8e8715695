"""A study as tables for the terminal and the report, and as rows of JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple
from typing import Any

from milkspec.report.blocks import Block, Cell, Table
from milkspec.report.model import SIMULATED, class_errors, class_scores
from milkspec_models.study.results import (
    CheaperSensors,
    ClassStudy,
    ClassTargetStudy,
    Row,
    Study,
    TargetStudy,
)
from milkspec_models.study.validations import VALIDATIONS

_SCORES = ("R²", "MAPE %", "MAE", "RMSE")
_FOLDS = {"5": "random", "loo": "LOO", "group": "each group", "group5": "grouped"}
_MAX_LISTED = 8  # wavelengths


def overview(study: Study | ClassStudy) -> Iterator[Block]:
    """All that the terminal shows."""
    if isinstance(study, ClassStudy):
        for classes in study.targets:
            yield from class_leaderboards(study, classes)
    else:
        yield lab_values(study)
        for target in study.targets:
            yield from leaderboards(study, target)
            yield from cheaper_sensors(target.name, target.cheaper) if target.cheaper else ()
        yield from winners(study)
    yield from [SIMULATED] * study.simulated


def lab_values(study: Study) -> Table:
    rows = [[target.name, *astuple(target.statistics)] for target in study.targets]
    return Table("Lab values", ["Target", "Samples", "Min", "Max", "Mean", "SD"], rows, digits=5)


def leaderboards(study: Study, target: TargetStudy) -> Iterator[Table]:
    has_means = study.validation == "group" and target.rmse_of_means(target.winner) is not None

    def table(title: str, rows: Sequence[Row], shown: bool = True) -> Table:
        header = ["Features", "Learner", "Dropped %", *_SCORES, *["RMSE of\nmeans"] * has_means]
        means = ([target.rmse_of_means(row)] if has_means else [] for row in rows)
        cells = [[*_cells(row), *own] for row, own in zip(rows, means, strict=True)]
        return _scores_table(f"{target.name}: {title}", header, cells, shown)

    yield table(f"{VALIDATIONS[study.validation]}, least MAPE first", target.leaderboard)
    if target.ablation:
        yield table("one family at a time", target.ablation)
    yield table("the whole grid", target.grid, shown=False)


def winners(study: Study) -> Iterator[Block]:
    if study.validation == "loo" or len(study.targets[0].five_fold) > 1:
        yield _best_on_five_folds(study)
    rows: list[list[Cell]] = []
    for target in study.targets:
        winner = f"{target.winner.recipe.features} {target.winner.recipe.learner}"
        rows.append([target.name, winner, _FOLDS[study.validation], *astuple(target.winner.scores)])
        if target.grouped and study.validation != "group5":
            rows.append([target.name, winner, "grouped", *astuple(target.grouped.scores)])
        if target.train:
            rows.append([target.name, "train", "grouped", *astuple(target.train)])
    if study.targets[0].grouped:
        header = ["Target", "Model", "Folds", *_SCORES]
        yield _scores_table("The winners on unseen groups", header, rows)
        yield "Grouped folds keep related samples together, so trust those figures."


def cheaper_sensors(name: str, sensors: CheaperSensors) -> Iterator[Table]:
    def listed(wavelengths_nm: Sequence[float]) -> str:
        return " ".join(f"{nm:g}" for nm in wavelengths_nm) * (len(wavelengths_nm) <= _MAX_LISTED)

    rows: list[list[Cell]] = [[0, "none: the mean", sensors.baseline_rmse]]
    rows += [[own.bands, listed(own.wavelengths_nm), own.rmse] for own in sensors.counts]
    title = f"{name}: fewer bands, five grouped folds, {sensors.method}"
    yield Table(title, ["Bands", "Chosen from all samples (nm)", "RMSE"], rows, digits=4)
    rows = [[d.die, listed(d.wavelengths_nm), d.rmse_without, d.rmse_alone] for d in sensors.dies]
    if rows:
        header = ["Die", "Bands (nm)", "RMSE without", "RMSE alone"]
        yield Table(f"{name}: fewer dies", header, rows, digits=4)


def class_leaderboards(study: ClassStudy, target: ClassTargetStudy) -> Iterator[Block]:
    main, winner = (
        f"{VALIDATIONS[study.validation]}, greatest macro F1 first",
        target.leaderboard[0],
    )
    for title, rows in ((main, target.leaderboard), ("one family at a time", target.ablation)):
        if rows:
            cells = [([row.features, row.learner], row.figures) for row in rows]
            yield class_scores(f"{target.name}: {title}", ["Features", "Learner"], cells)
    yield f"The errors of the winner, {winner.features} {winner.learner}:"
    yield from class_errors(winner.figures)
    if train := target.train:
        yield (
            f"On unseen groups, `milkspec train` is graded {train.grade}, with an accuracy of "
            f"{train.figures['accuracy']:.3f} and a macro F1 of {train.figures['macro_f1']:.3f}. "
            "It chooses inside its folds, so trust those figures."
        )


def json_rows(study: Study | ClassStudy) -> list[dict[str, Any]]:
    """Every cell of the grid, with each target's winner first and its families last."""
    shared = {"cv": study.validation, "simulated": study.simulated}
    return [
        cell | shared
        for own in study.targets
        for cell in (_amount_rows(own) if isinstance(own, TargetStudy) else _class_rows(own))
    ]


def _amount_rows(target: TargetStudy) -> Iterator[dict[str, Any]]:
    for row in (*target.grid, *target.ablation):
        cell = asdict(row.recipe) | asdict(row.scores) | {"settings": dict(row.recipe.settings)}
        cell |= {"rmse_of_means": target.rmse_of_means(row)}
        cell |= {"chosen": row in target.leaderboard, "winner": row is target.winner}
        if row is target.winner and target.grouped:
            cell["grouped"] = asdict(target.grouped.scores)
            cell["train"] = asdict(target.train) if target.train else None
        yield cell


def _class_rows(target: ClassTargetStudy) -> Iterator[dict[str, Any]]:
    for row in (*target.leaderboard, *target.ablation):
        cell: dict[str, Any] = {"target": target.name, "features": row.features}
        cell |= {"learner": row.learner, "winner": row is target.leaderboard[0], **row.figures}
        if cell["winner"] and target.train:
            cell["train"] = {"grade": target.train.grade, **target.train.figures}
        yield cell


def _best_on_five_folds(study: Study) -> Table:
    beside, rows = ["LOO R²"] if study.validation == "loo" else [], list[list[Cell]]()
    for target in study.targets:
        best = {row.recipe.features: row.scores.r2 for row in reversed(target.leaderboard)}
        for row in target.five_fold:
            features, loo = row.recipe.features, [best[row.recipe.features]] * len(beside)
            rows.append([target.name, features, row.recipe.learner, *astuple(row.scores), *loo])
    header = ["Target", "Features", "Learner", *_SCORES, *beside]
    return _scores_table("The best of each feature set: five random folds", header, rows)


def _cells(row: Row) -> list[Cell]:
    recipe, settings = row.recipe, "/".join(f"{value:g}" for _, value in row.recipe.settings)
    learner, dropped = f"{recipe.learner} {settings}".strip(), f"{100 * recipe.contamination:g}"
    return [recipe.features, learner, dropped, *astuple(row.scores)]


def _scores_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], shown: bool = True
) -> Table:
    return Table(title, header, rows, shown, 4, {"R²": 3, "MAPE %": 3, "LOO R²": 3})
