import subprocess
import sys

import pytest

from milkspec_export.packed import pack
from milkspec_export.source import export_source
from milkspec_models.learners.paper import make_estimator
from milkspec_models.model.budget import fits, share_used, size_on
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Neighbours
from tests.export.heap import READER_BYTES, packed_script, runs_in
from tests.export.programs import Fitted, other_stages, paper_learners, spectra
from tests.export.runners import run_packed

MODELS = [other_stages, lambda: paper_learners("raw").model, lambda: paper_learners("fusion").model]


@pytest.mark.parametrize("make", MODELS)
def test_packed_sizes_err_a_little_on_the_large_side(make, tmp_path):
    model = make()
    size = size_on(model.program, "pico")
    assert 1 <= size.flash_bytes / len(pack(model)) < 1.1
    script = packed_script(model, tmp_path, times=30)
    assert runs_in(READER_BYTES + size.heap_bytes, script, tmp_path)


@pytest.mark.parametrize("make", MODELS)
def test_source_sizes_err_on_the_large_side(make):
    model = make()
    assert 1 <= size_on(model.program, "pi").flash_bytes / len(export_source(model, "python")) < 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_cpython_loads_the_papers_sizes_in_the_memory_allowed(paper_sized):
    script = "import sys; exec(sys.stdin.read()); print(open('/proc/self/status').read())"
    source = export_source(paper_sized.model, "python")
    status = subprocess.check_output([sys.executable, "-S", "-c", script], input=source, text=True)
    peak_bytes = 1024 * int(status.split("VmHWM:")[1].split()[0])
    assert 1 <= size_on(paper_sized.model.program, "pi").heap_bytes / peak_bytes < 2
    assert fits(paper_sized.model.program, "pi")


def test_six_targets_of_1800_trees_take_400_kb_of_flash_and_40_of_heap(tmp_path):
    fitted = Fitted([make_estimator("xgb") for _ in range(6)], "raw")
    assert len(pack(fitted.model)) <= 400_000
    assert runs_in(40_000, packed_script(fitted.model, tmp_path, times=3), tmp_path)
    rows = fitted.rows[:10]
    assert fitted.errors(run_packed(fitted.model, "float32", rows), rows).max() < 1e-4


def test_a_slow_model_is_over_a_picos_budget_though_it_still_runs_there():
    rows, labels = spectra()
    program = Program(18)
    for _ in range(3):
        program.add(Neighbours(rows, labels[:, :1], 5), range(18))
    assert fits(program, "pico")
    assert share_used(program, "esp32") < 1 < share_used(program, "pico")
