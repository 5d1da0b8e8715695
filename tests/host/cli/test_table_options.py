import subprocess
import sys
from pathlib import Path

from cyclopts import App

from milkspec.cli.options.table import TableOptions
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE
from tests.models.tables.sheets import milks, save


def test_options_reach_the_reader_and_notes_reach_standard_error(tmp_path, capsys):
    app = App(result_action="return_value")

    @app.default
    def command(table: Path, *, options: TableOptions = TableOptions()):  # noqa: B008
        return options.read_dataset(table)

    table = milks() | {"Farm": "aabbccddeeff", "Litres": [f"1,{n:03}" for n in range(12)]}
    table["fat_pct"][0] = ""
    options = (
        "--target fat --group farm --feature litres --decimal comma --inputs counts "
        "--gain 64 --integration 49 --white-ma 25 --ir-ma 50 --uv-ma 12.5"
    )
    dataset = app([str(save(tmp_path / "milks.csv", table)), *options.split()])
    assert dataset.inputs.exposure == DEFAULT_EXPOSURE
    assert (dataset.groups[0], dataset.rows[0, -1]) == ("a", 1.001)
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines() == [
        "In milks.csv, took 'sample_id' and 'fat_pct' as named; '410' to '940' as 18 bands; "
        "'Farm' as the group; 'Litres' as a feature.",
        "Left out 1 sample with no lab value: 'S1'.",
    ]


def test_reading_a_table_imports_no_heavy_library():
    script = "import sys, milkspec.cli.options.table; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "scipy", "sklearn"} & set(modules)
