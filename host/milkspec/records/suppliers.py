"""Who an ID belongs to, however it was typed and whatever it was merged into."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select

from milkspec.records.database import Database
from milkspec.records.lookups import key_of
from milkspec.records.schema import suppliers
from milkspec_head.messages import sample_details

_typed = suppliers.alias("typed")
_OWNERS = suppliers.join(
    _typed, suppliers.c.key == func.coalesce(_typed.c.merged_into, _typed.c.key)
)


def checked_id(typed: str) -> str:
    sample_details({"supplier": typed.strip()})
    return typed.strip()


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
