"""Suppliers, and one supplier's history."""

from datetime import timedelta

from fastapi import APIRouter, Request, Response

from milkspec.console.downloads import Ending, download
from milkspec.console.figures import history_figures
from milkspec.console.rendering import TheCentre, render
from milkspec.records.record import Source, now
from milkspec.records.selection import Selection
from milkspec.records.tables import suppliers_table

router = APIRouter(prefix="/suppliers")
PAGE = 50
_DAYS = 30


def _recent() -> Selection:
    return Selection(since=now() - timedelta(days=_DAYS))


@router.get("")
def suppliers(request: Request, centre: TheCentre, after: str | None = None) -> Response:
    rows = centre.store.supplier_summaries(_recent(), PAGE, after)
    names = list(dict.fromkeys(name for name, _ in rows if name is not None))
    more = names[-1] if len(names) == PAGE else None
    return render(request, "suppliers.html", rows=rows, more=more, days=_DAYS)


@router.get(".{ending}")
def suppliers_file(centre: TheCentre, ending: Ending) -> Response:
    table = suppliers_table(centre.store, _recent())
    return download(centre.home, table, f"suppliers-{_DAYS}-days", ending)


@router.get("/history")
def history(request: Request, centre: TheCentre, id: str, source: Source | None = None) -> Response:
    """The ID is no part of the path, as it may be any text, even two dots."""
    sources: tuple[Source, ...] = (source,) if source else ("real", "simulated", "unverified")
    histories = (centre.store.deliveries(Selection(supplier=id, source=s), 120) for s in sources)
    records = [delivery.test for delivery in next(filter(None, histories), [])]
    figures = history_figures(records)
    return render(request, "supplier.html", supplier=id.strip(), records=records, figures=figures)
