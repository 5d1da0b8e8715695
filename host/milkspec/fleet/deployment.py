"""Deploys a model to a head: builds its file and manifest, and pushes them."""

import fcntl
import hashlib
import math
import os
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from milkspec.fleet.firmware.build import compile_for_board
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import ModelStore
from milkspec.fleet.remote import RemoteHead
from milkspec_head.assessment import check_inputs
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.interfaces import Settings
from milkspec_head.targets import MILK_TARGETS, UNUSABLE
from milkspec_models.dataset import Dataset
from milkspec_models.model import Board, Model, Target
from milkspec_models.model.budget import require_fit
from milkspec_models.model.file import model_id

Form = Literal["code", "packed"]

_CHUNK_BYTES = {"pi": 262_144, "pico": 1024, "esp32": 1024}
_BOARD_CODE_BYTES = 9_000  # compiled; it stays in the heap, where it takes nearly twice that
_KNOWN_ANSWERS = 3
_LOAD_S = 300  # a Pi Zero compiling the largest model that fits
_MAX_RESTARTS = 3
INTERVAL_SDS = 3.29  # the width of a 90 % interval


@dataclass(frozen=True)
class Deployment:
    manifest: dict[str, Any]
    content: bytes


def deployment_of(model: Model, board: Board, form: Form | None = None) -> Deployment:
    """By default m2cgen code for a Pi, and packed tables for the others."""
    _require_something_to_report(model)
    form = form or ("code" if board == "pi" else "packed")
    require_fit(model.program, board)
    content = _content(model, form)
    is_compiled = board != "pi" and form == "code"
    if is_compiled:
        # Source is about twice the size, and mpy-cross takes minutes over a large one.
        if len(content) <= 4 * _BOARD_CODE_BYTES:
            content = compile_for_board(content.decode(), "model")
        if len(content) > _BOARD_CODE_BYTES:
            raise MilkspecError(
                f"As code, this model is larger than the {_BOARD_CODE_BYTES // 1000} kB that a "
                f"{board} has room for: push it packed, or train it with `--learner ridge`."
            )
    rows = model.examples[np.linspace(0, len(model.examples) - 1, _KNOWN_ANSWERS).astype(int)]
    rows = np.array([_short(row) for row in rows])
    answers = model.program.run(rows)
    # Wide enough for float32, and far too narrow for the wrong model or a broken runtime.
    margins = np.append(np.repeat([0.1 * target.rmse for target in model.targets], 3), 0.05)
    margins += 1e-5 * np.abs(answers).max(axis=0)
    manifest = {
        "id": model_id(model),
        "form": "mpy" if is_compiled else form,
        "size": len(content),
        "sha256": hashlib.sha256(content).hexdigest(),
        "inputs": asdict(model.inputs) | {"milks": model.training.get("milk_kinds")},
        "targets": head_targets(model),
        "simulated": model.simulated,
        "known_answers": [[_short(r), _short(a)] for r, a in zip(rows, answers, strict=True)],
        "margins": _short(margins),
    }
    return Deployment(manifest, content)


def head_targets(model: Model) -> list[dict[str, Any]]:
    """What a head knows about each target."""
    targets = []
    for target in model.targets:
        known = {"name": target.name, "grade": target.grade, "decimals": _decimals(target)}
        known["sep"] = _short([_sep(target)])[0]
        if target.is_range_only:
            known["range_only"] = True
        if "catches_pct" in target.figures:
            known["catches_pct"] = round(target.figures["catches_pct"])
        targets.append(known)
    return targets


def _sep(target: Target) -> float:
    """The error to expect on check samples and the lab's weekly milks, which are unwatered."""
    if "unwatered" not in target.figures or target.is_range_only:
        return target.rmse
    # Ten milks give only a rough figure, so average it with the interval, which uses all samples.
    of_interval = target.figures["interval_width"] / INTERVAL_SDS
    return math.hypot(target.figures["unwatered"]["rmse"], of_interval) / math.sqrt(2)


