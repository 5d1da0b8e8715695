"""Who an ID belongs to, and whether what the operator typed is likely to be a slip."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from statistics import median
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, insert, select

from milkspec.records.database import Database
from milkspec.records.schema import deliveries, suppliers
from milkspec_head.messages import sample_details
from milkspec_head.suppliers import supplier_key

_RECENT_DELIVERIES = 20
_MIN_DELIVERIES = 3  # to know a supplier's usual litres
# A second can may be far smaller than the first, but a slipped key multiplies by about ten.
_MAX_TIMES_USUAL, _MIN_TIMES_USUAL = 3, 1 / 8
_SPARE_LITRES = 10
_ORDINARY_LITRES = 200  # never questioned of a supplier who has no past

# An ID whose only deliveries are void, or were corrected to another's, was a slip.
IS_KNOWN = suppliers.c.listed | exists().where(
    deliveries.c.supplier == suppliers.c.id, ~deliveries.c.void
)
_typed = suppliers.alias("typed")
_OWNERS = suppliers.join(
    _typed, suppliers.c.key == func.coalesce(_typed.c.merged_into, _typed.c.key)
)


@dataclass(frozen=True)
class Supplier:
    id: str
    """As it is shown everywhere, however it was typed."""
    name: str | None = None
    milk: str | None = None
    """The kind that they usually bring."""

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id


def checked_id(typed: str) -> str:
    sample_details({"supplier": typed.strip()})
    return typed.strip()


@lru_cache(4096)
def key_of(typed: str) -> str:
    # No stored text has a control character, and PostgreSQL refuses to look for this one.
    return supplier_key(typed.replace("\0", "\1"))


def id_of(typed: str) -> ColumnElement[str]:
    """For a query: the ID under which the deliveries of `typed` are stored."""
    found = select(suppliers.c.id).select_from(_OWNERS).where(_typed.c.key == key_of(typed))
    return func.coalesce(found.correlate(None).scalar_subquery(), typed.replace("\0", "\1").strip())


def ids_of(connection: Connection, typed: Iterable[str]) -> dict[str, str]:
    """The registered ID for each of these that has one."""
    keys = {each: key_of(each) for each in set(typed)}
    query = select(_typed.c.key, suppliers.c.id).select_from(_OWNERS)
    rows = connection.execute(query.where(_typed.c.key.in_(keys.values()))) if keys else ()
    found = {row.key: row.id for row in rows}
    return {each: found[key] for each, key in keys.items() if key in found}


def register_new(connection: Connection, typed: list[str]) -> dict[str, str]:
    """As `ids_of`, after adding those that the register lacks, as they were first spelt."""
    ids = ids_of(connection, typed)
    new: dict[str, str] = {}
    for each in typed:
        if each not in ids and (key := key_of(each)):
            ids[each] = new.setdefault(key, each.strip())
    if new:
        rows = [{"key": key, "id": shown, "listed": False} for key, shown in new.items()]
        connection.execute(insert(suppliers), rows)
    return ids


def find_supplier(database: Database, typed: str) -> Supplier | None:
    """None for an ID that nobody has listed, and that has no delivery but void ones."""
    query = select(suppliers.c.id, suppliers.c.name, suppliers.c.milk).select_from(_OWNERS)
    query = query.where(_typed.c.key == key_of(typed), IS_KNOWN)
    with database.reading() as connection:
        row = connection.execute(query).first()
    return Supplier(*row) if row else None


def spellings_of(database: Database, ids: Sequence[str]) -> list[str]:
    """Each of these registered IDs once, followed by those that are merged into it."""
    query = select(suppliers.c.id.label("owner"), _typed.c.id).select_from(_OWNERS)
    with database.reading() as connection:
        rows = connection.execute(query.where(suppliers.c.id.in_(ids))).all()
    spellings = ([owner, *(row.id for row in rows if row.owner == owner)] for owner in ids)
    return list(dict.fromkeys(chain.from_iterable(spellings)))


def names_of(database: Database, ids: Iterable[str | None] | None = None) -> dict[str, str]:
    """Of these suppliers, or of all, where they have one."""
    query = select(suppliers.c.id, suppliers.c.name).where(suppliers.c.name.is_not(None))
    if ids is not None:
        query = query.where(suppliers.c.key.in_({key_of(each) for each in ids if each}))
    with database.reading() as connection:
        return {row.id: row.name for row in connection.execute(query)}


def usual_milks(
    database: Database, assumed: str, max_bytes: int
) -> tuple[dict[str, Any] | None, int]:
    """For a head: the suppliers whose kind is not the assumed one, and how many did not fit."""
    query = select(_typed.c.key, suppliers.c.milk).select_from(_OWNERS)
    with database.reading() as connection:
        rows = connection.execute(
            query.where(suppliers.c.milk != assumed).order_by(_typed.c.key)
        ).all()
    keys, left_out = defaultdict(list), 0
    for key, milk in rows:
        max_bytes -= len(json.dumps(key)) - 1
        if max_bytes < 0:
            left_out += 1
        else:
            keys[milk].append(key)
    kinds = {milk: " ".join(theirs) for milk, theirs in keys.items()}
    digest = hashlib.sha256(json.dumps(kinds, sort_keys=True).encode()).hexdigest()[:8]
    return {"id": digest, "kinds": kinds} if kinds else None, left_out


def question(database: Database, typed: str | None, litres: float | None) -> str | None:
    """What to put to the operator before this delivery is measured; None if it looks ordinary."""
    supplier = find_supplier(database, typed) if typed else None
    doubts = []
    with database.reading() as connection:
        if typed and not supplier and connection.scalar(select(suppliers.c.key).limit(1)):
            doubts.append(f"No supplier has the ID {typed.strip()}.")
        if litres and (doubt := _doubt_of_litres(connection, supplier, litres)):
            doubts.append(doubt)
    return " ".join(doubts) or None


def _doubt_of_litres(
    connection: Connection, supplier: Supplier | None, litres: float
) -> str | None:
    own = _recent_litres(connection, deliveries.c.supplier == supplier.id) if supplier else []
    if len(own) >= _MIN_DELIVERIES:
        usual = median(own)
        most = max(_MAX_TIMES_USUAL * usual, usual + _SPARE_LITRES)
        if _MIN_TIMES_USUAL * usual <= litres <= most:
            return None
        return f"{supplier} usually brings about {usual:,.4g} L, not {litres:,g} L."
    others = own or _recent_litres(connection) or [0]
    if litres <= max(_ORDINARY_LITRES, _MAX_TIMES_USUAL * median(others)):
        return None
    return f"{litres:,g} L is a lot for one delivery."


def _recent_litres(connection: Connection, *conditions: ColumnElement[bool]) -> list[float]:
    query = select(deliveries.c.litres).where(*conditions, ~deliveries.c.void)
    query = query.where(deliveries.c.source != "unverified").order_by(deliveries.c.time.desc())
    return [litres for litres in connection.scalars(query.limit(_RECENT_DELIVERIES)) if litres]
