"""`milkspec bands`"""

import json as json_text
from dataclasses import asdict
from pathlib import Path

from milkspec.commands.study import Flag
from milkspec.commands.study_output import show_cheaper, show_simulated
from milkspec.commands.table_options import TableOptions
from milkspec.commands.work_options import WorkOptions
from milkspec.terminal import say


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

    from milkspec_models.study.protocol import try_cheaper_sensors
    from milkspec_models.validation.splits import find_grouping

    with work.workshop("Trying bands", "For less, choose one --target.") as workshop:
        found = try_cheaper_sensors(dataset, workshop)
    for note in find_grouping(dataset).notes:
        say(note)
    if json:
        marked = {"simulated": dataset.simulated}
        print(json_text.dumps({name: asdict(found[name]) | marked for name in found}, indent=2))
        return
    for name, sensors in found.items():
        show_cheaper(name, sensors)
    show_simulated(dataset.simulated)
