"""Files that version 0.1 wrote, of simulated milk, must give the same numbers in every release.

Never write the files in frozen/ anew. A new format adds its own beside them.
"""

import csv
import io
import sqlite3
from contextlib import closing

import pytest

from milkspec.cli import main
from milkspec.fleet.home import Home
from milkspec.quality.holds import hold_log
from milkspec.records.store import Store
from milkspec_head.packed import PackedModel
from milkspec_models.model.file import load, model_id
from tests.support import ROOT

FROZEN = ROOT / "tests" / "frozen"


def cells_of(text):
    def value(cell):
        try:
            return float(cell)
        except ValueError:
            return cell

    return [{key: value(row[key]) for key in row} for row in csv.DictReader(io.StringIO(text))]


def assert_prints(expected_file, arguments, capsys):
    """A later release may add columns."""
    assert main(list(map(str, arguments))) == 0
    printed, expected = cells_of(capsys.readouterr().out), cells_of(expected_file.read_text())
    assert expected
    for row, wanted in zip(printed, expected, strict=True):
        assert {key: row[key] for key in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("name", "known_id"),
    [("gp", "fb6d1b8d01a2"), ("trees", "82924b6091af"), ("classes", "8d5480c96aa7")],
)
def test_a_model_keeps_its_id_and_its_answers(name, known_id, capsys):
    model = FROZEN / f"{name}.model"
    assert_prints(FROZEN / f"{name}.csv", ["predict", model, FROZEN / "samples.csv"], capsys)
    assert model_id(load(model)) == known_id  # which stored results name it by
    assert main(["inspect", str(model)]) == 0


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("MILKSPEC_DATABASE", raising=False)
    with closing(sqlite3.connect(tmp_path / "records.sqlite")) as database:
        database.executescript((FROZEN / "records.sql").read_text())
    return tmp_path


@pytest.mark.parametrize("command", ["records --zone UTC", "table", "plan"])
def test_the_records_give_the_same_rows(command, home, capsys):
    arguments = command.split()
    assert_prints(FROZEN / f"{arguments[0]}.csv", [*arguments, "--home", home], capsys)


def test_the_records_keep_their_log_of_holds(home):
    with Store(Home(home)) as store:
        assert [entry.who for entry in hold_log(store, "desk")] == ["keeper", "the head"]


def test_packed_tables_of_format_2_give_their_models_numbers():
    model = load(FROZEN / "gp.model")
    with (FROZEN / "gp-2.packed").open("rb") as file:
        outputs = PackedModel(file).outputs(model.examples[0].tolist())
    assert outputs == pytest.approx(model.program.run(model.examples[:1])[0], rel=1e-4)


def test_version_2_of_the_records_keeps_its_corrections_and_register(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("MILKSPEC_DATABASE", raising=False)
    with closing(sqlite3.connect(tmp_path / "records.sqlite")) as database:
        database.executescript((FROZEN / "deliveries.sql").read_text())
    command = ["records", "--deliveries", "--zone", "UTC", "--home", tmp_path]
    assert_prints(FROZEN / "deliveries.csv", command, capsys)
