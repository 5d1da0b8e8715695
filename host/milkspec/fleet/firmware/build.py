"""Writes the head's firmware for a Pi or a board."""

import ast
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import mpy_cross

import milkspec_head
from milkspec.fleet.firmware import viper
from milkspec.fleet.firmware.bundler import bundle, short_name
from milkspec.fleet.firmware.comprehensions import unroll_comprehensions
from milkspec.fleet.firmware.minify import compress_sentences, intern_words, number_parameters
from milkspec.fleet.firmware.start_up import forget_start_up
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Settings

_FIRMWARE = Path(milkspec_head.__file__).parent
# Few models need these, so they are separate files that use no heap until imported.
_ON_DEMAND = {
    "milkspec_head.features": ["derived"],
    "milkspec_head.packed_trees": ["compare", "run_trees"],
}


def write_pi_firmware(folder: Path) -> None:
    package = folder / _FIRMWARE.name
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(_FIRMWARE, package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in files(__package__).joinpath("pi").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())


def write_board_firmware(folder: Path, settings: Settings) -> None:
    """Compiled ahead, since compiling would take more than a board's heap."""
    (folder / "firmware.mpy").write_bytes(compile_for_board(board_source(settings), "firmware"))
    for module, names in _ON_DEMAND.items():
        tree = bundle(*((module, name) for name in names))
        number_parameters(tree)
        unroll_comprehensions(tree)
        compiled = compile_for_board(ast.unparse(tree), short_name(module))
        (folder / f"{short_name(module)}.mpy").write_bytes(compiled)
    (folder / f"{viper.MODULE}.py").write_text(viper.viper_source())
    (folder / "main.py").write_text("import firmware\n\nfirmware.main()\n")


def board_source(settings: Settings) -> str:
    """One module, with only what these settings use."""
    left_out = ["sensor.uart" if settings["sensor"] == "i2c" else "sensor.i2c"]
    if not settings["wifi"]:
        left_out += ["ports.wifi", "ports.mqtt"]
    if "scanner" not in settings["pins"]:
        left_out += ["entries"]
    tree = bundle(
        ("milkspec_head.ports.board", "main"),
        left_out=[f"milkspec_head.{module}" for module in left_out],
        on_demand=_ON_DEMAND,
    )
    number_parameters(tree)
    unroll_comprehensions(tree)
    compress_sentences(tree)
    intern_words(tree)
    viper.prefer_viper(tree)
    forget_start_up(tree)
    return ast.unparse(tree)


def compile_for_board(source: str, name: str) -> bytes:
    with TemporaryDirectory() as scratch:
        path, compiled = Path(scratch, "source.py"), Path(scratch, "source.mpy")
        path.write_text(source, encoding="utf-8")
        arguments = ("-O3", "-s", name, "-o", str(compiled), str(path))
        compiler = mpy_cross.run(*arguments, stderr=subprocess.PIPE, text=True)
        if complaint := compiler.communicate()[1]:
            raise MilkspecError(f"mpy-cross cannot compile the {name}: {complaint}")
        return compiled.read_bytes()
