"""`milkspec repeatability`"""

import math
from pathlib import Path

from milkspec.cli.options.table import TableOptions
from milkspec.output.terminal import write_csv


def repeatability(table: Path, /, *, options: TableOptions = TableOptions()) -> None:
    """Rank a table's inputs by how well they follow a target and repeat, as CSV.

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
