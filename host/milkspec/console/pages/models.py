"""Models: which is live where, how a new one compares, and pushing and rolling back."""

import shutil
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from milkspec.calibration.comparison import compare_with_live
from milkspec.console.acting import acting_on, await_published_status
from milkspec.console.guard import UPLOAD_LIMITS
from milkspec.console.head_view import Job, Screen
from milkspec.console.rendering import Field, TheConsole, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.console.steps import last_statuses
from milkspec.fleet.deployment import is_from_another_head, push_model, refusal_of
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import MAX_NAME_CHARACTERS, ModelStore, name_from_file, pushed_model
from milkspec.fleet.remote import RemoteHead
from milkspec.quality.adjustment import adjustment_of
from milkspec.report.uses import uses
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Model
from milkspec_models.model.file import load_model

router = APIRouter(prefix="/models")
# The report is one file with its style inside. It runs no script and is given no origin.
_REPORT_POLICY = (
    "sandbox allow-downloads; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
)
_model = lru_cache(4)(pushed_model)


@router.get("")
def models(request: Request, console: TheConsole) -> Response:
    max_bytes = UPLOAD_LIMITS["/models/upload"]
    return render(request, "models.html", max_bytes=max_bytes, **_overview(console))


@router.get("/live")
def live(request: Request, console: TheConsole) -> Response:
    return render(request, "models_live.html", **_overview(console))


@router.post("/upload")
def upload(console: TheConsole, file: UploadFile) -> Response:
    with NamedTemporaryFile(prefix=".", dir=console.home.private_folder("models")) as copy:
        shutil.copyfileobj(file.file, copy)
        copy.flush()
        try:
            model = load_model(Path(copy.name))
        except MilkspecError as error:
            raise MilkspecError(str(error).replace(copy.name, "That file")) from error
    entry = ModelStore(console.home).add(model, name_from_file(file.filename or ""))
    return go_to(f"/models/{entry.id}")


@router.post("/rollback")
def roll_back(console: TheConsole, head: Field, to: Field) -> Response:
    with acting_on(console, head) as remote:
        remote.roll_back(to)
    return go_to("/models")


@router.get("/{model_id}")
def model_page(request: Request, console: TheConsole, model_id: str, head: str = "") -> Response:
    store = ModelStore(console.home)
    values, model = _heads_for(console, model_id), _model(console.home, model_id)
    rivals = {
        name: status
        for name, status in last_statuses(console).items()
        if status and status["model"] not in (None, model_id)
    }
    head = head if head in rivals else next(iter(rivals), "")
    comparison, no_comparison = None, None
    if head:
        try:
            adjustment = adjustment_of(console.store, rivals[head])
            comparison = compare_with_live(
                console.home, console.store, rivals[head], adjustment, model
            )
        except MilkspecError as error:
            no_comparison = str(error)
    return render(
        request,
        "model.html",
        model=model,
        uses=uses(model, console.home) if model.training else [],
        has_report=store.report_file(model_id).exists(),
        rivals=rivals,
        head=head,
        comparison=comparison,
        no_comparison=no_comparison,
        longest=MAX_NAME_CHARACTERS,
        **values,
    )


@router.get("/{model_id}/heads")
def model_heads(request: Request, console: TheConsole, model_id: str) -> Response:
    return render(request, "model_heads.html", **_heads_for(console, model_id))


@router.get("/{model_id}/report")
def report(console: TheConsole, model_id: str) -> Response:
    if not (path := ModelStore(console.home).report_file(model_id)).exists():
        raise HTTPException(404)
    return HTMLResponse(path.read_bytes(), headers={"Content-Security-Policy": _REPORT_POLICY})


@router.post("/{model_id}/push")
def push(console: TheConsole, model_id: str, replaces: Annotated[list[str], Form()]) -> Response:
    """Each of `replaces` is a head and the model that the page showed on it, as `desk:ID`."""
    model, refusals = _model(console.home, ModelStore(console.home).entry(model_id).id), []
    for head, _, shown in (pair.partition(":") for pair in replaces):
        try:
            _start_push(console, head, model, model_id, shown or None)
        except MilkspecError as error:
            refusals.append(str(error))
    if refusals:
        others = ["The push to the others has begun."] if len(refusals) < len(replaces) else []
        raise MilkspecError(" ".join([*dict.fromkeys(refusals), *others]))
    return go_to(f"/models/{model_id}")


@router.post("/{model_id}/rename")
def rename(console: TheConsole, model_id: str, name: Field = "") -> Response:
    ModelStore(console.home).rename(model_id, name)
    return go_to(f"/models/{model_id}")


@router.post("/{model_id}/remove")
def remove(console: TheConsole, model_id: str) -> Response:
    ModelStore(console.home).remove(model_id, filter(None, last_statuses(console).values()))
    return go_to("/models")


def _overview(console: ConsoleState) -> dict[str, Any]:
    store, statuses = ModelStore(console.home), last_statuses(console)
    live_on: dict[str, list[str]] = {}
    for head, status in statuses.items():
        if status and status["model"]:
            live_on.setdefault(status["model"], []).append(head)
    return {
        "screens": console.screens(),
        "statuses": statuses,
        "entries": sorted(store.entries(), key=lambda entry: entry.id not in live_on),
        "live_on": live_on,
        "name_of": lru_cache(store.name_of),
    }


def _heads_for(console: ConsoleState, model_id: str) -> dict[str, Any]:
    store = ModelStore(console.home)
    entry, screens = store.entry(model_id), console.screens()
    model = _model(console.home, model_id)
    return {
        "entry": entry,
        "screens": screens,
        "foreign": [s.head for s in screens if is_from_another_head(model, s.head)],
        "refusals": {screen.head: _refusal(console.home, model, screen) for screen in screens},
        "name_of": lru_cache(store.name_of),
    }


def _refusal(home: Home, model: Model, screen: Screen) -> str | None:
    settings = home.settings_of(screen.head)
    exposure = (screen.status and screen.status["exposure"]) or settings["exposure"]
    return refusal_of(model, settings | {"exposure": exposure})


def _start_push(
    console: ConsoleState, head: str, model: Model, model_id: str, shown: str | None
) -> None:
    status = console.screen(console.home.choose_head(head)).status
    if status and status["model"] != shown:
        raise MilkspecError(f"The live model of {head} has changed, so nothing was pushed to it.")
    job = Job("push", model_id, share=0)

    def advance(share: float) -> None:
        job.share = share

    def work(remote: RemoteHead) -> None:
        try:
            push_model(console.home, remote, model, progress=advance)
        except MilkspecError as error:
            name = ModelStore(console.home).name_of(model_id)
            raise MilkspecError(f"The push of {name} failed. {error}") from error
        await_published_status(console, remote)

    console.start(head, job, work)
