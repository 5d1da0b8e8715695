"""How much heap real MicroPython needs to load a model, with the code that runs it, and predict."""

import subprocess

import mpy_cross

from milkspec.emulated_head.programs import find_program
from milkspec_export.packed import pack
from milkspec_export.source import export_source
from tests.support import ROOT

READER_BYTES = 30_000  # MicroPython's own needs and the reader's code, on the 64-bit port
_READER = ("__init__", "errors", "features", "fixed_point", "formulas", "packed", "packed_trees")


def compile_mpy(source, target):
    assert mpy_cross.run("-s", source.name, "-o", str(target), str(source)).wait() == 0


def packed_script(model, folder, times=1):
    """Lay out the precompiled reader and the tables, and return a script that runs them."""
    (folder / "milkspec_head").mkdir(exist_ok=True)
    for name in _READER:
        module = f"milkspec_head/{name}"
        compile_mpy(ROOT / "device" / f"{module}.py", folder / f"{module}.mpy")
    (folder / "model.bin").write_bytes(pack(model))
    return (
        "from milkspec_head.packed import PackedModel\n"
        f"for _ in range({times}):\n"
        "    with open('model.bin', 'rb') as file:\n"
        f"        PackedModel(file).outputs({model.examples[0].tolist()})\n"
    )


def code_script(model, folder):
    """The same for m2cgen's code, cut into modules: mpy-cross is quadratic in one's constants."""
    blocks = export_source(model, "python").split("\n\n\n")
    steps = [block for block in blocks if block.startswith("def step_")]
    parts = {f"part_{i}": ["import math", *steps[i : i + 10]] for i in range(0, len(steps), 10)}
    rest = [block for block in blocks if not block.startswith("def step_")]
    parts["model"] = [f"from {name} import *" for name in parts] + rest
    for name, part in parts.items():
        (folder / "source.py").write_text("\n".join(part))
        compile_mpy(folder / "source.py", folder / f"{name}.mpy")
    return f"import model\nmodel.outputs({model.examples[0].tolist()})\n"


def runs_in(heap_bytes, script, folder):
    command = [find_program("micropython"), "-X", f"heapsize={heap_bytes}", "-c", script]
    return subprocess.run(command, cwd=folder, capture_output=True, timeout=60).returncode == 0


def smallest_heap(script, folder):
    """In bytes, to within 2 %."""
    low, high = 4_000, 16_000_000
    assert runs_in(high, script, folder)
    while high > 1.02 * low:
        middle = round((low * high) ** 0.5)
        low, high = (low, middle) if runs_in(middle, script, folder) else (middle, high)
    return high
