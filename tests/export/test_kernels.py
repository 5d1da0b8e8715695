"""Kernels in whole numbers, on one copy of the stored samples."""

import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.demo.milks import simulated_milks
from milkspec.fleet.firmware.viper import viper_source
from milkspec_export.packed import pack
from milkspec_head.formulas import KERNELS
from milkspec_head.packed import PackedModel
from milkspec_models.model.budget import share_used
from milkspec_models.model.kernel_groups import KernelGroup, group_kernels
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Kernel, Scale
from milkspec_models.training import train
from tests.export.programs import as_model, other_stages
from tests.support import run_micropython


def kernels_on(subsets, points, random, shape="matern32", size=1.0):
    """A kernel on each subset of the points, each under its own scaling."""
    inputs = points.shape[1]
    program, values = Program(inputs), []
    for subset in subsets:
        scale = Scale(random.normal(size=inputs), size * np.exp(random.normal(size=inputs)))
        weights = random.normal(size=(1, len(points[subset]), 1))
        kernel = Kernel(shape, scale.run(points[subset]), np.ones(1), weights)
        values += program.add(kernel, program.add(scale, range(inputs)))
    return as_model(program, values, points)


def test_kernels_share_the_samples_that_they_have_in_common():
    random = np.random.default_rng(0)
    subsets = [slice(0, 40), slice(3, 45), slice(0, 40, 2), slice(50, 90)]
    model = kernels_on(subsets, random.normal(size=(90, 5)), random)
    steps = list(group_kernels(model.program).values())
    assert all(isinstance(step, KernelGroup) for step in steps)
    assert [(len(step.points), len(step.terms)) for step in steps] == [(45, 3), (40, 1)]


@given(
    st.sampled_from(list(KERNELS)),
    st.integers(1, 20),
    st.sampled_from([1, 2, 60]),
    st.sampled_from([1e-3, 0.1, 1, 30]),
    st.integers(0, 1000),
)
def test_whole_numbers_agree_with_floats_near_the_points_and_far_from_them(
    shape, inputs, count, size, seed
):
    random = np.random.default_rng(seed)
    points = np.float32(random.normal(size=(count, inputs))).astype(float)
    points[:, 1:2] = 3  # an input that never varied
    model = kernels_on([slice(None), slice(count // 4, None)], points, random, shape, size)
    packed = PackedModel(io.BytesIO(pack(model)))
    near = points[:4] + random.normal(size=points[:4].shape) * 0.1 / max(size, 1)
    for row, allowed in [
        *((row, 1e-5 * max(size, 1) ** 2) for row in near),
        (points[0] * 1e12 + 1e12, 1e-9),
    ]:
        expected = model.program.run(row[None])[0]
        assert packed.outputs(row.tolist())[:-1] == pytest.approx(
            expected[:-1], abs=allowed * count * (30 if shape == "exponential" else 1)
        )


def test_machine_code_gives_the_very_numbers_that_bytecode_does(tmp_path):
    model = other_stages()
    (tmp_path / "model.bin").write_bytes(pack(model))
    (tmp_path / "native.py").write_text(viper_source())
    script = f"""
import json
from milkspec_head import packed
model = packed.PackedModel(open("model.bin", "rb"))
rows = {(model.examples[:6] * [[1], [1], [1.01], [0.9], [3], [500]]).tolist()}
print(json.dumps([model.outputs(row) for row in rows]))
try:
    from native import add_similarities
except SyntaxError:
    raise SystemExit
packed.add_similarities = add_similarities
print(json.dumps([model.outputs(row) for row in rows]))
"""
    bytecode, *native = map(json.loads, run_micropython(script, cwd=tmp_path).splitlines())
    if not native:
        pytest.skip("MicroPython has no viper for this processor")
    assert native == [bytecode]


def test_six_blends_of_gaussian_processes_fit_a_pico_untrimmed_and_make_little_rubbish(tmp_path):
    table = simulated_milks().training
    model = train(table, learners=["gp", "gp-wide", "kernel", "ridge"], unwatered_pct=0)
    assert sum(isinstance(step.stage, Kernel) for step in model.program.steps) > 12
    assert share_used(model.program, "pico") <= 1
    (tmp_path / "model.bin").write_bytes(pack(model))
    script = f"""
import gc
from milkspec_head.packed import PackedModel
gc.disable()
before = gc.mem_alloc()
PackedModel(open("model.bin", "rb")).outputs({model.examples[0].tolist()})
print(gc.mem_alloc() - before)
"""
    assert int(run_micropython(script, cwd=tmp_path)) < 425_000
