"""What `milkspec train` really makes, through both forms."""

import numpy as np
import pytest

from milkspec.cli import main
from milkspec_models.model.budget import size_on
from milkspec_models.model.file import load_model
from tests.export.heap import READER_BYTES, packed_script, runs_in
from tests.export.runners import run_packed, run_source


def trained(table, folder, *options):
    assert main(["train", str(table), "--out", str(folder / "milk.model"), *options]) == 0
    return load_model(folder / "milk.model")


def assert_both_forms_agree(model, folder):
    near = model.examples[:15] * np.random.default_rng(0).normal(1, 0.002, (15, 18))
    rows = np.vstack([model.examples[:15], near])
    expected = model.program.run(rows)
    # Each value and bound against its target's RMSE, and the novelty against its limit of 1.
    yardsticks = np.append(np.repeat([target.rmse for target in model.targets], 3), 1)
    for language in ("python", "c"):
        errors = np.abs(run_source(model, language, rows, folder) - expected)
        assert (errors / yardsticks).max() < 1e-6
    for runtime in ("float32", "micropython"):
        errors = np.abs(run_packed(model, runtime, rows, folder) - expected)
        assert (errors / yardsticks).max() < 0.05
    heap_bytes = READER_BYTES + size_on(model.program, "pico").heap_bytes
    assert runs_in(heap_bytes, packed_script(model, folder, times=5), folder)


@pytest.mark.parametrize(
    "options",
    [
        "--board pi",
        "--board pico",
        "--board esp32 --learner pls --features fusion",
        "--board pico --learner gb --learner knn --features derived",
    ],
)
def test_simulated_milk(options, tmp_path):
    table = tmp_path / "milk.csv"
    assert main(["simulate", "--samples", "60", "--out", str(table)]) == 0
    targets = ["--target", "fat_pct", "--target", "density_g_ml"]
    assert_both_forms_agree(trained(table, tmp_path, *targets, *options.split()), tmp_path)


def test_real_milk(real_data, tmp_path):
    options = ["--target", "protein_pct", "--board", "pico"]
    assert_both_forms_agree(
        trained(real_data / "milk_reflectance.csv", tmp_path, *options), tmp_path
    )
