"""Comparing learners, bands and inputs."""

import json as json_text
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.learning import features_option, learner_option
from milkspec.cli.options.table import TableOptions
from milkspec.cli.options.work import WorkOptions
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.report.destination import check_report_path
from milkspec.report.model import SIMULATED
from milkspec.report.text import show
from milkspec_models.learners.catalogue import (
    CLASS_FEATURE_SETS,
    CLASSIFIERS,
    PAPER_FEATURES,
    REGRESSORS,
    SELECT,
)
from milkspec_models.study.results import Validation

_LEARNERS = [name for name in REGRESSORS if not name.endswith(SELECT)]
_SHORTER = "To make it shorter, use --features raw, --learner, --contamination or --target."


def study(
    table: Path,
    /,
    *,
    classify: tuple[str, ...] = (),
    cv: Validation | None = None,
    features: Annotated[tuple[str, ...], features_option(PAPER_FEATURES, CLASS_FEATURE_SETS)] = (),
    learner: Annotated[tuple[str, ...], learner_option(_LEARNERS, CLASSIFIERS)] = (),
    contamination: tuple[float, ...] = (),
    select: bool = False,
    ablate: bool = False,
    compare: Annotated[bool, Parameter(negative="--no-compare")] = True,
    bands: Annotated[bool | None, Parameter(negative="--no-bands")] = None,
    json: bool = False,
    report: Path | None = None,
    no_report: bool = False,
    options: TableOptions = TableOptions(),
    work: WorkOptions = WorkOptions(),
) -> None:
    """Compare features and learners as the milk paper does.

    Args:
        table: A CSV, TSV or Excel file with a row per reading.
        classify: A column to predict as classes, or a test such as 'added_water_pct>0'; repeat for
            more. A --target that holds text is classes anyway.
        cv: Five random folds, leave-one-out, leave-one-group-out, or five grouped folds. By
            default 5, but group5 for classes, for images and with --select.
        contamination: The share of each training split to drop as outliers; repeat for more. By
            default 0, 0.03, 0.05, 0.07 and 0.1.
        select: Choose the inputs inside each fold, for ols, pls, svr, rf, gb and xgb.
        ablate: Also score each family of inputs alone.
        compare: Also score the winners on unseen groups, and `milkspec train` beside them.
        bands: Also find the error with fewer bands. By default, unless the study is narrowed.
        json: Print every row as JSON.
        report: The HTML report to write. By default, the table's name with -study.html, here.
        no_report: Write no report.
    """
    report = None if no_report else report or Path(f"{table.stem}-study.html")
    check_report_path(report, table, options.lab)
    dataset = options.read_dataset(table, classify)

    from milkspec.report.study_tables import json_rows, overview
    from milkspec_models.study.design import Design
    from milkspec_models.study.run import run_study

    asked = {"features": features, "learners": learner, "contaminations": contamination}
    design = Design.for_dataset(
        dataset, cv, bands, compare=compare, select=select, ablate=ablate, **asked
    )
    with work.runner(_SHORTER) as runner:
        found = run_study(dataset, design, runner)
    if json:
        print(json_text.dumps(json_rows(found), indent=2), flush=True)
    else:
        show(overview(found))
    for note in found.notes:
        say(note)
    if report:
        from milkspec.report.study import write_study_report

        say("Writing the report.")
        write_study_report(found, dataset, report, table)
        say(f"Wrote the report to {report}")


def bands(
    table: Path,
    /,
    *,
    json: bool = False,
    options: TableOptions = TableOptions(),
    work: WorkOptions = WorkOptions(),
) -> None:
    """Find the error of a cheaper sensor with fewer bands.

    Args:
        table: A CSV, TSV or Excel file with a row per reading.
        json: Print every figure as JSON.
    """
    dataset = options.read_dataset(table)

    from milkspec.report.study_tables import fewer_bands
    from milkspec_models.study.band_selection import submit_fewer_bands
    from milkspec_models.validation.splits import find_grouping

    grouping = find_grouping(dataset)
    with work.runner("To make it shorter, choose one --target.") as runner:
        pending = submit_fewer_bands(dataset, grouping.groups, runner)
        runner.run("Trying bands")
    found = {name: result() for name, result in pending.items()}
    for note in grouping.notes:
        say(note)
    if json:
        marked = {"simulated": dataset.simulated}
        print(json_text.dumps({name: asdict(found[name]) | marked for name in found}, indent=2))
        return
    for name, sensors in found.items():
        show(fewer_bands(name, sensors))
    show([SIMULATED] * dataset.simulated)


def repeatability(table: Path, /, *, options: TableOptions = TableOptions()) -> None:
    """Rank inputs by how well they follow a target and repeat.

    Args:
        table: A table with several readings of each preparation, such as `extract` writes.
    """
    dataset = options.read_dataset(table)

    from milkspec_models.study.repeatability import Repeatability, rank_inputs

    rows = [
        [target, name, *(round(value, 6) if not math.isnan(value) else "" for value in figures)]
        for target in dataset.labels
        for name, figures in rank_inputs(dataset, target).items()
    ]
    write_csv(["target", "feature", *Repeatability._fields], rows)
