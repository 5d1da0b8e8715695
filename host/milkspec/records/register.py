"""Keeping the supplier register: listing, importing, merging and separating."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, select, text, update

from milkspec.records.accountability import checked_who_and_why
from milkspec.records.database import Database, upsert
from milkspec.records.lookups import IS_KNOWN, Supplier, key_of
from milkspec.records.record import now
from milkspec.records.schema import deliveries, suppliers
from milkspec.records.settling import settle
from milkspec.records.suppliers import checked_id, ids_of
from milkspec_head.errors import MilkspecError
from milkspec_models.wording import folded

MAX_SUPPLIERS = 100_000
_MAX_NAME_CHARACTERS = 100
_ID_TITLES = (
    *("supplier_id", "farmer_id", "member_id", "producer_id", "id", "code", "supplier_code"),
    *("supplier_no", "farmer_no", "member_no", "number", "supplier", "farmer", "member", "no"),
)
_NAME_TITLES = ("name", "supplier_name", "farmer_name", "member_name", "full_name")
_MILK_TITLES = ("milk", "kind_of_milk", "usual_milk", "milk_kind", "milk_type", "kind", "type")


@dataclass(frozen=True)
class Merge:
    """An ID whose deliveries count as another's."""

    id: str
    into: str
    time: datetime
    who: str
    why: str


def checked_milk(typed: str, kinds: Sequence[str]) -> str:
    if (milk := folded(typed).strip()) not in kinds:
        raise MilkspecError(
            f"{typed!r} is not a kind of milk here. Choose {', '.join(kinds)}, "
            "or add it to limits.toml."
        )
    return milk


def checked_supplier(typed_id: str, name: str, milk: str, kinds: Sequence[str]) -> Supplier:
    name = " ".join(name.split())
    if len(name) > _MAX_NAME_CHARACTERS or "\0" in name:
        raise MilkspecError(f"A name may have up to {_MAX_NAME_CHARACTERS} printable characters.")
    return Supplier(checked_id(typed_id), name or None, checked_milk(milk, kinds) if milk else None)


def import_suppliers(database: Database, path: Path, kinds: Sequence[str]) -> tuple[int, list[str]]:
    """Return how many suppliers the spreadsheet lists, and notes on how it was read.

    A blank cell leaves what the register has. Nothing is stored unless every row is good.
    """
    from milkspec_models.tables.column_report import ColumnReport  # these import numpy
    from milkspec_models.tables.files import read_table
    from milkspec_models.tables.table import plain

    titles = set(map(plain, (*_ID_TITLES, *_NAME_TITLES, *_MILK_TITLES)))
    table = read_table(path, expected=lambda title: plain(title) in titles)
    columns = [
        next((column for column in map(table.find, choices) if column is not None), None)
        for choices in (_ID_TITLES, _NAME_TITLES, _MILK_TITLES)
    ]
    if columns[0] is None:
        raise MilkspecError(
            f"{path.name} has no column of IDs. Name its columns id, name and milk."
        )
    if len(table.lines) > MAX_SUPPLIERS:
        raise MilkspecError(f"{path.name} has more than {MAX_SUPPLIERS:,} suppliers.")
    blank = ("",) * len(table.lines)
    cells = (blank if column is None else table.columns[column] for column in columns)
    found: dict[str, Supplier] = {}
    for row, (typed_id, name, milk) in enumerate(zip(*cells, strict=True)):
        try:
            supplier = checked_supplier(_as_meant(typed_id), _as_meant(name), milk, kinds)
        except MilkspecError as error:
            raise MilkspecError(f"{table.place(row)}: {error}") from None
        first = found.setdefault(key_of(supplier.id), supplier)
        if (first.name, first.milk) != (supplier.name, supplier.milk):
            raise MilkspecError(
                f"{table.place(row)}: {supplier} has the same ID as {first}. IDs that differ only "
                "in letter case, spaces or leading zeros are the same ID."
            )
    list_suppliers(database, list(found.values()), keep_known=True)
    meanings = zip(columns, ("the ID", "the name", "the kind of milk"), strict=True)
    table.taken = {column: meaning for column, meaning in meanings if column is not None}
    return len(found), [*ColumnReport.of(table).sentences(), *table.notes]


