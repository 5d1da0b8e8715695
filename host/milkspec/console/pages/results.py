"""The list of results, and one result with its explanation."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field

from milkspec.console.centre import Centre
from milkspec.console.downloads import Ending, download
from milkspec.console.figures import Figure, moves_chart
from milkspec.console.rendering import TheCentre, render
from milkspec.explanation import explain_result, in_words, model_of
from milkspec.quantities import Quantity
from milkspec.records.selection import Selection
from milkspec.records.tables import records_table
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CHECK
from milkspec_models.explanations.row import Explanation

router = APIRouter(prefix="/results")
PAGE = 50
Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2200, 1, 1))]


class Filters(BaseModel):
    """As the form sends them: what is not chosen is empty."""

    head: str = ""
    supplier: str = ""
    show: Literal["", "pass", "retest", "send_to_lab", "departed", "check"] = ""
    day: Day | Literal[""] = ""

    def selection(self) -> Selection:
        since = datetime.combine(self.day, time()) if self.day else None
        return Selection(
            head=self.head or None,
            supplier=self.supplier.strip() or None,
            kind=CHECK if self.show == CHECK else None,
            verdict=None if self.show in ("", CHECK, "departed") else self.show,
            departed=self.show == "departed",
            since=since.astimezone() if since else None,
            until=(since + timedelta(days=1)).astimezone() if since else None,
        )


Chosen = Annotated[Filters, Depends()]


@router.get("")
def results(
    request: Request, centre: TheCentre, filters: Chosen, before: int | None = None
) -> Response:
    records = centre.store.records(filters.selection(), PAGE + 1, before)
    return render(
        request,
        "results.html",
        records=records[:PAGE],
        older=records[PAGE - 1].id if records[PAGE:] else None,
        filters=filters.model_dump(),
        heads=centre.home.heads(),
    )


@router.get(".{ending}")
def results_file(centre: TheCentre, filters: Chosen, ending: Ending) -> Response:
    table = records_table(centre.store, filters.selection())
    return download(centre.home, table, f"results-{filters.day or date.today()}", ending)


@router.get("/{record_id:int}")
def result(request: Request, centre: TheCentre, record_id: int) -> Response:
    store = centre.store
    if (record := store.record(record_id)) is None:
        raise HTTPException(404)
    message = store.message(record.id)
    delivery = store.delivery_of(record)
    try:
        figures, unexplained = list(_explained(centre, message)), None
    except MilkspecError as error:
        figures, unexplained = [], str(error)
    return render(
        request,
        "result.html",
        record=record,
        result=message,
        other_tests=[test for test in delivery.tests if test.id != record.id] if delivery else [],
        figures=figures,
        unexplained=unexplained,
    )


def _explained(centre: Centre, result: dict[str, Any]) -> Iterator[Figure]:
    model = model_of(centre.home, result)
    explanation = explain_result(model, result, centre.store)
    if explanation.unknown:
        heading, *notes = in_words(replace(explanation, targets={}), model)
        yield Figure(heading, moves_chart(explanation.unknown, Quantity.of("novelty", 1)), notes)
    for target in model.targets:
        if account := explanation.targets.get(target.name):
            heading, *notes = in_words(Explanation({target.name: account}), model)
            yield Figure(
                heading, moves_chart(account, Quantity.of(target.name, target.rmse)), notes
            )
