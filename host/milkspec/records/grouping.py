"""Gives each new test its delivery, in whatever order the tests of a can arrive.

Tests of one can share its ID. Heads of the first release give none, but name the test that they
repeat.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Connection,
    Row,
    bindparam,
    delete,
    false,
    func,
    insert,
    literal,
    select,
    update,
)

from milkspec.records.lookups import key_of
from milkspec.records.schema import Key, deliveries, messages, results
from milkspec.records.settling import DETAILS, next_revision, settle
from milkspec_head.verdict import RETEST

MAX_TESTS = 100  # of one delivery; bounds the work that a message can cause

_other = results.alias("other")
_IS_NEW = (results.c.id >= bindparam("first_id")) & results.c.delivery.is_not(None)
_ON_ITS_HEAD = (_other.c.head == results.c.head) & (_other.c.verified == results.c.verified)
_IN_ITS_JOURNAL = _ON_ITS_HEAD & (_other.c.journal == results.c.journal)
# For each new test: the first one of its can, the one that it repeats, and those that repeat it.
_FIRST_OF_CAN = select(_other.c.id).where(_ON_ITS_HEAD, _other.c.can == results.c.can)
_REPEATED = select(_other.c.id).where(_IN_ITS_JOURNAL, _other.c.sequence == results.c.retest_of)
_LINKS = (
    select(_FIRST_OF_CAN.order_by(_other.c.id).limit(1).scalar_subquery(), results.c.id).where(
        _IS_NEW, results.c.can.is_not(None)
    ),
    select(_REPEATED.order_by(_other.c.id.desc()).limit(1).scalar_subquery(), results.c.id).where(
        _IS_NEW, results.c.can.is_(None), results.c.retest_of.is_not(None)
    ),
    select(results.c.id, _other.c.id)
    .join_from(
        results, _other, _IN_ITS_JOURNAL & (_other.c.retest_of == results.c.sequence), isouter=True
    )
    .where(_IS_NEW, _other.c.can.is_(None), results.c.can.is_(None)),
)
_PAIR = select(
    *results.c["id", "delivery", "source", "sequence", "retest_of", "can", "verdict"],
    *results.c["entered_supplier", "entered_litres"],
).where(results.c.id.in_([bindparam("test"), bindparam("retest")]))


def group_new_tests(connection: Connection, first_id: int, arrived: datetime) -> None:
    """The results from `first_id` on are new. Each test starts as a delivery of its own."""
    _open_deliveries(connection, first_id)
    joined: set[int] = set()
    for test_id, retest_id in list(_links(connection, first_id)):
        rows = connection.execute(_PAIR, {"test": test_id, "retest": retest_id})
        pair = {row.id: row for row in rows}
        test, retest = pair[test_id], pair[retest_id]
        if test.delivery != retest.delivery and _is_one_can(test, retest):
            kept, dropped = sorted((test.delivery, retest.delivery))
            if _join(connection, kept, dropped):
                joined.add(kept)
                joined.discard(dropped)
    if joined:
        settle(connection, joined, arrived, always=True)


def _open_deliveries(connection: Connection, first_id: int) -> None:
    columns = {name: results.c[name] for name in ("id", "head", "source", "time", *DETAILS)}
    others = {"test": results.c.id, "void": false(), "corrected": false()}
    stamp = {"changed": messages.c.arrived, "revision": literal(next_revision(connection), Key)}
    values: dict[str, Any] = columns | others | stamp
    rows = select(*(value.label(name) for name, value in values.items()))
    rows = rows.join_from(results, messages).where(_IS_NEW)
    connection.execute(insert(deliveries).from_select(list(values), rows), {"first_id": first_id})


def _links(connection: Connection, first_id: int) -> Iterator[tuple[int, int]]:
    for query in _LINKS:
        for test_id, retest_id in connection.execute(query, {"first_id": first_id}):
            if test_id and retest_id and test_id != retest_id:
                yield test_id, retest_id


def _is_one_can(test: Row[Any], retest: Row[Any]) -> bool:
    """A mistyped number must not take a delivery from another supplier."""
    if None in (test.delivery, retest.delivery) or test.source != retest.source:
        return False
    typed = test.entered_supplier, retest.entered_supplier
    if all(typed) and key_of(typed[0]) != key_of(typed[1]):
        return False
    if retest.can is not None:
        return True
    # A head of the first release took a supplier's next can for the retest that it had asked for.
    is_guessed = test.verdict == RETEST and retest.sequence == test.sequence + 1
    litres = test.entered_litres, retest.entered_litres
    is_another_can = is_guessed and all(litres) and litres[0] != litres[1]
    return bool(retest.sequence > test.sequence and not is_another_can)


def _join(connection: Connection, kept: int, dropped: int) -> bool:
    both = select(func.count()).where(results.c.delivery.in_([kept, dropped]))
    if connection.execute(both).scalar_one() > MAX_TESTS:
        return False
    connection.execute(update(results).filter_by(delivery=dropped).values(delivery=kept))
    connection.execute(delete(deliveries).filter_by(id=dropped))
    return True