def _as_meant(cell: str) -> str:
    """Undo two changes made on saving: pandas writes 12 as 12.0, and our CSV adds ' to "=1"."""
    return re.sub(r"^(\d+)\.0$|^'(?=[-+=@])", r"\1", cell)


def list_suppliers(
    database: Database, listed: Sequence[Supplier], keep_known: bool = False
) -> None:
    """Add or update them. Their deliveries are shown under the ID as it is spelt here."""
    with database.writing() as connection:
        before = {row.key: row for row in connection.execute(select(suppliers))}
        rows, respelt = [], []
        for supplier in listed:
            row = vars(supplier) | {"key": key_of(supplier.id), "listed": True}
            if old := before.get(row["key"]):
                respelt += [old.id] * (old.id != supplier.id)
                if keep_known:
                    row |= {"name": supplier.name or old.name, "milk": supplier.milk or old.milk}
            rows.append(row)
        upsert(connection, suppliers, rows)
        for old_id in respelt:
            _settle_deliveries_of(connection, old_id, changed=None)


def merge_suppliers(database: Database, typed: str, into: str, who: str, why: str) -> str:
    """Count one ID's deliveries, past and future, as another's. Return the ID that remains."""
    who, why = checked_who_and_why(who, why)
    with database.writing() as connection:
        ids = ids_of(connection, (typed, into))
        for each in (typed, into):
            if each not in ids:
                raise MilkspecError(f"No supplier has the ID {each}.")
        if ids[typed] == ids[into]:
            raise MilkspecError(f"{typed} and {into} are one supplier already.")
        if key_of(ids[typed]) != key_of(typed):
            raise MilkspecError(f"{typed} is merged into {ids[typed]}. Separate them first.")
        key, kept = key_of(typed), key_of(ids[into])
        log = {"merged_time": now(), "merged_who": who, "merged_why": why}
        connection.execute(update(suppliers).filter_by(key=key).values(merged_into=kept, **log))
        connection.execute(update(suppliers).filter_by(merged_into=key).values(merged_into=kept))
        _settle_deliveries_of(connection, ids[typed], now())
    return ids[into]


def separate_supplier(database: Database, typed: str) -> None:
    """Undo a merge: deliveries that were entered under this ID are its own again."""
    with database.writing() as connection:
        owner = ids_of(connection, [typed]).get(typed)
        if owner is None or key_of(owner) == key_of(typed):
            raise MilkspecError(f"{typed} is not merged into another ID.")
        connection.execute(update(suppliers).filter_by(key=key_of(typed)).values(merged_into=None))
        _settle_deliveries_of(connection, owner, now())


def _settle_deliveries_of(connection: Connection, shown: str, changed: datetime | None) -> None:
    theirs = connection.scalars(select(deliveries.c.id).filter_by(supplier=shown)).all()
    settle(connection, theirs, changed)


def registered(database: Database, after: str = "", limit: int | None = None) -> list[Supplier]:
    """In order of ID, without those that are merged into another."""
    query = select(*suppliers.c["id", "name", "milk"]).where(text(IS_KNOWN))
    query = query.where(suppliers.c.merged_into.is_(None), suppliers.c.id > after.replace("\0", ""))
    with database.reading() as connection:
        return [Supplier(*row) for row in connection.execute(query.order_by("id").limit(limit))]


def merges(database: Database, into: str | None = None) -> list[Merge]:
    owner = suppliers.alias("owner")
    log = suppliers.c["merged_time", "merged_who", "merged_why"]
    query = select(suppliers.c.id, owner.c.id, *log).where(suppliers.c.merged_into == owner.c.key)
    if into is not None:
        query = query.where(owner.c.key == key_of(into))
    with database.reading() as connection:
        return [Merge(*row) for row in connection.execute(query.order_by(suppliers.c.id))]
