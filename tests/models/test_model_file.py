"""A damaged or forged model file is refused, or else gives the same numbers everywhere."""

import hashlib
import io
import json
import random
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from milkspec.cli.calibration.train import inspect
from milkspec.fleet.deployment import deployment_of
from milkspec.report.predictions import prediction_table
from milkspec_export.source import export_source
from milkspec_head.errors import MilkspecError
from milkspec_head.packed import PackedModel
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs, Model, Target, stages
from milkspec_models.model.file import load_model, model_id, save_model
from milkspec_models.model.program import Program
from tests.support import ROOT

ROWS = np.random.default_rng(0).uniform(0.2, 0.8, (6, 2))
ODD_VALUES = [None, True, -1, 0, 1, 3, 10**30, 0.5, float("nan"), "", "log", "Trees", [], [0], {}]
ODD_ARRAYS = {
    "cut": lambda a: a[:1],
    "emptied": lambda a: a[:0],
    "doubled": lambda a: np.concatenate([a, a]),
    "flattened": np.ravel,
    "turned": np.transpose,
    "deepened": lambda a: a[..., None],
    "a scalar": lambda a: a.ravel()[0],
    "negated": np.negative,
    "reversed": lambda a: a[::-1],
    "raised": lambda a: a + 1,
    "not numbers": lambda a: a * np.nan,
    **{
        str(kind): lambda a, kind=kind: a.astype(kind)
        for kind in ["?", "u1", "i8", "f2", "f8", "c16", "U3", "O"]
    },
}


def model_of_every_stage():
    program = Program(2)
    x = program.add(stages.Scale(np.full(2, 0.5), np.full(2, 3.0)), (0, 1))
    x = program.add(stages.Clip(np.full(2, -0.8), np.full(2, 0.8)), x)
    stump = (np.array([0]), np.array([1, -1, -1]), np.array([2, 0, 0]), np.array([0.125, 1, 2]))
    parts = (
        *program.add(stages.Kernel("matern32", ROWS, np.ones(1), ROWS[None]), x),
        *program.add(stages.Neighbours(ROWS, ROWS, 2), x),
        *program.add(stages.Trees(*stump), x),
        *program.add(stages.Reduce("largest"), program.add(stages.Apply("abs"), x)),
    )
    program.outputs = program.add(stages.Linear(np.ones((6, 4)), np.arange(4.0)), parts)
    target = Target("fat_pct", "screening", 0.3, "every stage")
    return Model(Inputs("reflectance", (410.0, 435.0)), (target,), program, ROWS)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "whole.milkspec"
    save_model(model_of_every_stage(), path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def forge(whole, name, content, reseal=True):
    members = members_of(whole)
    seal = members.pop("sha256")
    members[name] = content
    if reseal:
        seal = hashlib.sha256(b"".join(members.values())).hexdigest()
    with zipfile.ZipFile(path := whole.with_name("forged.milkspec"), "w") as archive:
        for member, held in (members | {"sha256": seal}).items():
            archive.writestr(member, held)
    return path


def is_accepted(path):
    """If so, it has been through what `inspect`, `predict`, `export` and `push` do."""
    try:
        model = load_model(path)
    except MilkspecError:
        return False
    inspect(path)
    inspect(path, json=True)
    rows = model.examples
    prediction_table(model, Dataset(model.inputs, tuple(map(str, range(len(rows)))), rows, {}))
    expected, module = model.program.run(rows)[0], {}
    with suppress(MilkspecError):
        exec(export_source(model, "python"), module)
        assert module["outputs"](rows[0].tolist()) == pytest.approx(expected, rel=1e-6)
    with suppress(MilkspecError):
        packed = PackedModel(io.BytesIO(deployment_of(model, "pico").content))
        assert packed.outputs(rows[0].tolist()) == pytest.approx(expected, rel=1e-3, abs=1e-3)
    return True


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


def test_the_whole_file_is_accepted(whole):
    assert is_accepted(whole)


@settings(max_examples=200)
@given(st.data())
def test_a_file_that_is_cut_or_flipped_is_refused_or_unharmed(whole, data):
    content = bytearray(whole.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[at:]
    else:
        content[at] ^= 1 << data.draw(st.integers(0, 7))
    (damaged := whole.with_name("damaged.milkspec")).write_bytes(content)
    with suppress(MilkspecError):
        assert model_id(load_model(damaged)) == model_id(model_of_every_stage())


def test_a_grade_edited_by_hand_is_refused(whole):
    edited = members_of(whole)["model.json"].replace(b"screening", b"quantitative")
    assert not is_accepted(forge(whole, "model.json", edited, reseal=False))


def test_any_value_of_the_description_may_be_wrong(whole):
    description = json.loads(members_of(whole)["model.json"])
    outcomes, draw = set(), random.Random(0)
    for node, key in list(places_in(description)):
        sound = node[key]
        for node[key] in draw.sample(ODD_VALUES, 4):
            outcomes.add(is_accepted(forge(whole, "model.json", json.dumps(description).encode())))
        node[key] = sound
    assert outcomes == {True, False}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("change", ODD_ARRAYS)
def test_any_array_may_be_wrong(whole, change):
    outcomes = set()
    for name, content in members_of(whole).items():
        if name.endswith(".npy"):
            np.save(changed := io.BytesIO(), ODD_ARRAYS[change](np.load(io.BytesIO(content))))
            outcomes.add(is_accepted(forge(whole, name, changed.getvalue())))
    assert False in outcomes


def test_an_array_that_declares_terabytes_is_refused(whole):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 2)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    assert not is_accepted(forge(whole, "examples.npy", content.getvalue()))


@pytest.mark.parametrize("name", ["gp", "classes"])
def test_any_figure_may_be_forged(name, tmp_path):
    whole = Path(shutil.copy(ROOT / "tests" / "frozen" / f"{name}.model", tmp_path))
    description = json.loads(members_of(whole)["model.json"])
    parts = [description["training"], description["targets"][-1]]
    outcomes, draw = set(), random.Random(0)
    for node, key in [place for place in places_in(parts) if place[1] not in range(2, 10_000)]:
        sound = node[key]
        for node[key] in draw.sample([*ODD_VALUES, 10**400, "\ud800"], 3):
            forged = forge(whole, "model.json", json.dumps(description).encode())
            try:
                inspect(forged)
                outcomes.add("shown")
            except MilkspecError:
                outcomes.add("refused")
        node[key] = sound
    assert outcomes == {"shown", "refused"}
