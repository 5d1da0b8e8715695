"""The week's tasks for one head: a check sample, lab samples, its bias, and a transfer."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from milkspec.calibration.measuring import measure_and_keep
from milkspec.calibration.suggestions import suggestions
from milkspec.console.acting import acting_on
from milkspec.console.rendering import Field, TheConsole, Tick, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.fleet.results import Status
from milkspec.quality import adjustment, transfer
from milkspec.quality.adjustment import Change
from milkspec.quality.charts import newest_checks
from milkspec.quality.checks import parse_values, register_check_sample, run_check
from milkspec.quality.holds import read_status
from milkspec.records.accountability import checked_who_and_why
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CALIBRATION

router = APIRouter(prefix="/{head}")
Texts = Annotated[list[str], Form(default_factory=list)]


@router.get("/sample")
def sample(request: Request, console: TheConsole, head: str) -> Response:
    status = _status(console, head)
    names = [check.sample_id for check in reversed(newest_checks(console.store, head))]
    known = list(dict.fromkeys(filter(None, names)))
    return render(request, "checks_sample.html", head=head, status=status, samples=known)


@router.post("/sample")
def read_sample(
    console: TheConsole,
    head: str,
    target: Texts,
    value: Texts,
    sample: Field = "",
    replace: Tick = False,
) -> Response:
    typed = [f"{name}={text}" for name, text in zip(target, value, strict=False) if text.strip()]
    known = register_check_sample(console.store, sample.strip(), parse_values(typed, []), replace)
    with console.reach(head) as remote:
        run_check(console.home, console.store, remote, sample.strip(), known)
    return go_to("/checks", head=head)


@router.post("/white")
def read_white(
    console: TheConsole,
    head: str,
    task: Annotated[Literal["sample", "transfer"], Form()],
    on: Field = "",
    first: Field = "",
    day: Field = "",
    at: Field = "",
) -> Response:
    """`on` is the head that reads it, if that is not this page's."""
    with acting_on(console, on or head) as remote:
        remote.read_white()
    return go_to(f"/checks/{console.home.choose_head(head)}/{task}", first=first, day=day, at=at)


@router.get("/lab")
def lab(request: Request, console: TheConsole, head: str) -> Response:
    chosen = suggestions(console.store, head=console.home.choose_head(head))
    return render(request, "checks_lab.html", head=head, suggestions=chosen)


@router.get("/bias")
def bias(request: Request, console: TheConsole, head: str) -> Response:
    status = _status(console, head)
    tests = adjustment.examine(console.home, console.store, status)
    return render(
        request,
        "checks_bias.html",
        head=head,
        tests=tests,
        change=adjustment.correction(console.store, status, tests),
        removal=status["adjustment"] and adjustment.removal(status),
        min_milks=adjustment.MIN_FOR_BIAS,
    )


@router.post("/bias")
def adjust(
    console: TheConsole, head: str, shown: Field, who: Field = "", why: Field = ""
) -> Response:
    def propose(status: Status) -> Change | None:
        tests = adjustment.examine(console.home, console.store, status)
        return adjustment.correction(console.store, status, tests)

    return _send(console, head, propose, shown, who, why)


@router.post("/bias/remove")
def remove(
    console: TheConsole, head: str, shown: Field, who: Field = "", why: Field = ""
) -> Response:
    return _send(console, head, adjustment.removal, shown, who, why)


@router.get("/transfer")
def transfer_page(
    request: Request,
    console: TheConsole,
    head: str,
    first: str = "",
    day: date | None = None,
    at: str = "",
) -> Response:
    """`day` names the milks, and is carried along so that midnight does not rename them.

    `at` is the milk that was just read, to which the page scrolls.
    """
    status, day = _status(console, head), day or date.today()
    others = [name for name in console.home.heads() if name != head]
    first = (
        console.home.choose_head(first) if first else transfer.likely_first(console.home, status)
    )
    try:
        found, obstacle = transfer.plan_transfer(console.home, console.store, first, status), None
    except MilkspecError as error:
        found, obstacle = None, str(error)
    return render(
        request,
        "checks_transfer.html",
        head=head,
        first=first,
        others=others,
        day=day,
        at=at,
        screens=[console.screen(first), console.screen(head)],
        readings=transfer.readings_of_day(console.store, day),
        wanted=transfer.READINGS_AVERAGED,
        found=found,
        change=found and found.change(status),
        obstacle=obstacle,
    )


@router.post("/transfer/read")
def read_shared(
    console: TheConsole, head: str, on: Field, sample: Field, first: Field, day: Field
) -> Response:
    """If the white standard is due, nothing is read, and the page asks for that instead."""
    with acting_on(console, on) as remote:
        if "reference" not in remote.status()["needs"]:
            details = {"kind": CALIBRATION, "sample_id": sample}
            measure_and_keep(console.home, console.store, remote, **details)
    return go_to(
        f"/checks/{console.home.choose_head(head)}/transfer", first=first, day=day, at=sample
    )


@router.post("/transfer")
def make_transfer(
    console: TheConsole, head: str, first: Field, shown: Field, who: Field = "", why: Field = ""
) -> Response:
    def propose(status: Status) -> Change | None:
        return transfer.plan_transfer(console.home, console.store, first, status).change(status)

    return _send(console, head, propose, shown, who, why)


def _send(
    console: ConsoleState,
    head: str,
    propose: Callable[[Status], Change | None],
    shown: str,
    who: str,
    why: str,
) -> Response:
    """Work the change out afresh, and make it only if it is the one that the page showed."""
    checked_who_and_why(who, why)
    with console.reach(head) as remote:
        change = propose(read_status(console.store, remote))
        if change is None or change.digest != shown:
            raise MilkspecError(
                f"Nothing was done, because {head} or its samples have changed since this page "
                "was opened. Reload it, and look at the figures again."
            )
        adjustment.send_adjustment(console.store, remote, change, who, why)
    return go_to("/checks", head=head)


def _status(console: ConsoleState, head: str) -> Status:
    if status := console.screen(console.home.choose_head(head)).status:
        return status
    raise MilkspecError(f"{head} has not been heard from: check its power and its network.")
