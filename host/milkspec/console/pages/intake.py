"""The intake screen: a supplier's ID, one button, and the verdict."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from milkspec.console.centre import Centre
from milkspec.console.rendering import TheCentre, go_to, render
from milkspec.records.selection import Selection
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import MAX_ID_CHARACTERS, SAMPLE

router = APIRouter()
_CHOSEN_HEAD = "milkspec_head"
_REMEMBERED_S = 365 * 86_400
_EARLIER = 6


def chosen_head(request: Request, centre: Centre, heads: list[str], named: str) -> str | None:
    """Unless one is named, a browser stays with the head that it last took milk in at."""
    if named:
        return centre.home.choose_head(named)
    wanted = (request.cookies.get(_CHOSEN_HEAD), *heads)
    return next((name for name in wanted if name in heads), None)


@router.get("/intake")
def intake(request: Request, centre: TheCentre, head: str = "") -> Response:
    heads = centre.home.heads()
    chosen = chosen_head(request, centre, heads, head)
    response = render(request, "intake.html", heads=heads, head=chosen, longest=MAX_ID_CHARACTERS)
    if chosen:
        response.set_cookie(_CHOSEN_HEAD, chosen, _REMEMBERED_S, httponly=True)
    return response


@router.get("/intake/{head}/screen")
def screen(request: Request, centre: TheCentre, head: str, dismissed: str = "") -> Response:
    """Asks nothing of the database, so that verdicts go on when that is away."""
    now = centre.screen(centre.home.choose_head(head))
    key = now.result and f"{now.result['journal']}/{now.result['sequence']}"
    if key and key == dismissed:
        now = replace(now, state="ready", result=None, record=None)
    return render(request, "intake_screen.html", screen=now, key=key)


@router.get("/intake/{head}/earlier")
def earlier(request: Request, centre: TheCentre, head: str) -> Response:
    records = centre.store.records(Selection(head=head, kind=SAMPLE), _EARLIER)
    return render(request, "intake_earlier.html", records=[r for r in records if r.verified])


@router.post("/intake/{head}/measure")
def measure(
    centre: TheCentre,
    head: str,
    supplier: Annotated[str, Form()] = "",
    litres: Annotated[str, Form()] = "",
    retest_of: Annotated[int | None, Form()] = None,
    journal: Annotated[str, Form()] = "",
) -> Response:
    status = centre.screen(centre.home.choose_head(head)).status
    if retest_of is None and not supplier.strip():
        raise MilkspecError("Type or scan the supplier's ID.")
    if retest_of is not None and status and status["journal"] != journal:
        raise MilkspecError(f"{head} has been wiped since that result: measure it as a new one.")
    named = supplier.strip() or None
    centre.measure(head, supplier=named, litres=_litres(litres), retest_of=retest_of)
    return go_to("/intake", head=head)


@router.post("/intake/{head}/white")
def read_white(centre: TheCentre, head: str) -> Response:
    centre.read_white(head)
    return go_to("/intake", head=head)


def _litres(text: str) -> float | None:
    whole, comma, part = text.strip().partition(",")
    if comma and len(part) == 3:
        raise MilkspecError(
            f"{whole},{part} can be read two ways: write the litres without a comma."
        )
    try:
        return float(text.replace(",", ".")) if text.strip() else None
    except ValueError:
        raise MilkspecError(
            "Give the litres as a number, such as 12.5, or leave them out."
        ) from None
