"""The intake screen: a supplier's ID, one button, and the verdict."""

import secrets
import time
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from pydantic import BaseModel

from milkspec.console.head_view import Message, Screen
from milkspec.console.rendering import TheConsole, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.fleet.limits import milk_kinds
from milkspec.records.database import DatabaseError
from milkspec.records.lookups import Supplier, find_supplier, question, reason_not_to_retest
from milkspec.records.selection import Selection
from milkspec.records.suppliers import names_of
from milkspec_head.deliveries import chosen_retest, retests_like
from milkspec_head.entries import parse_entry, parse_litres
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import sample_details

router = APIRouter()
_CHOSEN_HEAD = "milkspec_head"
_REMEMBERED_S = 365 * 86_400
_EARLIER = 6
_MAX_DELAY_S = 6  # between the operator's Enter and here; by then the tube may have been changed
_QUESTION = 422


class Entered(BaseModel):
    supplier: str = ""
    litres: str = ""
    milk: str = ""
    delivery: str = ""
    retest_of: int | None = None
    journal: str = ""
    sent: float | None = None
    """When the operator asked, by this computer's clock as the page last saw it."""

    def details(self) -> Message:
        given = {
            "supplier": self.supplier.strip(),
            "litres": parse_litres(self.litres),
            "milk": self.milk,
            "delivery": self.delivery,
            "retest_of": self.retest_of,
        }
        return {key: value for key, value in given.items() if value not in ("", None)}

    def require_fresh(self) -> None:
        if self.sent and time.time() - self.sent > _MAX_DELAY_S:
            raise MilkspecError("The request took too long to reach the console.")


TheEntry = Annotated[Entered, Form()]


def chosen_head(
    request: Request, console: ConsoleState, heads: list[str], named: str
) -> str | None:
    """Unless one is named, a browser stays with the head that it last took milk in at."""
    if named:
        return console.home.choose_head(named)
    wanted = (request.cookies.get(_CHOSEN_HEAD), *heads)
    return next((name for name in wanted if name in heads), None)


@router.get("/intake")
def intake(request: Request, console: TheConsole, head: str = "") -> Response:
    heads = console.home.heads()
    chosen = chosen_head(request, console, heads, head)
    status = console.screen(chosen).status if chosen else None
    milks = status.get("milks", []) if status else milk_kinds(console.home)
    response = render(request, "intake.html", heads=heads, head=chosen, milks=milks)
    if chosen:
        response.set_cookie(_CHOSEN_HEAD, chosen, _REMEMBERED_S, httponly=True)
    return response


@router.get("/intake/{head}/screen")
def screen(request: Request, console: TheConsole, head: str, dismissed: str = "") -> Response:
    """Asks nothing of the database, so that verdicts go on when that is away."""
    now, passed_over = console.screen(console.home.choose_head(head)), None
    key = now.result and f"{now.result['journal']}/{now.result['sequence']}"
    if key and key == dismissed:
        now, passed_over = replace(now, state="ready", result=None, record=None), now.result
    response = render(request, "intake_screen.html", screen=now, key=key, passed_over=passed_over)
    response.headers["X-Clock"] = f"{time.time():.2f}"
    return response


@router.get("/intake/{head}/earlier")
def earlier(request: Request, console: TheConsole, head: str) -> Response:
    found = console.store.deliveries(Selection(head=head), _EARLIER)
    deliveries = [delivery for delivery in found if delivery.source != "unverified"]
    names = names_of(console.store, (delivery.supplier for delivery in deliveries))
    return render(request, "intake_earlier.html", deliveries=deliveries, names=names)


@router.post("/intake/{head}/measure")
def measure(request: Request, console: TheConsole, head: str, entered: TheEntry) -> Response:
    """What was scanned or typed, which is understood as at the head and may be questioned."""
    entered.require_fresh()
    now = console.screen(console.home.choose_head(head))
    details = _understood(entered)
    if details.pop("action") == "reference":
        console.read_white(head, details["set_up"])
        return go_to("/intake", head=head)
    is_retest, offers = details.pop("is_retest", None), _offers(now)
    if is_retest and "retest_of" not in details:
        details["retest_of"] = chosen_retest(details, offers, dict(now.result or {}))
    if "retest_of" in details:
        details.pop("delivery", None)
    if console.is_repeat(head, details, was_scanned=True):
        return go_to("/intake", head=head)
    if _is_new_can(details):
        console.require_idle(head)
        supplier, doubt = _look_up(console, details)
        if supplier and supplier.milk:
            details.setdefault("milk", supplier.milk)
        offers = retests_like(details, offers)
        doubt = doubt or _doubt_of_firmware(console, now, details.get("milk"))
        if is_retest is None and (offers or doubt):
            asked: dict[str, Any] = {"details": details, "offers": offers, "doubt": doubt}
            return render(request, "intake_question.html", _QUESTION, screen=now, **asked)
    return _start(console, head, details, entered.journal)


@router.post("/intake/{head}/chosen")
def measure_as_chosen(console: TheConsole, head: str, entered: TheEntry) -> Response:
    """A button that names its can: a retest, the answer to a question, or another try."""
    entered.require_fresh()
    return _start(console, console.home.choose_head(head), entered.details(), entered.journal)


@router.post("/intake/{head}/white")
def read_white(console: TheConsole, head: str, entered: TheEntry) -> Response:
    entered.require_fresh()
    console.read_white(head)
    return go_to("/intake", head=head)


def _understood(entered: Entered) -> Message:
    entry, boxes = parse_entry(entered.supplier), entered.details()
    if entry["action"] == "reference" or "kind" in entry:
        return entry
    boxes.pop("supplier", None)
    if any(entry.get(key, value) != value for key, value in boxes.items()):
        raise MilkspecError("The ID box and the box beside it disagree: give each thing once.")
    details = entry | boxes
    if not (details.get("supplier") or details.get("is_retest") or "retest_of" in details):
        raise MilkspecError("Type or scan the supplier's ID.")
    sample_details(details)
    return details


def _offers(now: Screen) -> list[Message]:
    return list(map(dict, now.status.get("open_retests", []))) if now.status else []


def _look_up(console: ConsoleState, details: Message) -> tuple[Supplier | None, str | None]:
    """Milk is taken in whether or not the records can be read."""
    typed = details["supplier"]
    with suppress(DatabaseError):
        return find_supplier(console.store, typed), question(
            console.store, typed, details.get("litres")
        )
    return None, None


def _doubt_of_firmware(console: ConsoleState, now: Screen, milk: str | None) -> str | None:
    if not milk or not now.status or "milks" in now.status or milk == milk_kinds(console.home)[0]:
        return None
    return f"Until it is installed again, {now.head} judges {milk} milk like any other milk."


def _is_new_can(details: Message) -> bool:
    return "retest_of" not in details and "kind" not in details


def _start(console: ConsoleState, head: str, details: Message, journal: str) -> Response:
    status = console.screen(head).status
    if _is_new_can(details):
        details.setdefault("delivery", secrets.token_hex(6))  # so that another try is the same can
    elif journal and status and status["journal"] != journal:
        raise MilkspecError(f"{head} has been wiped since that result: measure it as a new one.")
    if "retest_of" in details:
        with suppress(DatabaseError):
            if reason := reason_not_to_retest(console.store, head, details["retest_of"]):
                raise MilkspecError(reason)
    if not console.is_repeat(head, details, was_scanned=False):
        console.measure(head, **details)
    return go_to("/intake", head=head)
