"""A program that follows the manual of version 0.1.0 keeps working."""

import importlib
import io
import re
from pathlib import Path

import pytest

from milkspec.cli import main
from milkspec.cli.app import build_app
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.fleet.home import Home
from milkspec.records.store import Store
from milkspec_models.model.file import save_model
from tests.heads import quick_model
from tests.records import arrival
from tests.support import ROOT, run_milkspec

MANUAL = (ROOT / "tests/frozen/manual-0.1.0.md").read_text("utf-8")
*EXAMPLES, COMMANDS = re.findall(r"```\w+\n(.*?)```", MANUAL, re.S)
DRIVER, EMULATOR, PLAYBACK, TRAINING, REMOTE, RECORDS = EXAMPLES
# Those that its prose names, beside those that are called below.
NAMES = {
    "milkspec.charts.plot": "Plot STYLE",
    "milkspec.charts.rows": "bar_chart",
    "milkspec.doctor.trace": "replay",
    "milkspec.emulator.readings": "as_measured",
    "milkspec.explanation": "explain_result",
    "milkspec.imaging.cubes": "extract_cubes CubeMethod",
    "milkspec.imaging.labels": "Labelling",
    "milkspec.imaging.photos": "extract_photos PhotoMethod",
    "milkspec.imaging.textures": "extract_textures TextureMethod",
    "milkspec.simulator.appearance": "",
    "milkspec.simulator.mixing": "",
    "milkspec_head.ports.linux": "SystemClock",
    "milkspec_head.sensor.uart": "UartChip",
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "home"))
    for name in ("MILKSPEC_DATABASE", "MILKSPEC_BROKER"):
        monkeypatch.delenv(name, raising=False)
    return Home(tmp_path / "home")


@pytest.mark.parametrize(
    ("example", "printed"),
    [(DRIVER, r"\[(0\.7\d+, ){17}"), (EMULATOR, "after 1 reset"), (PLAYBACK, r"\(2, 18\)")],
    ids=["driver", "emulator", "playback"],
)
def test_the_sensors_examples(example, printed, capsys):
    exec(example, {})
    assert re.search(printed, capsys.readouterr().out)


def test_measuring_from_python(home, mosquitto, capsys):
    save_model(quick_model(), Path("milk.milkspec"))
    assert main(["enrol", "desk", "--broker", mosquitto.url]) == 0
    with cpython_head(home, "desk", DairyHolder(home, "desk")):
        assert main(["push", "milk.milkspec"]) == main(["reference"]) == 0
        exec(REMOTE, {})
    assert capsys.readouterr().out.split()[-1] in ("pass", "retest", "send_to_lab")


def test_reading_the_records(home, capsys):
    with Store(home) as store:
        store.add([arrival(1, supplier="17"), arrival(2, supplier="18")])
    exec(RECORDS, {})
    assert len(capsys.readouterr().out.splitlines()) == 1


def test_training_and_what_is_done_with_the_model(capsys):
    from milkspec.explanation import in_words
    from milkspec.report.training import write_training_report
    from milkspec_export.packed import pack
    from milkspec_head.packed import PackedModel
    from milkspec_models.explanations.row import explain_row
    from milkspec_models.explanations.trained import explain_model
    from milkspec_models.tables.files import read_table
    from milkspec_models.tables.reading import read_samples

    assert main(["simulate", "--samples", "60", "--out", "milk.csv"]) == 0
    exec(TRAINING, made := {})
    model, dataset, path = made["model"], made["dataset"], Path("milk.csv")

    assert len(model.targets[0].figures["held_out"]["predicted"]) == len(dataset.rows)
    assert {"group", "fold"} <= model.training["held_out"].keys()
    row = read_samples(path, model.inputs).rows[0]
    assert "where the average" in next(in_words(explain_row(model, row), model))
    assert list(explain_model(model, dataset)) == ["fat_pct"]
    write_training_report(model, dataset, Path("report.html"))
    assert "fat_pct" in Path("report.html").read_text("utf-8")
    on_a_board = PackedModel(io.BytesIO(pack(model))).outputs(list(row))
    assert on_a_board[0] == pytest.approx(model.predict([row]).values[0, 0], abs=0.01)
    table = read_table(path)
    assert len(table.rows) == len(table.lines) == len(table.numbers(table.find("fat_pct"))) == 60
    assert "fat_pct" in table.header


@pytest.mark.parametrize("module", NAMES)
def test_the_modules_that_it_names(module):
    assert set(NAMES[module].split()) <= set(dir(importlib.import_module(module)))


def test_every_command_keeps_its_options():
    app = build_app()
    for line in COMMANDS.splitlines():
        command, options = app, {word for word in line.split() if word.startswith("--")}
        for word in line.partition(" --")[0].split():
            command = command[word]
        kept = {name for option in command.assemble_argument_collection() for name in option.names}
        assert options <= kept, line


def test_python_m_milkspec_gives_the_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+\s*", run_milkspec("--version").stdout)
