"""Corrects or voids a delivery. The signed result is never changed, and nor is the log."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, insert, select

from milkspec.records.accountability import checked_who_and_why
from milkspec.records.deliveries import Delivery, fetch_deliveries
from milkspec.records.record import Record, now
from milkspec.records.schema import corrections, deliveries, results
from milkspec.records.selection import Selection
from milkspec.records.settling import settle
from milkspec.records.store import Store
from milkspec.records.suppliers import checked_id, register_new
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import sample_details

_RESULT_NAME = re.compile(r"\s*([a-z0-9-]{1,32})\s*#\s*(\d{1,9})\s*")


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """Whatever is None stays as it is."""

    supplier: str | None = None
    litres: float | None = None
    milk: str | None = None
    void: bool | None = None

    def beyond(self, delivery: Delivery) -> "Amendment":
        """The part of it that would change the delivery."""
        same = (name for name, value in vars(self).items() if value == getattr(delivery, name))
        return replace(self, **dict.fromkeys(same))

    def in_words(self, delivery: Delivery) -> str:
        def change(what: str, old: object, new: object, form: str = "") -> list[str]:
            was = "none" if old is None else format(old, form)
            return [] if new is None else [f"{what} {was} to {format(new, form)}"]

        parts = change("supplier", delivery.supplier, self.supplier)
        parts += change("litres", delivery.litres, self.litres, "g")
        parts += change("milk", delivery.milk, self.milk)
        return ", ".join(parts + {True: ["voided"], False: ["restored"], None: []}[self.void])


@dataclass(frozen=True)
class Correction:
    time: datetime
    head: str
    sequence: int
    result: int
    change: str
    who: str
    why: str


def result_named(store: Store, name: str) -> Record | None:
    """The newest signed result that a name such as `desk#12` can mean: a wiped head reuses them."""
    if not (parts := _RESULT_NAME.fullmatch(name.lower())):
        return None
    query = select(results).filter_by(head=parts[1], sequence=int(parts[2]), verified=True)
    return max(store.fetch(query), key=lambda record: record.id, default=None)


def correct_delivery(
    store: Store, test: Record, amendment: Amendment, who: str, why: str, seen: int | None = None
) -> str:
    """Amend the delivery that `test` belongs to, and return the change in words.

    `seen` is the delivery's revision as it was shown to whoever corrects it.
    """
    who, why = checked_who_and_why(who, why)
    if test.delivery is None:
        raise MilkspecError(f"{test.name} is a {test.kind} sample, not a delivery.")
    sample_details({"litres": amendment.litres})
    its_own = select(results.c.delivery).filter_by(id=test.id).scalar_subquery()
    with store.writing() as connection:
        [delivery] = fetch_deliveries(connection, select(deliveries).filter_by(id=its_own))
        if seen not in (None, delivery.revision):
            raise MilkspecError("This delivery has just changed. Reload the page and look again.")
        typed = None if amendment.supplier is None else checked_id(amendment.supplier)
        supplier = register_new(connection, [typed])[typed] if typed else None
        amendment = replace(amendment, supplier=supplier).beyond(delivery)
        if not (change := amendment.in_words(delivery)):
            raise MilkspecError(f"That would change nothing in the delivery of {test.name}.")
        entry = {"result": test.id, "time": now(), "who": who, "why": why, "change": change}
        connection.execute(insert(corrections), vars(amendment) | entry)
        settle(connection, [delivery.id], now())
    return change


def corrections_of(store: Store, delivery: Delivery) -> list[Correction]:
    return _corrections(store, results.c.delivery == delivery.id)


def correction_log(store: Store, selection: Selection) -> list[Correction]:
    """Of the selected deliveries, oldest first."""
    return _corrections(store, *selection.delivery_conditions(indexed=False))


def _corrections(store: Store, *conditions: ColumnElement[bool]) -> list[Correction]:
    log = corrections.c["result", "change", "who", "why"]
    query = select(corrections.c.time, *results.c["head", "sequence"], *log)
    query = query.join_from(corrections, results)
    query = query.join(deliveries, deliveries.c.id == results.c.delivery)
    with store.reading() as connection:
        rows = connection.execute(query.where(*conditions).order_by(corrections.c.number))
        return [Correction(*row) for row in rows]
