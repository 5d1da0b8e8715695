import csv
import io
import subprocess
import sys

import numpy as np
import pytest

from milkspec.cli import main
from milkspec.imaging.descriptors import FAMILIES
from milkspec_models.tables.reading import read_dataset


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        assert main(line.split()) == status
        output = capsys.readouterr()
        (tmp_path / "out.csv").write_text(output.out)
        return output

    return command


def rows(output):
    return list(csv.DictReader(io.StringIO(output.out)))


def test_simulated_photos_become_a_dataset_and_a_ranking(run, tmp_path):
    run("simulate-images photo honey --replicates 2")
    assert "in 11 groups by syrup_pct" in run("extract photo honey --folders syrup_pct").err
    dataset = read_dataset(
        tmp_path / "out.csv", targets=["syrup_pct"], features=list(FAMILIES.values())
    )
    assert dataset.simulated
    assert (len(dataset.rows), len(set(dataset.groups))) == (22, 11)
    green = dataset.rows[:, dataset.inputs.features.index("G_mean")]
    assert np.polyfit(dataset.labels["syrup_pct"], green, 1)[0] == pytest.approx(0.4, abs=0.03)

    ranking = rows(run("repeatability out.csv --target syrup_pct --feature G_*"))
    utility = {row["feature"]: float(row["utility"] or 0) for row in ranking}
    assert utility["G_mean"] > 2 > utility["G_shape_skewness"]


def test_simulated_cubes_become_spectra(run, tmp_path):
    run("simulate-images cube jam --replicates 1")
    references = "--white jam/white.hdr --dark jam/dark.hdr"
    run(f"extract cube jam {references} --grid 2 --folders cultivar/sugar_pct --group cultivar")
    dataset = read_dataset(tmp_path / "out.csv", targets=["sugar_pct"])
    assert dataset.simulated
    assert (dataset.rows.shape, len(set(dataset.groups))) == ((176, 61), 4)
    water_band = np.log(dataset.rows[:, 57] / dataset.rows[:, 45])
    assert np.corrcoef(water_band, dataset.labels["sugar_pct"])[0, 1] > 0.95


def test_simulated_powders_differ_in_texture(run):
    run("simulate-images texture powders --replicates 3")
    table = rows(run("extract texture powders --folders powder"))
    table.sort(key=lambda row: float(row["glcm_entropy"]))
    assert [row["powder"] for row in table] == ["fine"] * 3 + ["medium"] * 3 + ["coarse"] * 3
    assert {row["simulated"] for row in table} == {"true"}
    assert "is not empty" in run("simulate-images photo powders", status=1).err


def test_a_refusal_writes_no_table(run, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    output = run("extract photo bad.jpg", status=1)
    assert output.out == ""
    assert "bad.jpg is damaged" in output.err


def test_without_the_extra_the_commands_say_what_to_install():
    script = """
import importlib, sys
sys.modules.update(PIL=None, skimage=None, spectral=None)
from milkspec.cli import main
for name in ("calibration.train", "research.predict", "research.study"):
    importlib.import_module("milkspec.cli." + name)
print([main([command, kind, "x"]) for command in ("extract", "simulate-images")
       for kind in ("photo", "cube", "texture")])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == str([1] * 6)
    assert done.stderr.count("pip install '.[imaging]'") == 6
