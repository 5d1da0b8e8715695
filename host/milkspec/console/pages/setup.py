"""Set-up: the steps to a first verdict, the heads, the limits and backups."""

from contextlib import suppress
from datetime import UTC, date, datetime

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from milkspec.console.acting import acting_on
from milkspec.console.downloads import download_zip
from milkspec.console.rendering import (
    NeedsPassword,
    TheBackground,
    TheConsole,
    TheForm,
    go_to,
    render,
)
from milkspec.console.state import ConsoleState
from milkspec.console.steps import Statuses, last_statuses, next_step, setup_steps
from milkspec.fleet.key_history import retired_heads
from milkspec.fleet.limits import milk_kinds, own_limits, read_limits
from milkspec.fleet.limits_form import limit_fields, limits_edition, save_limits
from milkspec.records.backup import write_backup
from milkspec_head.errors import MilkspecError

router = APIRouter()


@router.get("/")
def start(request: Request, console: TheConsole, background: TheBackground) -> Response:
    step = next_step(console, background, request.app.state.access.has_password)
    return go_to("/setup" if step else "/intake")


@router.get("/setup")
def setup(request: Request, console: TheConsole, background: TheBackground) -> Response:
    statuses, behind = last_statuses(console), []
    with suppress(MilkspecError):  # the Limits page says what is wrong with the file
        behind = _on_other_limits(console, statuses)
    files = [(path.name, path.stat()) for path in background.backups.kept()]
    return render(
        request,
        "setup.html",
        steps=setup_steps(console, background, request.app.state.access.has_password),
        statuses=statuses,
        behind=behind,
        retired=retired_heads(console.home),
        emulated=background.local_heads.emulated(),
        backups=[(name, datetime.fromtimestamp(f.st_mtime, UTC), f.st_size) for name, f in files],
        backup_problem=background.backups.problem,
        phones=request.app.state.phones,
        is_on_a_phone=request.scope["server"][1] == request.app.state.phones.port,
        has_records=console.store.engine.dialect.name == "sqlite",
    )


@router.post("/setup/phones/let-in", dependencies=[NeedsPassword])
def let_phones_in(request: Request) -> Response:
    request.app.state.phones.let_in()
    return go_to("/setup")


@router.post("/setup/phones/shut-out", dependencies=[NeedsPassword])
def shut_phones_out(request: Request) -> Response:
    request.app.state.phones.shut_out()
    return go_to("/setup")


@router.get("/setup/backup.zip", dependencies=[NeedsPassword])
def download_backup(console: TheConsole) -> Response:
    home, database = console.home, console.store.engine.url
    name = f"milkspec-backup-{date.today()}"
    return download_zip(home, name, lambda file: write_backup(home, database, file))


@router.get("/setup/backups/{name}", dependencies=[NeedsPassword])
def download_daily_backup(background: TheBackground, name: str) -> Response:
    for path in background.backups.kept():
        if path.name == name:
            return FileResponse(path, filename=f"milkspec-{name}")
    raise HTTPException(404)


@router.get("/setup/limits")
def limits(request: Request, console: TheConsole) -> Response:
    return render(
        request,
        "setup_limits.html",
        kinds=limit_fields(console.home),
        milks=milk_kinds(console.home),
        edition=limits_edition(console.home),
        behind=_on_other_limits(console, last_statuses(console)),
    )


@router.post("/setup/limits")
def set_limits(console: TheConsole, form: TheForm) -> Response:
    """A head that cannot be reached stops no other."""
    current = save_limits(console.home, form)
    failures = []
    for head in _on_other_limits(console, last_statuses(console)):
        try:
            with acting_on(console, head) as remote:
                remote.configure(limits=own_limits(console.home, head) or current)
        except MilkspecError:
            failures.append(head)
    return go_to("/setup/limits" if failures else "/setup")


def _on_other_limits(console: ConsoleState, statuses: Statuses) -> list[str]:
    shared = read_limits(console.home)
    return [
        head
        for head, status in statuses.items()
        if status and status["limits"] != (own_limits(console.home, head) or shared)["id"]
    ]
