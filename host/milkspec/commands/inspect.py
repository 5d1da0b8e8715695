"""`milkspec inspect`"""

import json as json_text
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table

from milkspec.commands.class_output import show_classifier, show_errors
from milkspec.terminal import results
from milkspec_models.classes.classifier import Classifier
from milkspec_models.model import Model, Target
from milkspec_models.model.file import load_any_model
from milkspec_models.model.summary import summarise

_MEANINGS = {
    "quantitative": "good for a number, within its interval",
    "screening": "tells high from low; confirm in the lab",
    "unusable": "little or no better than guessing the mean; a head withholds it",
}


def inspect(model: Path, /, *, json: bool = False) -> None:
    """Show how far a model can be trusted.

    Args:
        model: A file from `milkspec train`.
        json: Print every figure as JSON.
    """
    loaded = load_any_model(model)
    summary = summarise(loaded)
    if json:
        print(json_text.dumps(summary, indent=2))
        return
    inputs = loaded.inputs
    reads = [f"{len(inputs.wavelengths_nm)} bands ({inputs.kind})"] if inputs.wavelengths_nm else []
    reads += [f"{len(inputs.features)} named features"] if inputs.features else []
    if isinstance(loaded, Classifier):
        results.print(f"Classifier {summary['id']}, reading {' and '.join(reads)}.")
        show_classifier(loaded)
        for classified in loaded.targets:
            results.print()
            show_errors(f"{classified.name}: {classified.method}", classified.figures)
        return
    results.print(f"Model {summary['id']} for {loaded.board}, reading {' and '.join(reads)}.")
    show_grades(loaded)
    for target in loaded.targets:
        _show_details(target)


def show_grades(model: Model) -> None:
    training = model.training
    if training:
        kind = "simulated samples" if model.simulated else "samples"
        results.print(
            f"Errors on unseen groups: {training['samples']:,} {kind} in "
            f"{training['groups']:,} groups, {training['folds']} folds."
        )
    table = Table("Target", "Grade", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("RMSE", "Mean only", "R²", "RPD"):
        table.add_column(title, justify="right")
    for target in model.targets:
        figures = target.figures
        errors = (_shown(value) for value in (target.rmse, figures.get("baseline_rmse")))
        ratios = (_shown(figures.get(key), ".2f") for key in ("r2", "rpd"))
        table.add_row(target.name, target.grade, *errors, *ratios)
    results.print(table)
    for grade, meaning in _MEANINGS.items():
        if any(target.grade == grade for target in model.targets):
            results.print(f"{grade}: {meaning}.")
    if model.simulated:
        results.print("This model learnt from simulated samples and says nothing of real ones.")
    for warning in training.get("warnings", ()):
        results.print(warning)


def _show_details(target: Target) -> None:
    figures = target.figures
    lines: dict[str, str] = {"Method": target.method}
    if figures:
        lines |= {
            "Lab values": f"{figures['samples']:,}, from {_span(figures['range'], '.5g')}",
            "RMSE": f"{_shown(target.rmse)} (95 %: {_span(figures['rmse_interval'])})",
            "Errors": f"MAE {_shown(figures['mae'])}, MAPE {figures['mape']:.1f} %, "
            f"bias {_shown(figures['bias'])}, SEP {_shown(figures['sep'])}, "
            f"slope {_shown(figures['slope'], '.2f')}",
            "90 % interval": f"typically {_shown(figures['interval_width'])} wide",
        }
    if figures.get("outliers"):
        lines["Outliers"] = ", ".join(figures["outliers"])
    if "detection" in figures:
        lines["False alarms"] = (
            f"{figures['false_alarm_rate']:.0%} of {figures['honest_samples']} honest samples"
            if figures["honest_samples"]
            else "unknown, as the table has no undiluted milk"
        )
        lines["Detected"] = "\n".join(map(_detected, figures["detection"]))
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    for title, text in lines.items():
        grid.add_row("  " + title, text)
    results.print("\n" + target.name, style="bold")
    results.print(grid)


def _detected(level: dict[str, Any]) -> str:
    water = _span([level["from_pct"], level["to_pct"]], ".3g")
    return f"{level['rate']:.0%} of {level['samples']} samples with {water} % water"


def _span(ends: list[float], form: str = "#.3g") -> str:
    return " to ".join(dict.fromkeys(_shown(end, form) for end in ends))


def _shown(value: float | None, form: str = "#.3g") -> str:
    return "-" if value is None else format(value, form).removesuffix(".")
