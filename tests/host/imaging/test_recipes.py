"""The manual's recipes as they are typed, on fewer images and with fewer trees and epochs."""

import csv
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from milkspec.cli import main
from milkspec_models.learners import selection
from milkspec_models.learners.catalogue import CLASSIFIERS
from tests.support import ROOT


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Run the commands under one heading of a page, and return what each printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(selection, "_TREES", 3)
    monkeypatch.setattr(selection, "_SIZES", ())
    for key, learner in CLASSIFIERS.items():
        monkeypatch.setitem(CLASSIFIERS, key, replace(learner, grid=learner.grid[-1:]))

    def follow(page, heading, replicates=0):
        text = (
            (ROOT / "docs/reference" / page)
            .read_text("utf-8")
            .split(f"# {heading}\n")[1]
            .split("\n## ")[0]
        )
        lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
        added = {
            "simulate-images": ["--replicates", str(replicates)],
            "study": ["--jobs", "1", "--no-cache"],
        }
        printed = []
        for line in lines.splitlines():
            command, _, file = line.partition(" > ")
            _, *arguments = shlex.split(command)
            status = main([*arguments, *added.get(arguments[0], [])])
            shown, said = capsys.readouterr()
            assert status == 0, said
            if file:
                Path(file).write_text(shown, "utf-8")
            printed.append(shown)
        return printed

    return follow


def first_score(shown, row):
    """R² or accuracy, from the first line that starts so."""
    return float(re.search(rf"^ {row} .*?(-?\d+\.\d{{3}}) ", shown, re.MULTILINE)[1])


def test_syrup_in_honey(follow):
    *_, nested, ablation, green = follow("imaging.md", "Photos", replicates=2)
    for learner in ("ols", "pls", "svr", "rf", "gb", "xgb"):
        assert f"{learner}-select" in nested
    assert first_score(nested, "raw +pls-select") > 0.9
    assert first_score(ablation, "location only") > 0.9 > first_score(ablation, "shape only")
    assert first_score(green, "raw +ols") > 0.9
    assert "PLS with selection" in Path("honey-study.html").read_text("utf-8")


def test_sugar_in_jam_as_an_amount_and_as_classes(follow, monkeypatch):
    monkeypatch.setattr("milkspec_models.learners.deep.autoencoder._EPOCHS", 10)
    monkeypatch.setattr("milkspec_models.learners.deep.resnet._FILTERS", (16, 32))
    monkeypatch.setattr("milkspec_models.learners.deep.resnet._MAX_EPOCHS", 15)
    shown = follow("imaging.md", "Hyperspectral cubes", replicates=1)
    _, _, by_cultivar, by_concentration, sweetened, levels, _ = shown
    assert "leave-one-group-out" in by_cultivar
    assert "five grouped folds" in by_concentration
    for learner in ("svr", "xgb-stop", "resnet"):
        assert first_score(by_concentration, f"raw +{learner}") > 0.4
    for features in ("smooth", "smooth-pca", "smooth-vceae"):
        assert first_score(sweetened, features) > 0.8
    assert first_score(levels, "sugar_pct_class") > 3 / 11
    answers = csv.DictReader(Path("levels.csv").read_text("utf-8").splitlines())
    assert {row["sugar_pct_class"] for row in answers} == set(map(str, range(25, 76, 5)))


def test_kinds_of_powder(follow, monkeypatch):
    monkeypatch.setattr("milkspec_models.learners.recipes._TREES", 5)
    _, _, classifiers, ablation, _, inspected = follow("imaging.md", "Micrographs", replicates=6)
    assert all(re.search(f"raw +{key} ", classifiers) for key in CLASSIFIERS)
    assert first_score(classifiers, "raw +vote") > 0.8
    assert ablation.count(" only ") == 6
    assert "vote of logistic regression" in inspected
    for page in ("powders-study.html", "powders-report.html"):
        text = Path(page).read_text("utf-8")
        for words in ("Confusion matrix", "Errors by group", "commonest class", "simulated"):
            assert words in text


def test_watered_or_not_never_reaches_a_head(follow, capsys):
    *_, inspected, predicted = follow("models.md", "Classes")
    assert "cannot go to a head" in inspected
    answers = csv.DictReader(predicted.splitlines())
    assert {row["added_water_pct_above_0"] for row in answers} == {"no", "yes"}
    for command in ("export", "push"):
        assert main([command, "watered.milkspec"]) == 1
        shown, said = capsys.readouterr()
        assert not shown
        assert "predicts classes" in said
    assert main(["train", "milk.csv", "--learner", "resnet", "--out", "deep.model"]) == 1
    assert "resnet cannot be saved" in capsys.readouterr().err


def test_milk_users_import_no_deep_learning_and_no_imaging():
    script = """
import sys
import milkspec.cli.research.predict, milkspec.cli.research.study
assert "sklearn" not in sys.modules
import milkspec.cli.calibration.train, milkspec.report.classes, milkspec.report.study
print(*{"jax", "optax", "skimage", "spectral"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
