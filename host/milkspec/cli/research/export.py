"""A model as source code or packed tables."""

import sys
from pathlib import Path
from typing import Literal, TypeAlias

from milkspec.output.terminal import say
from milkspec_export.packed import pack
from milkspec_export.source import export_source
from milkspec_head.errors import MilkspecError
from milkspec_models.model.file import load_model

Form: TypeAlias = Literal["python", "c", "javascript", "rust", "packed"]

_BY_SUFFIX: dict[str, Form] = {
    ".c": "c",
    ".h": "c",
    ".js": "javascript",
    ".mjs": "javascript",
    ".rs": "rust",
    ".bin": "packed",
}


def export(model: Path, *, lang: Form | None = None, out: Path | None = None) -> None:
    """Write a model as source code, or as a board's packed tables.

    The source code needs no library.

    Args:
        model: A file from `milkspec train`.
        lang: The form to write. By default it follows the ending of --out, or else is Python.
        out: The file to write. Without it, source code goes to standard output.
    """
    form = lang or _BY_SUFFIX.get(out.suffix.lower() if out else "", "python")
    if out is None and form == "packed":
        raise MilkspecError("Packed tables are not text: name a file for them with --out.")
    if out is not None and out.exists() and out.samefile(model):
        raise MilkspecError(f"{out} is the model itself: give --out another name.")
    trained = load_model(model)
    content = pack(trained) if form == "packed" else export_source(trained, form).encode()
    if out is None:
        sys.stdout.buffer.write(content)
    else:
        out.write_bytes(content)
        say(f"Wrote {out} ({form}, {len(content) / 1000:,.1f} KB).")
