"""The head's code, as a Pi and a board want it."""

import ast
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mpy_cross

import milkspec_head
from milkspec.fleet import viper
from milkspec.fleet.bundler import bundle
from milkspec.fleet.minify import compress_sentences, intern_words, number_parameters
from milkspec_head.errors import MilkspecError

_FIRMWARE = Path(milkspec_head.__file__).parent


def write_pi_firmware(folder: Path) -> None:
    package = folder / _FIRMWARE.name
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(_FIRMWARE, package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in files(__package__).joinpath("pi").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())


def write_board_firmware(folder: Path, settings: dict[str, Any]) -> None:
    """Compiled ahead, since compiling would take more than a board's heap."""
    (folder / "firmware.mpy").write_bytes(compile_for_board(board_source(settings), "firmware"))
    (folder / f"{viper.MODULE}.py").write_text(viper.viper_source())
    (folder / "main.py").write_text("import firmware\n\nfirmware.main()\n")


def board_source(settings: dict[str, Any]) -> str:
    """One module, with only what these settings use."""
    left_out = ["sensor.uart" if settings["sensor"] == "i2c" else "sensor.i2c"]
    if not settings["wifi"]:
        left_out += ["ports.wifi", "ports.mqtt"]
    if "scanner" not in settings["pins"]:
        left_out += ["entries"]
    tree = bundle(("milkspec_head.ports.board", "main"), [f"milkspec_head.{m}" for m in left_out])
    number_parameters(tree)
    compress_sentences(tree)
    intern_words(tree)
    viper.prefer_viper(tree)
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
