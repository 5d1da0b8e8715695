"""Suppliers' totals, and one supplier's deliveries."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from milkspec.console.downloads import Ending, download
from milkspec.console.figures import evidence_figures, history_figures
from milkspec.console.pages.results import Day
from milkspec.console.rendering import TheConsole, render
from milkspec.fleet.limits import milk_kinds
from milkspec.records.lookups import find_supplier
from milkspec.records.record import Source
from milkspec.records.register import merges
from milkspec.records.selection import Selection
from milkspec.records.shifts import start_of
from milkspec.records.standings import screen_history, standings_of
from milkspec.records.summaries import Totals, of_suppliers
from milkspec.records.suppliers import names_of
from milkspec.records.tables import deliveries_table, suppliers_table
from milkspec_head.errors import MilkspecError

router = APIRouter(prefix="/suppliers")
PAGE = 50
_DAYS, _HISTORY_DAYS = 30, 60
_MAX_LISTED = 200
_MAX_SUPPLIER_DAYS = 6000  # added up for one page, which must stay quick over a long period
_NOTABLE_EVIDENCE = 0.5


@dataclass(frozen=True)
class Period:
    """Whole days. A page and its downloads are given the same one."""

    since: Day | None = None
    until: Day | None = None

    def filled(self, days: int, last_day: date) -> "Period":
        until = self.until or max(last_day, self.since or last_day)
        since = self.since or until - timedelta(days=days - 1)
        if since > until:
            raise MilkspecError("The first day must not be after the last.")
        return Period(since, until)

    def selection(self) -> Selection:
        return Selection(
            since=start_of(self.since) if self.since else None,
            until=start_of(self.until + timedelta(days=1)) if self.until else None,
        )

    def page_size(self) -> int:
        days = (self.until - self.since).days + 1 if self.since and self.until else 1
        return min(PAGE, max(_MAX_SUPPLIER_DAYS // days, 10))

    def __str__(self) -> str:
        return f"{self.since}-to-{self.until}"


Chosen = Annotated[Period, Depends()]


def supplier_page(rows: list[tuple[str | None, Totals]], size: int) -> str | None:
    """The ID after which the next page starts, if this one is full."""
    ids = list(dict.fromkeys(supplier for supplier, _ in rows if supplier is not None))
    return ids[-1] if len(ids) == size else None


@router.get("")
def suppliers(
    request: Request, console: TheConsole, period: Chosen, after: str | None = None
) -> Response:
    """Those about whose milk the screen has most evidence come first, and then the rest by ID."""
    period, standings = period.filled(_DAYS, date.today()), standings_of(console.store)
    notable = [each for each in standings if each.alert or each.evidence >= _NOTABLE_EVIDENCE]
    first = list(dict.fromkeys(each.supplier for each in notable))[: period.page_size()]
    by_id = console.store.supplier_summaries(period.selection(), period.page_size(), after)
    with console.store.reading() as connection:
        rows = of_suppliers(connection, period.selection(), first if after is None else [])
    rows += [row for row in by_id if row[0] not in first]
    return render(
        request,
        "suppliers.html",
        rows=rows,
        names=names_of(console.store, (supplier for supplier, _ in rows)),
        more=supplier_page(by_id, period.page_size()),
        standings={(each.supplier, each.source): each for each in reversed(notable)},
        wanted=list(dict.fromkeys(each.supplier for each in notable if each.wants_sample)),
        period=vars(period),
    )


@router.get(".{ending}")
def suppliers_file(console: TheConsole, period: Chosen, ending: Ending) -> Response:
    period = period.filled(_DAYS, date.today())
    table = suppliers_table(console.store, period.selection())
    return download(console.home, table, f"suppliers-{period}", ending)


@router.get("/history")
def history(
    request: Request, console: TheConsole, period: Chosen, id: str, source: Source | None = None
) -> Response:
    """The ID is no part of the path, as it may be any text, even two dots."""
    store, supplier = console.store, find_supplier(console.store, id)
    sources: tuple[Source, ...] = (source,) if source else ("real", "simulated", "unverified")
    latest = (store.deliveries(Selection(supplier=id, source=each), 1) for each in sources)
    last = next((found[0] for found in latest if found), None)
    period = period.filled(_HISTORY_DAYS, last.time.astimezone().date() if last else date.today())
    theirs = replace(period.selection(), supplier=id, source=last.source if last else source)
    deliveries = store.deliveries(theirs, _MAX_LISTED)
    return render(
        request,
        "supplier.html",
        id=supplier.id if supplier else id.strip(),
        supplier=supplier,
        merges=merges(store, supplier.id) if supplier else [],
        kinds=milk_kinds(console.home),
        chosen={"id": id, "source": theirs.source},
        period=vars(period),
        totals=[totals for _, totals in store.supplier_summaries(theirs)],
        deliveries=deliveries,
        is_cut_short=len(deliveries) == _MAX_LISTED,
        standings=[each for each in standings_of(store, id) if each.source == theirs.source],
        evidence=evidence_figures(screen_history(store, theirs)),
        figures=history_figures([each.test for each in deliveries if not each.void]),
    )


@router.get("/history.{ending}")
def history_file(
    console: TheConsole, period: Chosen, id: str, ending: Ending, source: Source | None = None
) -> Response:
    period = period.filled(_HISTORY_DAYS, date.today())
    table = deliveries_table(console.store, replace(period.selection(), supplier=id, source=source))
    return download(console.home, table, f"deliveries-{id}-{period}", ending)
