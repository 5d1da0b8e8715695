"""A study as tables for the terminal and the report, and as rows of JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from milkspec.report.blocks import Block, Cell, Table
from milkspec.report.model import SIMULATED, class_errors, class_scores
from milkspec_models.study.results import VALIDATIONS, FewerBands, Row, Study, TargetStudy
from milkspec_models.validation.class_metrics import class_grade

_SCORES = ("R²", "MAPE %", "MAE", "RMSE")
_FOLDS = {"5": "random", "loo": "LOO", "group": "each group", "group5": "grouped"}
_MAX_LISTED = 8  # wavelengths


def overview(study: Study) -> Iterator[Block]:
    """All that the terminal shows."""
    if study.of_classes:
        for classes in study.targets:
            yield from class_leaderboards(study, classes)
    else:
        yield lab_values(study)
        for target in study.targets:
            yield from leaderboards(study, target)
            yield from fewer_bands(target.name, target.fewer_bands) if target.fewer_bands else ()
        yield from winners(study)
    yield from [SIMULATED] * study.simulated


def lab_values(study: Study) -> Table:
    """The paper's Table 2."""
    values = {target.name: target.reference for target in study.targets}
    rows: list[list[Cell]] = [
        [name, len(y), y.min(), y.max(), y.mean(), y.std(ddof=1)] for name, y in values.items()
    ]
    return Table("Lab values", ["Target", "Samples", "Min", "Max", "Mean", "SD"], rows, digits=5)


def leaderboards(study: Study, target: TargetStudy) -> Iterator[Table]:
    has_means = study.validation == "group" and target.rmse_of_means(target.winner) is not None

    def table(title: str, rows: Sequence[Row], shown: bool = True) -> Table:
        header = ["Features", "Learner", "Dropped %", *_SCORES, *["RMSE of\nmeans"] * has_means]
        means = ([target.rmse_of_means(row)] if has_means else [] for row in rows)
        cells = [[*_cells(row), *own] for row, own in zip(rows, means, strict=True)]
        return _scores_table(f"{target.name}: {title}", header, cells, shown)

    yield table(f"{VALIDATIONS[study.validation]}, lowest MAPE first", target.leaderboard)
    if target.ablation:
        yield table("one family at a time", target.ablation)
    yield table("the whole grid", target.grid, shown=False)


def winners(study: Study) -> Iterator[Block]:
    if study.validation == "loo" or len(study.targets[0].five_fold) > 1:
        yield _best_on_five_folds(study)
    rows: list[list[Cell]] = []
    for target in study.targets:
        winner = f"{target.winner.candidate.features} {target.winner.candidate.learner}"
        rows.append(
            [target.name, winner, _FOLDS[study.validation], *target.winner.figures.values()]
        )
        if target.grouped and study.validation != "group5":
            rows.append([target.name, winner, "grouped", *target.grouped.figures.values()])
        if target.train:
            rows.append([target.name, "train", "grouped", *target.train.values()])
    if study.targets[0].grouped:
        header = ["Target", "Model", "Folds", *_SCORES]
        yield _scores_table("The winners on unseen groups", header, rows)
        yield "Grouped folds keep related samples together, so trust those figures."


def fewer_bands(name: str, sensors: FewerBands) -> Iterator[Table]:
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


def class_leaderboards(study: Study, target: TargetStudy) -> Iterator[Block]:
    main, winner = f"{VALIDATIONS[study.validation]}, highest macro F1 first", target.winner
    for title, rows in ((main, target.leaderboard), ("one family at a time", target.ablation)):
        if rows:
            cells = [([row.candidate.features, row.candidate.learner], row.figures) for row in rows]
            yield class_scores(f"{target.name}: {title}", ["Features", "Learner"], cells)
    yield f"The errors of the winner, {winner.candidate.features} {winner.candidate.learner}:"
    yield from class_errors(winner.figures)
    if train := target.train:
        yield (
            f"On unseen groups, `milkspec train` is graded {class_grade(train)}, with an accuracy "
            f"of {train['accuracy']:.3f} and a macro F1 of {train['macro_f1']:.3f}. "
            "It chooses inside its folds, so trust those figures."
        )


def json_rows(study: Study) -> list[dict[str, Any]]:
    """Every cell of the grid, with each target's winner first and its families last."""
    keys = _class_keys if study.of_classes else _amount_keys
    shared = {"cv": study.validation, "simulated": study.simulated}
    return [
        {"target": target.name, "features": row.candidate.features} | keys(target, row) | shared
        for target in study.targets
        for row in (*target.grid, *target.ablation)
    ]


def _amount_keys(target: TargetStudy, row: Row) -> dict[str, Any]:
    cell = asdict(row.candidate) | {"settings": dict(row.candidate.settings)} | row.figures
    cell |= {"rmse_of_means": target.rmse_of_means(row)}
    cell |= {"chosen": row in target.leaderboard, "winner": row is target.winner}
    if row is target.winner and target.grouped:
        cell |= {"grouped": target.grouped.figures, "train": target.train}
    return cell


def _class_keys(target: TargetStudy, row: Row) -> dict[str, Any]:
    cell = {"learner": row.candidate.learner, "winner": row is target.winner, **row.figures}
    if row is target.winner and target.train:
        cell["train"] = {"grade": class_grade(target.train), **target.train}
    return cell


def _best_on_five_folds(study: Study) -> Table:
    beside, rows = ["LOO R²"] if study.validation == "loo" else [], list[list[Cell]]()
    for target in study.targets:
        best = {row.candidate.features: row.figures["r2"] for row in reversed(target.leaderboard)}
        for row in target.five_fold:
            features, loo = row.candidate.features, [best[row.candidate.features]] * len(beside)
            rows.append([target.name, features, row.candidate.learner, *row.figures.values(), *loo])
    header = ["Target", "Features", "Learner", *_SCORES, *beside]
    return _scores_table("The best of each feature set: five random folds", header, rows)


def _cells(row: Row) -> list[Cell]:
    own, settings = row.candidate, "/".join(f"{value:g}" for _, value in row.candidate.settings)
    learner, dropped = f"{own.learner} {settings}".strip(), f"{100 * own.contamination:g}"
    return [own.features, learner, dropped, *row.figures.values()]


def _scores_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]], shown: bool = True
) -> Table:
    return Table(title, header, rows, shown, 4, {"R²": 3, "MAPE %": 3, "LOO R²": 3})
