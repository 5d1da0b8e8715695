"""Shifts, and one shift's summary by supplier."""

from datetime import datetime, time
from typing import Literal

from fastapi import APIRouter, Request, Response

from milkspec.console.centre import Centre
from milkspec.console.downloads import Ending, download
from milkspec.console.pages.results import Day
from milkspec.console.rendering import TheCentre, render
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shift
from milkspec.records.tables import records_table, suppliers_table

router = APIRouter(prefix="/shifts")
_SHIFTS = 14
_SUPPLIERS = 100
Name = Literal["morning", "evening"]


@router.get("")
def shifts(
    request: Request, centre: TheCentre, day: Day | None = None, name: Name = "morning"
) -> Response:
    """Given a shift, those before it."""
    until = _shift(centre, day, name).since if day else None
    rows = centre.store.shift_summaries(Selection(until=until), _SHIFTS, centre.shifts)
    is_full = len({shift for shift, _ in rows}) == _SHIFTS
    return render(request, "shifts.html", rows=rows, oldest=rows[-1][0] if is_full else None)


@router.get("/{day}/{name}")
def summary(
    request: Request, centre: TheCentre, day: Day, name: Name, after: str | None = None
) -> Response:
    shift = _shift(centre, day, name)
    totals = [
        totals for _, totals in centre.store.shift_summaries(_during(shift), 1, centre.shifts)
    ]
    rows = centre.store.supplier_summaries(_during(shift), _SUPPLIERS, after)
    names = list(dict.fromkeys(supplier for supplier, _ in rows if supplier is not None))
    more = names[-1] if len(names) == _SUPPLIERS else None
    return render(request, "shift.html", shift=shift, totals=totals, rows=rows, more=more)


@router.get("/{day}/{name}/{what}.{ending}")
def shift_file(
    centre: TheCentre, day: Day, name: Name, what: Literal["suppliers", "results"], ending: Ending
) -> Response:
    make = suppliers_table if what == "suppliers" else records_table
    table = make(centre.store, _during(_shift(centre, day, name)))
    return download(centre.home, table, f"{what}-{day}-{name}", ending)


def _shift(centre: Centre, day: Day, name: Name) -> Shift:
    start = time() if name == "morning" else centre.shifts.evening_from
    return centre.shifts.at(datetime.combine(day, start).astimezone())


def _during(shift: Shift) -> Selection:
    return Selection(since=shift.since, until=shift.until)
