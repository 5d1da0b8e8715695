import json
import os
import re
import signal
import subprocess
import sys

import pytest

from milkspec.cli import main
from tests.support import free_port, run_milkspec, wait_until

QUICK = ["--target", "fat_pct", "--learner", "knn", "--contamination", "0"]
BARE = ["--no-compare", "--no-report", "--json"]


@pytest.fixture
def table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("milkspec.cli.options.work.user_cache_path", tmp_path.joinpath)
    main(["simulate", "--samples", "30", "--out", "milk.csv"])
    capsys.readouterr()
    return "milk.csv"


def rows_of(capsys, *arguments):
    assert main(["study", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_tables_say_what_was_compared_and_a_second_run_is_free(table, capsys):
    arguments = ["study", table, *QUICK, "--cv", "loo", "--jobs", "1", "--no-report"]
    assert main(arguments) == 0
    shown, said = capsys.readouterr()
    assert "Comparing learners: 110 fits." in said
    for words in ("Lab values", "fat_pct: leave-one-out", "LOO R²", "unseen groups", "simulated"):
        assert words in shown
    assert "…" not in shown

    rows = rows_of(capsys, *arguments[1:], "--json")
    assert {row["features"] for row in rows} == {"raw", "derived", "fusion"}
    assert {"target", "learner", "contamination", "r2", "mape", "mae", "rmse"} < set(rows[0])
    assert [row["winner"] for row in rows] == [True, False, False]
    for scores in (rows[0], rows[0]["grouped"], rows[0]["train"]):
        assert f"{scores['mape']:.3f}" in shown
    main(arguments)
    assert "110 fits, all in the cache" in capsys.readouterr().err


def test_a_report_is_written_unless_it_is_declined(table, tmp_path, capsys):
    arguments = [table, *QUICK, "--features", "raw", "--no-compare", "--json"]
    rows = rows_of(capsys, *arguments, "--no-report")
    assert not list(tmp_path.glob("*.html"))
    assert rows_of(capsys, *arguments) == rows
    assert "Leaderboard" in (tmp_path / "milk-study.html").read_text("utf-8")


def test_bands_prints_the_curve_and_the_dies(table, capsys):
    arguments = ["bands", table, "--target", "fat_pct", "--jobs", "1"]
    assert main(arguments) == 0
    shown = capsys.readouterr().out
    assert main([*arguments, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["fat_pct"]
    assert found["simulated"] and [count["bands"] for count in found["counts"]][-1] == 18
    assert f"{found['dies'][0]['rmse_without']:#.4g}" in shown and "AS72653" in shown


def test_a_dask_cluster_does_the_work_and_gives_the_same_numbers(table, capsys):
    from distributed import LocalCluster

    arguments = [table, *QUICK, *BARE, "--no-cache"]
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster:
        rows = rows_of(capsys, *arguments, "--dask", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 0
    assert rows == rows_of(capsys, *arguments)


def test_ctrl_c_on_two_cores_keeps_what_was_finished(table, tmp_path, capsys):
    def finished():
        return any((tmp_path / "kept").rglob("output.pkl"))

    arguments = [table, "--features", "raw", "--contamination", "0", *BARE, "--cache", "kept"]
    arguments += ["--learner", "gb"]
    command = [sys.executable, "-m", "milkspec", "study", *arguments, "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        wait_until(finished)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        said = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "again to resume" in said
    assert "Traceback" not in said and "Warning" not in said

    resumed = run_milkspec("study", *arguments, "--jobs", "1")
    assert re.search(r"30 fits, \d+ of them in the cache", resumed.stderr)
    assert json.loads(resumed.stdout) == rows_of(capsys, *arguments, "--no-cache", "--jobs", "1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cv", "7"], "loo"),
        (["--learner", "lasso"], "choose from gp"),
        (["--jobs", "0"], "1 or more"),
        (["--report", "milk.csv"], "would overwrite"),
        (["--report", "absent/study.html"], "a folder that exists"),
        (["--cache", "milk.csv"], "milk.csv"),
        (["--dask", f"tcp://127.0.0.1:{free_port()}"], "No Dask scheduler answers"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_mistake_is_one_sentence(table, capsys, monkeypatch, arguments, message):
    monkeypatch.setattr("milkspec.cli.options.work._CONNECT_S", 0.2)
    assert main(["study", table, *arguments]) != 0
    shown, said = capsys.readouterr()
    assert not shown and message in said.splitlines()[-1]
