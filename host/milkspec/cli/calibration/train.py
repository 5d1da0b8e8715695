"""Training a model, and showing how good it is."""

import json as json_text
from pathlib import Path
from typing import Annotated

from milkspec.cli.options.learning import features_option, learner_option
from milkspec.cli.options.table import TableOptions
from milkspec.fleet.deployment import board_for
from milkspec.fleet.home import Home
from milkspec.output.terminal import progress, say
from milkspec.report.blocks import Heading
from milkspec.report.destination import check_report_path
from milkspec.report.model import cautions, details, grades
from milkspec.report.outlook import outlook
from milkspec.report.text import show
from milkspec_head.errors import MilkspecError
from milkspec_models.dilution import UNWATERED_PCT
from milkspec_models.learners.catalogue import (
    CLASS_FEATURE_SETS,
    CLASSIFIERS,
    FEATURE_SETS,
    REGRESSORS,
    saveable,
)
from milkspec_models.model import Board, Model
from milkspec_models.model.file import load, model_id
from milkspec_models.model.summary import summarise


def train(
    table: Path,
    /,
    *,
    out: Path,
    classify: tuple[str, ...] = (),
    board: Board | None = None,
    learner: Annotated[
        tuple[str, ...], learner_option(saveable(REGRESSORS), saveable(CLASSIFIERS))
    ] = (),
    features: Annotated[tuple[str, ...], features_option(FEATURE_SETS, CLASS_FEATURE_SETS)] = (),
    unwatered_pct: float = UNWATERED_PCT,
    report: Path | None = None,
    no_report: bool = False,
    options: TableOptions = TableOptions(),
) -> None:
    """Train a model from a table of spectra and lab values.

    Args:
        table: A CSV, TSV or Excel file with a row per reading.
        out: The model file to write.
        classify: A column to predict as classes, or a test such as 'added_water_pct>0'; repeat for
            more. A --target that holds text is classes anyway.
        board: The board that the model must fit. By default the smallest that is enrolled.
        unwatered_pct: If added water is a target, how much of the milk at the intake has none.
            With 0 the model suits milk like the table's.
        report: The HTML report to write. By default, the model's name with -report.html.
        no_report: Write no report.
    """
    if out.is_dir() or not out.parent.is_dir():
        raise MilkspecError(f"{out} cannot be written: give --out a file in a folder that exists.")
    if out.exists() and any(out.samefile(read) for read in (table, options.lab) if read):
        raise MilkspecError(f"The model would overwrite the table {out}: choose another --out.")
    report = None if no_report else report or out.with_name(f"{out.stem}-report.html")
    check_report_path(report, table, options.lab, out)
    dataset = options.read_dataset(table, classify, for_a_head=True)
    board = board or board_for(dataset, Home.at(options.home))

    from milkspec_models import training

    with progress("Training") as advance:
        model = training.train(
            dataset,
            learners=learner,
            features=features,
            board=board,
            unwatered_pct=unwatered_pct,
            progress=advance,
        )
    model.save(out)
    show_grades(model, options.home)
    say(f"Wrote {'classifier' if model.is_classifier else 'model'} {model_id(model)} to {out}")
    if report:
        from milkspec.report.training import write_training_report

        write_training_report(model, dataset, report, table, Home.at(options.home))
        say(f"Wrote the report to {report}")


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
