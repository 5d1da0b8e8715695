"""The list of results, and one result with its delivery, corrections and explanation."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from pydantic import BaseModel, Field

from milkspec.console import wording
from milkspec.console.downloads import Ending, download
from milkspec.console.figures import ChartFigure, moves_chart
from milkspec.console.rendering import TheConsole, go_to, render
from milkspec.console.state import ConsoleState
from milkspec.explanation import explain_result, in_words, model_of
from milkspec.fleet.limits import kept_limits, milk_kinds
from milkspec.fleet.model_store import ModelStore
from milkspec.fleet.results import Result
from milkspec.output.quantities import Quantity
from milkspec.records.corrections import Amendment, correct_delivery, corrections_of
from milkspec.records.lookups import find_supplier
from milkspec.records.record import Record
from milkspec.records.register import checked_milk
from milkspec.records.selection import Selection
from milkspec.records.shifts import start_of
from milkspec.records.suppliers import names_of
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
        return Selection(
            head=self.head or None,
            supplier=self.supplier.strip() or None,
            kind=CHECK if self.show == CHECK else None,
            verdict=None if self.show in ("", CHECK, "departed") else self.show,
            departed=self.show == "departed",
            since=start_of(self.day) if self.day else None,
            until=start_of(self.day + timedelta(days=1)) if self.day else None,
        )


Chosen = Annotated[Filters, Depends()]


@router.get("")
def results(
    request: Request, console: TheConsole, filters: Chosen, before: int | None = None
) -> Response:
    records = console.store.records(filters.selection(), PAGE + 1, before)
    return render(
        request,
        "results.html",
        records=records[:PAGE],
        names=names_of(console.store, (record.supplier for record in records)),
        void=console.store.void_among(records),
        older=records[PAGE - 1].id if records[PAGE:] else None,
        filters=filters.model_dump(),
        heads=console.home.heads(),
    )


@router.get(".{ending}")
def results_file(console: TheConsole, filters: Chosen, ending: Ending) -> Response:
    table = records_table(console.store, filters.selection())
    chosen = (str(part) for part in filters.model_dump().values() if part)
    return download(console.home, table, "-".join(["results", *chosen]), ending)


@router.get("/{record_id:int}")
def result(request: Request, console: TheConsole, record_id: int) -> Response:
    store = console.store
    record = _record(console, record_id)
    message = store.message(record.id)
    delivery = store.delivery_of(record)
    try:
        figures, unexplained = list(_explained(console, message)), None
    except MilkspecError as error:
        figures, unexplained = [], str(error)
    return render(
        request,
        "result.html",
        record=record,
        result=message,
        delivery=delivery,
        corrections=corrections_of(store, delivery) if delivery else [],
        supplier=find_supplier(store, record.supplier) if record.supplier else None,
        kinds=milk_kinds(console.home),
        model_name=ModelStore(console.home).name_of(record.model) if record.model else "none",
        limits=_limits_in_words(console, message),
        figures=figures,
        unexplained=unexplained,
    )


class CorrectionForm(BaseModel):
    revision: int
    supplier: str = ""
    litres: float | Literal[""] = ""
    milk: str = ""
    void: bool | None = None
    who: str = ""
    why: str = ""


@router.post("/{record_id:int}/correct")
def correct(
    console: TheConsole, record_id: int, form: Annotated[CorrectionForm, Form()]
) -> Response:
    record = _record(console, record_id)
    is_new_milk = form.milk not in ("", record.milk)
    amendment = Amendment(
        supplier=form.supplier.strip() or None,
        litres=None if form.litres == "" else form.litres,
        milk=checked_milk(form.milk, milk_kinds(console.home)) if is_new_milk else None,
        void=form.void,
    )
    correct_delivery(console.store, record, amendment, form.who, form.why, form.revision)
    return go_to(f"/results/{record_id}")


def _record(console: ConsoleState, record_id: int) -> Record:
    if (record := console.store.record(record_id)) is None:
        raise HTTPException(404)
    return record


def _limits_in_words(console: ConsoleState, result: Result) -> list[tuple[str, str]]:
    try:
        limits = kept_limits(console.home, result["limits"], result.get("milk"))
    except MilkspecError:
        return []  # the page gives their ID
    return [
        (f"{quantity.label}, {words}", quantity.amount(limits[quantity.name][end]))
        for quantity in wording.MILK
        for end, words in (("min", "at least"), ("max", "at most"))
        if end in limits.get(quantity.name, {})
    ]


def _explained(console: ConsoleState, result: Result) -> Iterator[ChartFigure]:
    model = model_of(console.home, result)
    explanation = explain_result(model, result, console.store)
    if explanation.unknown:
        heading, *notes = in_words(replace(explanation, targets={}), model)
        yield ChartFigure(
            heading, moves_chart(explanation.unknown, Quantity.of("novelty", 1)), notes
        )
    for target in model.targets:
        if explained := explanation.targets.get(target.name):
            heading, *notes = in_words(Explanation({target.name: explained}), model)
            yield ChartFigure(
                heading, moves_chart(explained, Quantity.of(target.name, target.rmse)), notes
            )
