"""How far a model can be trusted: the blocks that `train`, `inspect` and the report share."""

from collections.abc import Iterator, Sequence
from typing import Any

from milkspec.report.blocks import Block, Cell, Table, percent, shown
from milkspec_models.model import Model, Target
from milkspec_models.wording import listed

SIMULATED = "These figures come from simulated samples and say nothing about real ones."
NOT_FOR_HEADS = "A classifier cannot go to a head or be exported: use it with milkspec predict."

_AMOUNT_GRADES = {
    "quantitative": "the value can be used, within its interval",
    "screening": "it only tells high from low; confirm in the lab",
    "unusable": "little or no better than guessing the mean; a head does not report it",
}
_CLASS_GRADES = {
    "reliable": "it recognises every class at least four times in five",
    "screening": "better than guessing; confirm in the lab",
    "unusable": "not shown to be much better than guessing",
}
_AMOUNT_SCORES = {"Mean only": "baseline_rmse", "R²": "r2", "RPD": "rpd"}


def grades(model: Model) -> list[Block]:
    title = "On unseen groups"
    if training := model.training:
        title += (
            f": {training['samples']:,} {'simulated ' * model.simulated}samples in "
            f"{training['groups']:,} groups, {training['folds']} folds"
        )
    if model.is_classifier:
        rows = [([target.name, target.grade], target.figures) for target in model.targets]
        table, meanings = class_scores(title, ["Target", "Grade"], rows, each=True), _CLASS_GRADES
    else:
        cells: list[list[Cell]] = [
            [own.name, own.grade, own.rmse, *map(own.figures.get, _AMOUNT_SCORES.values())]
            for own in model.targets
        ]
        header, meanings = ["Target", "Grade", "RMSE", *_AMOUNT_SCORES], _AMOUNT_GRADES
        table = Table(title, header, cells, decimals={"R²": 2, "RPD": 2})
    given = {target.grade for target in model.targets}
    legend = [f"{grade}: {meanings[grade]}." for grade in meanings if grade in given]
    return [table, *legend, *_on_unwatered_milk(model)]


def _on_unwatered_milk(model: Model) -> list[Block]:
    words = {"unusable": "range only"}
    rows: list[list[Cell]] = [
        [target.name, words.get(own["grade"], own["grade"]), own["rmse"], own["bias"], own["sd"]]
        for target in model.targets
        if (own := target.figures.get("unwatered")) and target.grade != "unusable"
    ]
    if not rows:
        return []
    header = ["Target", "Grade", "RMSE", "Bias", "Natural SD"]
    legend = "range only: no better than the average, so screens show its interval and no number."
    has_ranges = any(row[1] == "range only" for row in rows)
    return [Table("On unwatered milk alone", header, rows), *[legend] * has_ranges]


def cautions(model: Model) -> list[Block]:
    warnings = model.training.get("warnings", ())
    return [*[SIMULATED] * model.simulated, *warnings, *[NOT_FOR_HEADS] * model.is_classifier]


def details(target: Target) -> Iterator[Block]:
    figures = target.figures
    yield f"Graded {target.grade}. Method: {target.method}."
    if target.classes:
        low, high = map(percent, figures["accuracy_interval"])
        yield f"The accuracy is {percent(figures['accuracy'])} (95 %: {low} to {high})."
        yield from class_errors(figures)
    elif figures:
        yield (
            f"It was trained on lab values from {_span(figures['range'], 5)}. On "
            f"{figures['samples']:,} samples the RMSE is {shown(target.rmse)} (95 %: "
            f"{_span(figures['rmse_interval'])}). The 90 % interval is typically "
            f"{shown(figures['interval_width'])} wide."
        )
        errors = {"MAE": "mae", "MAPE %": "mape", "Bias": "bias", "SEP": "sep", "Slope": "slope"}
        yield Table("Errors", list(errors), [[figures[key] for key in errors.values()]])
        if "detection" in figures:
            yield from _detection(figures)


def class_scores(
    title: str,
    header: Sequence[str],
    rows: Sequence[tuple[Sequence[str], dict[str, Any]]],
    each: bool = False,
) -> Table:
    """Always answering with the commonest class is scored after `each` row, or after the last."""
    cells: list[list[Cell]] = []
    for at, (names, own) in enumerate(rows, 1):
        cells.append([*names, own["accuracy"], own["macro_f1"]])
        if each or at == len(rows):
            cells.append(
                ["", "commonest class", own["baseline_accuracy"], own["baseline_macro_f1"]]
            )
    decimals = {"Accuracy": 3, "Macro F1": 3}
    return Table(title, [*header, *decimals], cells, decimals=decimals)


def class_errors(figures: dict[str, Any]) -> list[Block]:
    classes = figures["by_class"]
    # Names would not fit across a terminal or a phone, so the columns are numbered.
    numbers = [f"#{number}" for number in range(1, len(classes) + 1)]
    confusion = [
        [f"{number} {own['class']}", *answers]
        for number, own, answers in zip(numbers, classes, figures["confusion"], strict=True)
    ]
    header = ["Class", "Samples", "Groups", "Recall", "Precision", "F1"]
    worst = [
        f"{own['group']} ({own['errors']} of {own['samples']})"
        for own in figures["by_group"]
        if own["errors"]
    ]
    return [
        Table("Confusion matrix", ["True class, taken for", *numbers], confusion),
        Table("Each class", header, [[own[key.lower()] for key in header] for own in classes]),
        f"Groups with errors: {listed(worst) or 'none'}.",
    ]


def _detection(figures: dict[str, Any]) -> list[Block]:
    rows = [
        [_span([level["from_pct"], level["to_pct"]]), level["samples"], 100.0 * level["rate"]]
        for level in figures["detection"]
    ]
    rate, header = figures["false_alarm_rate"], ["Added water, %", "Samples", "Flagged, %"]
    return [
        Table("How often the whole interval is above zero", header, rows, decimals={header[2]: 0}),
        "False alarms: unknown, as the table has no undiluted milk."
        if rate is None
        else f"False alarms: {percent(rate)} of {figures['honest_samples']} honest samples.",
    ]


def _span(ends: Sequence[float], digits: int = 3) -> str:
    return " to ".join(dict.fromkeys(shown(end, digits) for end in ends))
