import csv
import json
import os

import pytest

from tests.support import run_milkspec


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    run_milkspec("simulate", "--samples", 100, "--out", folder / "milk.csv")
    targets = ("--target", "fat_pct", "--target", "added_water_pct")
    done = run_milkspec("train", "milk.csv", "--out", "milk.model", *targets, cwd=folder)
    assert "simulated" in done.stdout
    assert "Training: 100%" in done.stderr
    return folder


def test_inspect_tells_people_and_programs_how_far_to_trust_it(folder):
    text = run_milkspec("inspect", folder / "milk.model").stdout
    summary = json.loads(run_milkspec("inspect", folder / "milk.model", "--json").stdout)
    fat = summary["targets"]["fat_pct"]
    assert fat["grade"] in ("quantitative", "screening")
    assert f"{fat['rmse']:.3f}" in text
    assert "False alarms" in text
    assert "held_out" not in fat


def test_predict_prints_every_sample_in_order_with_its_flags(folder):
    with (folder / "milk.csv").open() as file:
        milk = next(csv.DictReader(file))
    bands = {title: cell for title, cell in milk.items() if title.isdigit()}
    samples = {
        "whole": bands,
        "=gap": bands | {"610": ""},
        "empty tube": dict.fromkeys(bands, 0.01),
        "blank": dict.fromkeys(bands, ""),
    }
    with (folder / "new.csv").open("w") as file:
        rows = [[name, *cells.values()] for name, cells in samples.items()]
        csv.writer(file).writerows([["sample_id", *bands], *rows])

    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_milkspec("predict", "milk.model", "new.csv", cwd=folder, env=timed)
    whole, gap, empty, blank = csv.DictReader(done.stdout.splitlines())
    assert list(whole)[:4] == ["sample_id", "fat_pct", "fat_pct_low", "fat_pct_high"]
    assert float(whole["fat_pct_low"]) < float(milk["fat_pct"]) < float(whole["fat_pct_high"])
    assert whole["flags"] == "simulated"
    assert (gap["sample_id"], gap["flags"]) == ("'=gap", "missing_band;simulated")
    assert float(gap["fat_pct"]) == pytest.approx(float(whole["fat_pct"]), abs=0.3)
    assert empty["flags"] == "unknown_sample;simulated"
    assert float(empty["fat_pct"]) >= 0
    assert (blank["fat_pct"], blank["flags"]) == ("", "unknown_sample;missing_band;simulated")
    assert not any(heavy in done.stderr for heavy in ("scipy", "sklearn", "pandas", "xgboost"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train milk.csv --out milk.csv", "would overwrite the table"),
        ("train milk.csv --out nowhere/milk.model", "a folder that exists"),
        ("inspect milk.csv", "is not a milkspec model"),
    ],
)
def test_a_mistake_is_one_sentence(folder, arguments, message):
    done = run_milkspec(*arguments.split(), cwd=folder, check=False)
    assert done.returncode == 1
    assert message in done.stderr
