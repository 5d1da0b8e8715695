"""A model's answers for a table. It starts without the database or the network."""

from pathlib import Path

from milkspec.cli.options.table import SampleOptions
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.report.predictions import prediction_table
from milkspec_models.model.file import load


def predict(model: Path, table: Path, /, *, options: SampleOptions = SampleOptions()) -> None:
    """Predict the samples of a table, as CSV.

    Each row has its 90 % intervals or its classes, and its flags.

    Args:
        model: A file from `milkspec train`.
        table: A CSV, TSV or Excel file with the model's bands.
    """
    loaded = load(model)
    samples = options.read_samples(table, loaded.inputs)
    if unusable := [target.name for target in loaded.targets if target.grade == "unusable"]:
        withheld = "" if loaded.is_classifier else ", and withheld by a head"
        say(f"Do not rely on {', '.join(unusable)}: graded unusable{withheld}.")
    write_csv(*prediction_table(loaded, samples))
