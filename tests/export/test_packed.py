import io
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesRegressor

from milkspec_export.packed import pack
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.packed import PackedModel
from milkspec_models.learners.paper import make_estimator
from milkspec_models.model.budget import BLOCK_WORDS, comparisons
from milkspec_models.model.program import Program
from milkspec_models.model.stages import LEAF, Apply, Trees
from tests.export.programs import (
    Fitted,
    around_thresholds,
    as_model,
    other_stages,
    paper_learners,
    spectra,
)
from tests.export.runners import run_packed
from tests.support import run_micropython

RUNTIMES = ["cpython", "micropython", "float32"]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("features", ["raw", "derived", "fusion"])
def test_the_papers_learners_agree_on_training_rows(runtime, features, tmp_path):
    fitted = paper_learners(features)
    rows = fitted.rows[:: 1 if features == "derived" else 4]
    assert fitted.errors(run_packed(fitted.model, runtime, rows, tmp_path), rows).max() < 1e-4


def test_thresholds_on_training_values_would_fail_that_in_float32():
    fitted = Fitted([make_estimator("xgb", 60)], "derived", fit=lambda e, x, y: e.fit(x, y))
    outputs = run_packed(fitted.model, "float32", fitted.rows)
    assert (fitted.errors(outputs, fitted.rows) > 1e-4).sum() > 10


@pytest.mark.parametrize("runtime", ["cpython", "float32"])
def test_both_sides_of_more_thresholds_than_a_byte_can_number(runtime):
    estimators = [ExtraTreesRegressor(12, random_state=0), make_estimator("xgb", 40)]
    fitted = Fitted(estimators, "raw", count=500, fit=lambda e, x, y: e.fit(x, y))
    assert np.unique(comparisons(fitted.model.program).real, return_counts=True)[1].max() > 256
    rows = around_thresholds(fitted.model)
    assert fitted.errors(run_packed(fitted.model, runtime, rows), rows).max() < 1e-4


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_other_stage_and_formula(runtime, tmp_path):
    model = other_stages()
    rows = np.vstack([model.examples, spectra(20, seed=5)[0]])
    expected = model.program.run(rows)
    errors = np.abs(run_packed(model, runtime, rows, tmp_path) - expected)
    assert (errors <= 1e-4 * np.ptp(expected, axis=0) + 1e-12).all()


def test_the_float32_run_really_rounds():
    model = other_stages()
    single, double = (run_packed(model, runtime, model.examples) for runtime in RUNTIMES[::-2])
    assert (np.array(single) != np.array(double)).mean() > 0.2


@st.composite
def random_trees(draw):
    shapes = st.recursive(st.none(), lambda sides: st.tuples(sides, sides), max_leaves=20)
    numbers = st.integers(-8, 8)
    feature, right, value = [], [], []

    def grow(shape):
        node = len(value)
        feature.append(LEAF if shape is None else draw(st.integers(0, 2)))
        right.append(0)
        value.append(draw(numbers) / 4)
        if shape is not None:
            grow(shape[0])
            right[node] = grow(shape[1])
        return node

    roots = [grow(shape) for shape in draw(st.lists(shapes, min_size=1, max_size=6))]
    # Powers of three never tie at a half, where rounding could pick either leaf.
    votes = draw(st.none() | st.permutations(3.0 ** np.arange(len(roots)) + 100 * 2**0.5))
    votes = None if votes is None else np.array(votes)
    return Trees(*map(np.array, (roots, feature, right, value)), draw(numbers), votes)


@pytest.mark.parametrize("block_words", [BLOCK_WORDS, 5])  # so that most are read in pieces
@given(random_trees())
def test_trees_of_any_shape(block_words, trees):
    rows = np.random.default_rng(0).integers(-9, 10, (30, 3)) / 4
    program = Program(3)
    model = as_model(program, program.add(trees, [2, 0, 1]), rows)
    with pytest.MonkeyPatch.context() as patch:
        for module in ("packed", "packed_trees"):
            patch.setattr(f"milkspec_export.{module}.BLOCK_WORDS", block_words)
        outputs = run_packed(model, "cpython", rows)
    np.testing.assert_allclose(outputs, program.run(rows), atol=3e-4)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_bad_input_is_refused(runtime, tmp_path):
    program = Program(2)
    model = as_model(program, program.add(Apply("exp"), [1]), np.zeros((1, 2)))
    rows = [[np.nan, 0], [1, -np.inf], [1], [1, 2, 3], [1e39, 0], [1, 1e9], [1, 0]]
    assert run_packed(model, runtime, rows, tmp_path) == [None] * 6 + [[1.0] * 4]


@pytest.mark.parametrize("model", [other_stages, lambda: paper_learners("raw").model])
def test_a_damaged_file_never_gives_a_number(model):
    content, row = pack(model()), model().examples[0].tolist()
    random = np.random.default_rng(0)
    damaged = [content[:end] for end in (0, 10, 20, 30, len(content) // 2, len(content) - 1)]
    damaged.append(content + b"\0")
    for at in [*range(60), *random.integers(len(content), size=200)]:
        damaged.append(
            content[:at] + bytes([content[at] ^ random.integers(1, 256)]) + content[at + 1 :]
        )
    for at in range(20, len(content), 1000):  # a page of flash that was erased, or never written
        damaged += [content[:at] + fill * 256 + content[at + 256 :] for fill in (b"\0", b"\xff")]
    for broken in damaged:
        with pytest.raises(FaultError) as refusal:
            PackedModel(io.BytesIO(broken)).outputs(row)
        assert refusal.value.code == "model_damaged"


def test_nor_does_it_on_micropython_in_a_small_heap(tmp_path):
    estimators = [make_estimator(key, 3) for key in ("rf", "ada", "xgb")]
    (tmp_path / "model.bin").write_bytes(pack(Fitted(estimators, "raw", count=12).model))
    script = """
import io
from milkspec_head.errors import FaultError
from milkspec_head.packed import PackedModel
content = bytearray(open("model.bin", "rb").read())
for at in range(len(content)):
    content[at] ^= 0xFF
    try:
        print(PackedModel(io.BytesIO(content)).outputs([0.5] * 18))
    except FaultError as fault:
        print(fault.code)
    content[at] ^= 0xFF
"""
    assert set(run_micropython(script, heap="160K", cwd=tmp_path).split()) == {"model_damaged"}


def test_a_later_format_is_named():
    header = b"MSPK\x03\x00" + pack(other_stages())[6:16]
    with pytest.raises(FaultError, match="another format"):
        PackedModel(io.BytesIO(header + struct.pack("<I", zlib.crc32(header))))


def test_a_model_too_large_is_refused_with_what_would_fit(paper_sized):
    with pytest.raises(MilkspecError, match=r"130 KB, so about \d+% of .* on pi\.\n.*board=.pico"):
        pack(replace(paper_sized.model, board="pico"))
