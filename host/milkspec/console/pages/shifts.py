"""Shifts, and one shift's summary by supplier."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from milkspec.console.downloads import Ending, download
from milkspec.console.pages.results import Day
from milkspec.console.pages.suppliers import supplier_page
from milkspec.console.rendering import TheConsole, render
from milkspec.records.corrections import correction_log
from milkspec.records.selection import Selection
from milkspec.records.shifts import Shift, ShiftName
from milkspec.records.suppliers import names_of
from milkspec.records.tables import deliveries_table, suppliers_table

router = APIRouter(prefix="/shifts")
_SHIFTS = 14
_SUPPLIERS = 100


@router.get("")
def shifts(
    request: Request, console: TheConsole, day: Day | None = None, name: ShiftName = "morning"
) -> Response:
    """Given a shift, those before it."""
    until = console.shifts.named(day, name).since if day else None
    rows = console.store.shift_summaries(Selection(until=until), _SHIFTS, console.shifts)
    is_full = len({shift for shift, _ in rows}) == _SHIFTS
    return render(request, "shifts.html", rows=rows, oldest=rows[-1][0] if is_full else None)


@router.get("/{day}/{name}")
def summary(
    request: Request, console: TheConsole, day: Day, name: ShiftName, after: str | None = None
) -> Response:
    shift = console.shifts.named(day, name)
    store, during = console.store, _during(shift)
    rows = store.supplier_summaries(during, _SUPPLIERS, after)
    return render(
        request,
        "shift.html",
        shift=shift,
        totals=[totals for _, totals in store.shift_summaries(during, 1, console.shifts)],
        by_milk=[
            (milk, totals) for _, milk, totals in store.milk_summaries(during, console.shifts)
        ],
        rows=rows,
        names=names_of(store, (supplier for supplier, _ in rows)),
        more=supplier_page(rows, _SUPPLIERS),
        corrections=correction_log(store, during),
    )


@router.get("/{day}/{name}/{what}.{ending}")
def shift_file(
    console: TheConsole,
    day: Day,
    name: ShiftName,
    what: Literal["suppliers", "deliveries"],
    ending: Ending,
) -> Response:
    make = suppliers_table if what == "suppliers" else deliveries_table
    table = make(console.store, _during(console.shifts.named(day, name)))
    return download(console.home, table, f"{what}-{day}-{name}", ending)


def _during(shift: Shift) -> Selection:
    return Selection(since=shift.since, until=shift.until)
