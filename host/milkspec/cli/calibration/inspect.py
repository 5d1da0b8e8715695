"""`milkspec inspect`"""

import json as json_text
from pathlib import Path

from milkspec.fleet.home import Home
from milkspec.report.blocks import Heading
from milkspec.report.model import cautions, details, grades
from milkspec.report.outlook import outlook
from milkspec.report.text import show
from milkspec_models.model import Model
from milkspec_models.model.file import load
from milkspec_models.model.summary import summarise


def inspect(model: Path, /, *, json: bool = False) -> None:
    """Show how far a model can be trusted.

    Args:
        model: A file from `milkspec train`.
        json: Print every figure as JSON.
    """
    loaded = load(model)
    summary, inputs = summarise(loaded), loaded.inputs
    if json:
        print(json_text.dumps(summary, indent=2))
        return
    name = f"Model {summary['id']} for {loaded.board}"
    name = f"Classifier {summary['id']}" if loaded.is_classifier else name
    reads = [f"{len(inputs.wavelengths_nm)} bands ({inputs.kind})"] if inputs.wavelengths_nm else []
    reads += [f"{len(inputs.features)} named features"] if inputs.features else []
    show([f"{name}, reading {' and '.join(reads)}."])
    if cost := summary["on_a_board"]:
        fits = f"It fits: {', '.join(cost['fits']) or 'no board'}."
        size = f"Packed, it takes {cost['flash_bytes'] / 1000:,.0f} KB"
        show([f"{fits} {size}, and a Pico W about {cost['pico_prediction_s']} s to predict."])
    show_grades(loaded)
    for target in loaded.targets:
        show([Heading(target.name), *details(target)])
        if outliers := target.figures.get("outliers"):
            show([f"Outliers: {', '.join(outliers)}."])


def show_grades(model: Model, home: Path | None = None) -> None:
    show([*grades(model), *outlook(model, Home.at(home)), *cautions(model)])
