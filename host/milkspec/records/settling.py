"""Computes a delivery's details from its tests, their corrections and the supplier register.

Nothing else writes those details, so they can always be recomputed, as an audit does. The
delivery's tests carry a copy, so that a list of results agrees with the totals.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, select, update

from milkspec.records.database import read_counter, write_counter
from milkspec.records.schema import corrections, deliveries, results
from milkspec.records.suppliers import ids_of

DETAILS = ("supplier", "litres", "milk")
_PAGE = 500

_TESTS = select(
    *results.c["delivery", "id", "time"],
    *(results.c[f"entered_{name}"].label(name) for name in DETAILS),
).order_by(results.c.sequence, results.c.id)
_CORRECTIONS = (
    select(results.c.delivery, *corrections.c[(*DETAILS, "void")])
    .join_from(corrections, results)
    .order_by(corrections.c.number)
)


@dataclass(frozen=True)
class Settled:
    time: datetime
    supplier: str | None
    litres: float | None
    milk: str | None
    void: bool
    corrected: bool
    test: int


_STORED = select(deliveries.c.id, *(deliveries.c[part.name] for part in fields(Settled))).where(
    deliveries.c.id.in_(bindparam("ids", expanding=True))
)


def work_out(connection: Connection, ids: Collection[int]) -> dict[int, Settled]:
    """For up to a few thousand deliveries at once."""
    tests, amendments = (_by_delivery(connection, query, ids) for query in (_TESTS, _CORRECTIONS))
    said = {number: theirs + amendments[number] for number, theirs in tests.items()}
    typed = {number: _last(rows, "supplier") for number, rows in said.items()}
    registered = ids_of(connection, filter(None, typed.values()))
    return {
        number: Settled(
            time=min(test.time for test in theirs),
            supplier=supplier_shown(typed[number], registered),
            litres=_last(said[number], "litres"),
            milk=_last(said[number], "milk"),
            void=bool(_last(amendments[number], "void")),
            corrected=bool(amendments[number]),
            test=theirs[-1].id,
        )
        for number, theirs in tests.items()
    }


def _by_delivery(
    connection: Connection, query: Select[Any], ids: Collection[int]
) -> dict[int, list[Row[Any]]]:
    found = defaultdict(list)
    for row in connection.execute(query.where(results.c.delivery.in_(ids))):
        found[row.delivery].append(row)
    return found


def supplier_shown(typed: str | None, registered: dict[str, str]) -> str | None:
    return registered.get(typed, typed.strip() or None) if typed else None


def _last(rows: Sequence[Row[Any]], name: str) -> Any:
    return next((said for row in reversed(rows) if (said := getattr(row, name)) is not None), None)


def settle(
    connection: Connection, ids: Collection[int], changed: datetime | None, always: bool = False
) -> None:
    """Bring these deliveries up to date, and mark those that differ, or `always`, as `changed`.

    `changed` is None where no total can have changed.
    """
    stamp = {"revision": next_revision(connection)} | ({"changed": changed} if changed else {})
    waiting = sorted(ids)
    for start in range(0, len(waiting), _PAGE):
        page = waiting[start : start + _PAGE]
        stored = {row.id: Settled(*row[1:]) for row in connection.execute(_STORED, {"ids": page})}
        rows = [
            vars(settled) | stamp | {"number": number}
            for number, settled in work_out(connection, page).items()
            if always or settled != stored[number]
        ]
        if rows:
            connection.execute(update(deliveries).filter_by(id=bindparam("number")), rows)
            _copy_to_tests(connection, page)


def _copy_to_tests(connection: Connection, ids: list[int]) -> None:
    copies = {name: deliveries.c[name] for name in DETAILS}
    is_out = deliveries.c.void | (deliveries.c.test != results.c.id)
    theirs = update(results).where(results.c.delivery == deliveries.c.id, deliveries.c.id.in_(ids))
    connection.execute(theirs.values(superseded=is_out, **copies))


def edited_details(connection: Connection, delivery: int, test: int) -> list[str]:
    """Where a stored delivery, or a test's copy of it, differs from what is worked out now."""
    right = vars(work_out(connection, [delivery])[delivery])
    row = connection.execute(_STORED, {"ids": [delivery]}).first()
    stored = row._asdict() if row else {}
    copy = connection.execute(select(*results.c[DETAILS]).filter_by(id=test)).one()._asdict()
    return [
        name
        for name, value in right.items()
        if value != stored.get(name) or value != copy.get(name, value)
    ]


def next_revision(connection: Connection) -> int:
    revision = read_counter(connection, "revision") + 1
    write_counter(connection, "revision", revision)
    return revision
