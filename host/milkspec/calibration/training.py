"""From the records to a named model with its report: `table` and `train` in one step."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from milkspec.calibration.training_table import training_table
from milkspec.fleet.home import Home
from milkspec.fleet.limits import milk_kinds
from milkspec.fleet.model_store import ModelEntry, ModelStore
from milkspec.output.spreadsheet import ExportTable, save_table
from milkspec.records.store import Store
from milkspec.report.training import write_training_report
from milkspec_models.model.file import model_id
from milkspec_models.tables.reading import read_dataset
from milkspec_models.training import train

_FITTING_SHARE = 0.8  # of the time; the report takes the rest


def train_from_records(
    home: Home, store: Store, name: str, progress: Callable[[float], None]
) -> ModelEntry:
    """The model fits every enrolled head."""
    table, models = training_table(store, assumed_milk=milk_kinds(home)[0]), ModelStore(home)
    with TemporaryDirectory(prefix=".", dir=home.private_folder("models")) as scratch:
        path = Path(scratch, "records.csv")
        save_table(ExportTable(table.header, table.rows), path)
        dataset = read_dataset(path, for_a_head=True)
    dataset = replace(dataset, notes=(*table.notes, *dataset.notes))
    model = train(
        dataset, board=home.smallest_board(), progress=lambda s: progress(_FITTING_SHARE * s)
    )
    write_training_report(model, dataset, models.report_file(model_id(model)), home=home)
    return models.add(model, name)
