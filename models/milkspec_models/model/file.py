"""A model on disk: a zip of one JSON description and numpy arrays. It holds no code.

A hash of those members follows them, so that a file edited by hand is refused: its grades and
errors would no longer be those that validation found.
"""

import hashlib
import io
import json
import math
import os
import typing
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import atomic_write
from milkspec_models.model import Inputs, Model, Target
from milkspec_models.model.checks import check_model
from milkspec_models.model.program import Program, Step
from milkspec_models.model.stages import Stage
from milkspec_models.options import with_terminal_hint

FORMAT = 1
MAX_BYTES = 256_000_000  # unpacked; six of the paper's largest forests take about 30 MB

_DESCRIPTION = "model.json"
_SEAL = "sha256"
_CLASSIFIER = "classifier"
_STAGES = {stage.__name__: stage for stage in typing.get_args(Stage)}


def model_id(model: Model) -> str:
    """A name that follows from the model's content."""
    return _digest(_members(model))[:12]


def save_model(model: Model, path: Path) -> None:
    """Write the file in one step, so that a failure leaves an earlier model there whole."""
    members = list(_members(model))
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in (*members, (_SEAL, _digest(members).encode())):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)


def load_model(path: Path) -> Model:
    """A model of amounts, which is the only kind that may reach a head or be exported."""
    model = load(path)
    model.require_amounts(str(path))
    return model


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file, of amounts or of classes. Nothing in it is run as code.

    Args:
        path: A file from `Model.save` or `milkspec train`.

    Raises:
        MilkspecError: If it is no model file, is damaged, or is from a later release.
    """
    with open(path, "rb") as file:
        try:
            members = _unpack(file, path)
            description = json.loads(members[_DESCRIPTION])
            if description["format"] > FORMAT:
                raise MilkspecError(
                    f"{path} is in model format {description['format']}, and this version "
                    f"reads format {FORMAT}: upgrade milkspec."
                )
            if members.pop(_SEAL) != _digest(members.items()).encode():
                raise ValueError("the file has been edited")
            model = _model(description, members)
            check_model(model)
        except MilkspecError:
            raise
        except Exception as error:  # a damaged zip, array or description can raise nearly anything
            raise with_terminal_hint(
                MilkspecError(f"{path} is not a milkspec model, or is damaged."),
                "Make one with `milkspec train`.",
            ) from error
    return model


def _unpack(file: BinaryIO, path: object) -> dict[str, bytes]:
    """Never more than the sizes that the zip declares, which only deflate can be held to."""
    if os.fstat(file.fileno()).st_size <= MAX_BYTES:
        with zipfile.ZipFile(file) as archive:
            parts = archive.infolist()
            if any(part.compress_type > zipfile.ZIP_DEFLATED for part in parts):
                raise ValueError("another compression")
            if sum(part.file_size for part in parts) <= MAX_BYTES:
                return {part.filename: archive.open(part).read(part.file_size) for part in parts}
    raise MilkspecError(f"{path} is past the limit of {MAX_BYTES // 10**6} MB for a model.")


def _digest(members: Iterable[tuple[str, bytes]]) -> str:
    digest = hashlib.sha256()
    for _, content in members:
        digest.update(content)
    return digest.hexdigest()


def _members(model: Model) -> Iterator[tuple[str, bytes]]:
    arrays = {"examples.npy": model.examples}
    steps = []
    for number, step in enumerate(model.program.steps):
        settings = {}
        for field in fields(step.stage):
            value = getattr(step.stage, field.name)
            if isinstance(value, np.ndarray):
                arrays[f"{number}/{field.name}.npy"] = value
            else:
                settings[field.name] = value
        steps.append({"stage": type(step.stage).__name__, "reads": step.reads, **settings})
    description = {
        "format": FORMAT,
        "inputs": asdict(model.inputs),
        "targets": [target.as_json() for target in model.targets],
        **({"kind": _CLASSIFIER} if model.is_classifier else {"board": model.board}),
        "simulated": model.simulated,
        "training": model.training,
        "steps": steps,
        "outputs": model.program.outputs,
    }
    yield _DESCRIPTION, json.dumps(description, allow_nan=False).encode()
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        yield name, buffer.getvalue()


def _model(description: dict[str, Any], members: dict[str, bytes]) -> Model:
    def array(name: str) -> Any:
        return np.load(io.BytesIO(members[name]), allow_pickle=False)

    steps = []
    for number, step in enumerate(description["steps"]):
        kind = _STAGES[step["stage"]]
        settings = {
            field.name: step[field.name]
            if field.name in step
            else array(f"{number}/{field.name}.npy")
            for field in fields(kind)
        }
        steps.append(Step(kind(**settings), tuple(step["reads"])))
    stated = description["inputs"]
    inputs = Inputs(**stated | {key: tuple(stated[key]) for key in ("wavelengths_nm", "features")})
    width = len(inputs.wavelengths_nm) + len(inputs.features)
    targets = description["targets"]
    is_classifier = description.get("kind") == _CLASSIFIER
    if is_classifier:
        targets = [own | {"rmse": math.nan, "classes": tuple(own["classes"])} for own in targets]
    return Model(
        inputs=inputs,
        targets=tuple(Target(**target) for target in targets),
        program=Program(width, steps, tuple(description["outputs"])),
        examples=array("examples.npy"),
        board="pi" if is_classifier else description["board"],
        simulated=description["simulated"],
        training=description["training"],
    )
