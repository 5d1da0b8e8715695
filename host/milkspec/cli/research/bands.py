"""`milkspec bands`"""

import json as json_text
from dataclasses import asdict
from pathlib import Path

from milkspec.cli.options.table import TableOptions
from milkspec.cli.options.work import WorkOptions
from milkspec.cli.research.study import Flag
from milkspec.output.terminal import say
from milkspec.report.model import SIMULATED
from milkspec.report.text import show


def bands(
    table: Path,
    /,
    *,
    json: Flag = False,
    options: TableOptions = TableOptions(),
    work: WorkOptions = WorkOptions(),
) -> None:
    """Find the error of a cheaper sensor, with fewer bands or without one of its dies.

    Args:
        table: A CSV, TSV or Excel file with a row per reading.
        json: Print every figure as JSON.
    """
    dataset = options.read_dataset(table)

    from milkspec.report.study_tables import fewer_bands
    from milkspec_models.study.band_selection import submit_fewer_bands
    from milkspec_models.validation.splits import find_grouping

    grouping = find_grouping(dataset)
    with work.runner("For less, choose one --target.") as runner:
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
