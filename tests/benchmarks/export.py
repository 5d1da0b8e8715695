"""The size, speed and agreement of exported models at the paper's sizes.

The models are fitted to 190 made-up spectra, and times are CPU time. Errors are against the fitted
estimator, on training rows, on new rows and on both sides of thresholds.

The smallest heap is that in which MicroPython's Unix port loads the model and predicts once. The
.mpy is the Python form, cut into modules of ten functions because mpy-cross does not finish it
whole. Modules do not share constants, which adds to its size.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from milkspec_export.packed import pack
from milkspec_export.source import export_source
from milkspec_models.learners.catalogue import PAPER_LEARNERS, REGRESSORS
from milkspec_models.learners.paper import fit_estimator, make_estimator
from tests.export.heap import code_script, packed_script, runs_in, smallest_heap
from tests.export.programs import Fitted, around_thresholds, spectra
from tests.export.runners import run_packed, run_source


def run(data):
    with tempfile.TemporaryDirectory() as name:
        yield from source_code(Path(name))
        yield from six_targets(Path(name))
    yield from float32()


def cpu_s(work, *arguments, **options):
    """Of this process and of those that it starts."""

    def so_far():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = so_far()
    work(*arguments, **options)
    return so_far() - before


def source_code(folder):
    yield "| One target, FUSION | Python | Written in | CPython loads | `cc -O1` | Largest error |"
    yield "|---|---|---|---|---|---|"
    for key in PAPER_LEARNERS:
        name = REGRESSORS[key].title
        fitted = Fitted([make_estimator(key)])
        model = fitted.model
        rows = np.vstack([fitted.rows, spectra(100, seed=9)[0], *around_thresholds(model)])
        error = fitted.errors(run_source(model, "python", rows, folder), rows).max()
        write_s = cpu_s(export_source, model, "python")
        load_s = cpu_s(subprocess.check_call, [sys.executable, "-S", folder / "model.py"])
        compiled = "no compiler"
        if shutil.which("cc"):
            (folder / "model.c").write_text(export_source(model, "c"))
            command = ["cc", "-O1", "-c", "model.c"]
            compiled = f"{cpu_s(subprocess.check_call, command, cwd=folder):.1f} s"
        size_kb = (folder / "model.py").stat().st_size / 1000
        yield (
            f"| {name} | {size_kb:,.0f} KB | {write_s:.2f} s | {load_s:.2f} s | {compiled} "
            f"| {error:.0e} of the range |"
        )
    (folder / "model.py").unlink()  # MicroPython would prefer it to model.mpy


def six_targets(folder):
    model = Fitted([make_estimator("xgb") for _ in range(6)]).model
    code, tables = code_script(model, folder), packed_script(model, folder)
    code_heap, tables_heap = smallest_heap(code, folder), smallest_heap(tables, folder)
    each_ms = cpu_s(runs_in, 160_000, packed_script(model, folder, times=50), folder) / 50 * 1000
    code_kb = sum(part.stat().st_size for part in folder.glob("*.mpy")) / 1000
    yield ""
    yield "| 6 × 1800 trees, FUSION, 64-bit MicroPython | Flash | Smallest heap |"
    yield "|---|---|---|"
    yield f"| m2cgen's floats as .mpy | {code_kb:,.0f} KB | {code_heap / 1000:,.0f} KB |"
    yield (
        f"| Packed, with the reader's code | {len(pack(model)) / 1000:.0f} KB "
        f"| {tables_heap / 1000:.0f} KB (1/{code_heap / tables_heap:.0f}) |"
    )
    yield f"\nPacking takes {cpu_s(pack, model):.2f} s, and a prediction {each_ms:.0f} ms."


def float32():
    yield ""
    yield "| In float32 on DERIVED: rows off by over 1e-4 of the range | Training | Unseen |"
    yield "|---|---|---|"
    fits = {"as the library fits it": lambda e, x, y: e.fit(x, y), "milkspec": fit_estimator}
    unseen = spectra(500, seed=9)[0]
    for key, trees in (("xgb", 300), ("gb", 100), ("rf", 50), ("ada", 100)):
        for how, fit in fits.items():
            fitted = Fitted([make_estimator(key, trees)], "derived", fit=fit)
            cells = []
            for rows in (fitted.rows, unseen):
                errors = fitted.errors(run_packed(fitted.model, "float32", rows), rows)
                cells.append(f"{(errors > 1e-4).sum()} of {len(rows)}, worst {errors.max():.0e}")
            yield f"| {REGRESSORS[key].title}, {trees} trees, {how} | {' | '.join(cells)} |"
