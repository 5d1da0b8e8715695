"""Stages, programs made of them, and the file that holds a model."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.gaussian_process.kernels import RBF, Matern

from milkspec_head.errors import MilkspecError
from milkspec_models.model import Inputs, Model, Target
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.file import load_model, model_id, save_model
from milkspec_models.model.program import Program, Step
from milkspec_models.model.stages import LEAF, Apply, Kernel, Linear, Neighbours, Reduce, Trees

ROWS = np.random.default_rng(0).uniform(0.1, 1, (600, 2))
INPUTS = Program(2, outputs=(0, 1))
STUMP = Trees(np.array([0]), np.array([0, LEAF, LEAF]), np.array([2, 0, 0]), np.array([0.5, 1, 2]))


@pytest.mark.parametrize(
    ("shape", "oracle"),
    [("gaussian", RBF(0.5**0.5)), ("exponential", Matern(1, nu=0.5)), ("matern32", Matern(3**0.5))],
)
def test_kernels_are_scikit_learns(shape, oracle):
    kernel = Kernel(shape, ROWS[:3], np.array([4.0]), np.eye(3)[None])
    assert kernel.run(ROWS) == pytest.approx(oracle(2 * ROWS, 2 * ROWS[:3]))


def test_a_tree_compares_in_float32():
    assert STUMP.run(np.array([[0.5], [0.5 + 1e-9], [0.5 + 1e-7]])).ravel().tolist() == [1, 1, 2]


def test_neighbours_are_weighted_by_nearness_unless_one_is_exact():
    neighbours = Neighbours(np.array([[0.0], [4], [9]]), np.array([[0.0], [8], [99]]), 2)
    assert neighbours.run(np.array([[1.0], [4]])).ravel() == pytest.approx([2, 8])


def test_parts_side_by_side_share_their_common_steps():
    logs = followed_by(INPUTS, Apply("log"))
    parts = [followed_by(logs, weighted_sum([1, -1], 3)), followed_by(logs, Reduce("largest"))]
    program = side_by_side(parts)
    expected = [np.log(ROWS[:, 0] / ROWS[:, 1]) + 3, np.log(ROWS.max(axis=1))]
    assert program.run(ROWS) == pytest.approx(np.transpose(expected))
    assert len(program.steps) == 3


def model_of(program=None):
    program = program or followed_by(INPUTS, STUMP, Linear(np.ones((1, 4)), np.arange(4.0)))
    target = Target("yağ", "screening", 0.3, "a stump")
    return Model(Inputs("reflectance", (410, 435)), (target,), program, ROWS[:5])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "whole.model"
    save_model(model_of(), path)
    return path


def test_a_model_comes_back_from_its_file(path):
    model, loaded = model_of(), load_model(path)
    assert (loaded.inputs, loaded.targets) == (model.inputs, model.targets)
    assert (loaded.program.run(ROWS) == model.program.run(ROWS)).all()
    assert model_id(loaded) == model_id(model) != model_id(replace(model, board="pico"))


@given(st.data())
def test_a_damaged_file_is_refused_or_unharmed(path, data):
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    damaged = path.with_name("damaged.model")
    damaged.write_bytes(content)
    try:
        assert model_id(load_model(damaged)) == model_id(model_of())
    except MilkspecError as error:
        assert "damaged.model" in str(error)


@pytest.mark.parametrize(
    "program",
    [
        Program(2, [Step(replace(STUMP, right=np.zeros(3, int)), (0,))], (2, 2, 2, 2)),
        Program(2, [Step(Apply("log"), (2,))], (2, 2, 2, 2)),
        INPUTS,
    ],
    ids=["a loop", "a value not yet made", "too few outputs"],
)
def test_a_program_that_cannot_run_is_refused(program, tmp_path):
    save_model(model_of(program), tmp_path / "bad.model")
    with pytest.raises(MilkspecError, match="damaged"):
        load_model(tmp_path / "bad.model")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "later.model", "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99}))
    with pytest.raises(MilkspecError, match="upgrade milkspec"):
        load_model(tmp_path / "later.model")