def board_for(dataset: Dataset, home: Home) -> Board:
    """The board that a model of this table must fit. One that no head can run need not be small."""
    inputs = dataset.inputs
    if dataset.classes or inputs.features or not set(inputs.wavelengths_nm) <= set(WAVELENGTHS_NM):
        return "pi"
    return home.smallest_board()


def refusal_of(model: Model, settings: Settings) -> str | None:
    """Why the head with these settings would refuse the model, if the host can tell."""
    try:
        _require_something_to_report(model)
        require_fit(model.program, settings["board"])
        check_inputs(asdict(model.inputs), settings["exposure"], settings["holder"])
    except MilkspecError as error:
        return str(error)
    return None


def calibrated_on(model: Model) -> set[str]:
    """The heads whose readings the model learnt, if its table came from the records."""
    names = model.training.get("held_out", {}).get("sample_id", ())
    return {name.rpartition("@")[2] for name in names} if all("@" in n for n in names) else set()


def is_from_another_head(model: Model, head: str) -> bool:
    makers = calibrated_on(model)
    return bool(makers) and head not in makers


def push_model(
    home: Home,
    head: RemoteHead,
    model: Model,
    form: Form | None = None,
    progress: Callable[[float], None] = lambda share: None,
    name: str | None = None,
) -> str:
    """Return the model's ID once the head says that it is live. `name` is for a new model."""
    settings = home.settings_of(head.name)
    deployment = deployment_of(model, settings["board"], form)
    deployment.manifest["needs_transfer"] = is_from_another_head(model, head.name)
    with _only_push(home, head.name):
        # First, so that every result can be traced to a model that the host still has.
        ModelStore(home).add(model, name, pushed=True)
        return send(head, deployment, _CHUNK_BYTES[settings["board"]], progress)


def send(
    head: RemoteHead,
    deployment: Deployment,
    chunk_bytes: int,
    progress: Callable[[float], None] = lambda share: None,
) -> str:
    content, wanted = deployment.content, str(deployment.manifest["id"])
    crossed = MilkspecError(
        f"Another computer is pushing to {head.name} too: see which model is live, and try again."
    )
    for _ in range(_MAX_RESTARTS):
        try:
            received = head.ask("offer", 30, manifest=deployment.manifest)["received"]
            while received < len(content):
                chunk = content[received : received + chunk_bytes]
                data, end = b64encode(chunk).decode(), received + len(chunk)
                received = head.ask("chunk", 30, offset=received, data=data)["received"]
                if received != end:
                    raise crossed
                progress(received / len(content))
            if head.ask("commit", _LOAD_S)["status"]["model"] != wanted:
                raise crossed
            return wanted
        except FaultError as fault:
            # The head rebooted, and may have lost part of a chunk. Resume from what is valid.
            if fault.code not in ("no_offer", "model_damaged"):
                raise
    raise MilkspecError(f"{head.name} keeps restarting or losing the model: check its power.")


@contextmanager
def _only_push(home: Home, head: str) -> Iterator[None]:
    """A head has room for one incoming model. The lock ends with its process."""
    folder = os.open(home.head_folder(head), os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MilkspecError(f"Another push to {head} is running: wait for it.") from None
        yield
    finally:
        os.close(folder)


def _require_something_to_report(model: Model) -> None:
    if all(target.grade == UNUSABLE for target in model.targets):
        raise MilkspecError(
            "Every target of this model is graded unusable, so a head would have nothing to "
            "report: calibrate with more milks."
        )


def _content(model: Model, form: Form) -> bytes:
    if form == "packed":
        from milkspec_export.packed import pack

        return pack(model)
    from milkspec_export.source import export_source

    return export_source(model, "python").encode()


def _short(values: Any) -> list[float]:
    """Seven digits, which keeps the manifest within a board's largest message."""
    return [float(f"{value:.7g}") for value in values]


def _decimals(target: Target) -> int:
    """Enough that rounding adds nothing to the error, and no fewer than is customary."""
    customary = {name: decimals for name, _, _, decimals in MILK_TARGETS}.get(target.name, 0)
    return min(9, max(customary, math.ceil(-math.log10(max(target.rmse, 1e-9) / 20))))
