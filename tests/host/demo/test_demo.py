"""The whole line, as the README runs it."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import venv
from datetime import datetime
from pathlib import Path

import pytest

from milkspec.emulated_head.programs import find_program
from milkspec.emulated_head.suppliers import WATERED, Suppliers
from milkspec.fleet.home import Home
from milkspec_head.targets import MILK_TARGET_NAMES
from tests.console import client_of
from tests.support import ROOT, run_milkspec, running_milkspec, wait_until


def rmse(output, target):
    return float(re.search(rf"{target} +RMSE (\S+)", output)[1])


def test_six_simulated_predictions_arrive_from_micropython(tmp_path):
    options = ("--runtime", "micropython", "--home", tmp_path)
    output = run_milkspec("demo", "--samples", 10, *options).stdout
    assert len(re.findall(r"/result #\d+ .* flags: simulated", output)) == 10
    for name in MILK_TARGET_NAMES:
        shown = r"[\d.]+" if name == "fat_pct" else "range"
        assert len(re.findall(rf"{name} +{shown} \(", output)) >= 9
    assert rmse(output, "fat_pct") < 0.9
    stored = csv.DictReader(run_milkspec("records", "--home", tmp_path).stdout.splitlines())
    assert [int(row["sequence"]) for row in stored] == list(range(1, 11))


def test_it_ends_by_serving_a_lived_in_console(tmp_path, monkeypatch):
    def rows(path):
        return list(csv.DictReader(client.get(path).content.decode("utf-8-sig").splitlines()))

    started = datetime.now()
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "real"))
    with running_milkspec("demo", "--port", 0, "--interval", 0) as process:
        lines = []
        while "console is at" not in (line := process.stdout.readline()):
            assert line, process.stderr.read()
            lines.append(line)
        assert "".join(lines).count("/result #") == 3
        with client_of(re.search(r"http\S+", line)[0]) as client:
            assert {row["source"] for row in rows("results.csv")} == {"simulated"}
            suppliers = {row["supplier"]: row for row in rows("suppliers.csv")}
            assert int(suppliers["101"]["deliveries"]) >= 40
            assert "wanted from 1 supplier" in client.get("suppliers").text
            assert "has looked thinner" in client.get(f"suppliers/history?id={WATERED}").text
            assert client.get("checks?head=demo-dock").text.count('class="chart"') == 6
            assert "On hold" not in client.get("setup").text
            wait_until(lambda: rows("results.csv?supplier=301"))
            visitor = {"supplier": "visitor"}
            wait_until(lambda: client.post("intake/demo-hill/chosen", data=visitor).is_redirect)
            wait_until(lambda: rows("results.csv?supplier=visitor"))
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0

    # A second run finds these records, and adds no shift twice.
    home = Home(tmp_path / "real-demo")
    assert "visitor" in run_milkspec("records", "--home", home.path).stdout
    assert not (tmp_path / "real").exists()
    assert Suppliers(home, "demo-dock", started).begin_past() == []


def test_real_milk_through_mosquitto_is_read_by_mosquitto_sub(real_data, mosquitto):
    topics = ["-t", "milkspec/+/result", "-C", "20", "-W", "300"]
    listen = [find_program("mosquitto_sub", "mosquitto"), "-p", str(mosquitto.port), *topics]
    with subprocess.Popen([*listen, "-h", "127.0.0.1"], stdout=subprocess.PIPE) as subscriber:
        output = run_milkspec(
            *("demo", "--data", real_data / "milk_reflectance.csv", "--group", "group"),
            *("--target", "fat_pct", "--samples", 20, "--broker", mosquitto.url),
        ).stdout
        results = [json.loads(line) for line in subscriber.stdout]
    assert [result["sequence"] for result in results] == list(range(1, 21))
    assert all("simulated" in result["flags"] for result in results)
    assert rmse(output, "fat_pct") < 0.62  # the paper's best learner on this file


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv" / "bin" / "python"
    install = ["--python", python, "install", "--no-deps", "--no-index", *tmp_path.glob("*.whl")]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    # The libraries are borrowed, but not the .pth file that points at the checkout.
    environment = os.environ | {"PYTHONPATH": str(Path(pytest.__file__).parents[1])}
    table = ["simulate", "--samples", "60", "--out", "milk.csv"]
    demo = ["demo", "--data", "milk.csv", "--target", "fat_pct", "--samples", "1"]
    demo += ["--home", "home"]
    for arguments in (table, demo, demo):
        command = [python.with_name("milkspec"), *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    assert b"/result #2" in done.stdout
    assert list(tmp_path.glob("venv/**/milkspec/console/static/console.js"))


@pytest.mark.parametrize(
    "arguments", [["--samples", "0"], ["--target", "x"], ["--data", "absent"], ["--broker", "x"]]
)
def test_mistakes_get_one_sentence_before_the_learners_load(arguments):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_milkspec("demo", *arguments, check=False, env=environment)
    said = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert done.returncode == 1 and len(said) == 1
    assert "cyclopts" in done.stderr and not re.search("sklearn|scipy|xgboost", done.stderr)
