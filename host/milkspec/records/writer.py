"""Writes what has arrived: each measurement once, and what had to be set aside."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from milkspec.fleet.results import MAX_RESULT_BYTES
from milkspec.records import schema
from milkspec.records.database import read_counter, write_counter
from milkspec.records.dating import Dated, by_uptime, date_of, date_of_result
from milkspec.records.gaps import Ledgers
from milkspec.records.grouping import group_new_tests
from milkspec.records.heads import read_heads
from milkspec.records.record import Arrival, now
from milkspec.records.schema import journals, results
from milkspec.records.settling import supplier_shown
from milkspec.records.suppliers import ids_of, register_new
from milkspec_head.messages import SAMPLE, topic_of

# Whoever can reach the broker can send these, and must not be able to fill the disk.
MAX_SET_ASIDE = 1000
MAX_UNVERIFIED_RESULTS = 500_000
_MAX_UNVERIFIED_OF_A_NUMBER = 10

_ITS_HIGHEST = select(func.max(results.c.sequence)).where(results.c.head == journals.c.head)
_HIGHEST = select(journals.c.head, _ITS_HIGHEST.scalar_subquery().label("highest")).where(
    journals.c.head.in_(bindparam("heads", expanding=True))
)
_IDENTITIES = select(*results.c["sequence", "fingerprint", "boot", "head_time"]).where(
    results.c.head == bindparam("head"),
    results.c.sequence.in_(bindparam("sequences", expanding=True)),
    results.c.verified == bindparam("verified"),
)


@dataclass(frozen=True)
class SetAside:
    """A message that was refused, with the reason."""

    topic: str
    reason: str
    payload: bytes
    arrived: datetime = field(default_factory=now)


def add_results(connection: Connection, arrivals: Sequence[Arrival]) -> list[int]:
    """Return the IDs of those that were new."""
    by_head: dict[tuple[str, bool], list[Arrival]] = defaultdict(list)
    for arrival in _with_room(connection, arrivals):
        by_head[arrival.result["head"], arrival.verified].append(arrival)
    rows = connection.execute(_HIGHEST, {"heads": [head for head, _ in by_head]})
    highest = {row.head: row.highest or 0 for row in rows}
    fresh = [new for theirs in by_head.values() for new in _unseen(connection, theirs, highest)]

    signed = [arrival.result for arrival in arrivals if arrival.verified]
    ledgers = Ledgers(connection, (result["head"] for result in signed))
    ledgers.look_up(signed)
    ledgers.note_results(signed)
    ledgers.save()
    return _insert(connection, fresh, ledgers) if fresh else []


def _with_room(connection: Connection, arrivals: Sequence[Arrival]) -> Sequence[Arrival]:
    strangers = [arrival for arrival in arrivals if not arrival.verified]
    if not strangers or read_counter(connection, "unverified") < MAX_UNVERIFIED_RESULTS:
        return arrivals
    reason = f"the store holds its limit of {MAX_UNVERIFIED_RESULTS} unverified results"
    put_aside(connection, [_refusal(arrival, reason) for arrival in strangers])
    return [arrival for arrival in arrivals if arrival.verified]


def _unseen(
    connection: Connection, theirs: list[Arrival], highest: dict[str, int]
) -> list[Arrival]:
    """Of one head's arrivals. Two measurements may share a number, if its storage was copied."""
    head, verified = theirs[0].result["head"], theirs[0].verified
    sequences = [arrival.result["sequence"] for arrival in theirs]
    wanted = {"head": head, "verified": verified, "sequences": sequences}
    seen: dict[int, set[tuple[Any, ...]]] = defaultdict(set)
    # Results mostly come in order, and then there is nothing to look up.
    if head not in highest or min(sequences) <= highest[head]:
        for row in connection.execute(_IDENTITIES, wanted):
            seen[row.sequence].add(tuple(row))
    new, crowded = [], []
    for arrival, sequence in zip(theirs, sequences, strict=True):
        if arrival.identity in seen[sequence]:
            continue
        if verified or len(seen[sequence]) < _MAX_UNVERIFIED_OF_A_NUMBER:
            seen[sequence].add(arrival.identity)
            new.append(arrival)
        else:
            crowded.append(_refusal(arrival, "too many unverified results have its number"))
    put_aside(connection, crowded)
    return new


def _insert(connection: Connection, fresh: list[Arrival], ledgers: Ledgers) -> list[int]:
    first = (connection.scalar(select(func.max(results.c.id))) or 0) + 1
    numbered = list(enumerate(fresh, first))
    dates = _dates(connection, fresh, ledgers)
    rows = [
        arrival.row()
        | dated._asdict()
        | {"id": number, "delivery": number if arrival.result["kind"] == SAMPLE else None}
        for (number, arrival), dated in zip(numbered, dates, strict=True)
    ]
    _name_suppliers(connection, [row for row in rows if row["supplier"]])
    connection.execute(insert(results), rows)
    messages = [
        {"id": number, "arrived": arrival.arrived, "payload": _compressed(arrival.payload)}
        for number, arrival in numbered
    ]
    connection.execute(insert(schema.messages), messages)
    group_new_tests(connection, first, max(arrival.arrived for arrival in fresh))
    if strangers := sum(not arrival.verified for arrival in fresh):
        write_counter(connection, "unverified", read_counter(connection, "unverified") + strangers)
    return [number for number, _ in numbered]


def _dates(connection: Connection, fresh: list[Arrival], ledgers: Ledgers) -> Iterator[Dated]:
    heads = read_heads(connection, {arrival.result["head"] for arrival in fresh})
    stored_date = cache(partial(date_of_result, connection))
    new_dates: dict[tuple[str, str | None, int], datetime] = {}
    for arrival in fresh:
        result, estimate, not_before = arrival.result, None, None
        if arrival.verified:
            estimate = by_uptime(ledgers.boot_of(result), result.get("uptime_s"))
            previous_boot, boot_first = result.get("previous_boot"), result.get("boot_first")
            if not estimate and previous_boot and boot_first:
                before = result["head"], previous_boot, boot_first - 1
                not_before = new_dates.get(before) or stored_date(*before)
            elif (head := heads.get(result["head"])) and head.verified:
                not_before = head.not_before(result)
        yield (dated := date_of(arrival.head_time, arrival.arrived, estimate, not_before))
        if arrival.verified and not dated.time_is_arrival:
            new_dates[result["head"], result.get("boot"), result["sequence"]] = dated.time


def _name_suppliers(connection: Connection, rows: list[dict[str, Any]]) -> None:
    """Only an enrolled head can add a supplier to the register."""
    ids = register_new(connection, [row["supplier"] for row in rows if row["verified"]])
    ids |= ids_of(connection, (row["supplier"] for row in rows if not row["verified"]))
    for row in rows:
        row["supplier"] = supplier_shown(row["supplier"], ids)


def _compressed(payload: bytes) -> bytes:
    # A window of 4 kB spans a result, and takes half the time that the default does to set up.
    return zlib.compress(payload, level=1, wbits=12)


def _refusal(arrival: Arrival, reason: str) -> SetAside:
    return SetAside(topic_of(arrival.result["head"], "result"), reason, arrival.payload)


def put_aside(connection: Connection, refused: Sequence[SetAside]) -> None:
    """Only the newest are kept. They are numbered, so the highest number counts them all."""
    if not refused:
        return
    table = schema.set_aside
    earlier = connection.scalar(select(func.max(table.c.number))) or 0
    rows = [
        vars(message)
        | {"number": number, "topic": message.topic[:200]}
        | {"payload": message.payload[:MAX_RESULT_BYTES]}
        for number, message in enumerate(refused, earlier + 1)
    ]
    connection.execute(insert(table), rows[-MAX_SET_ASIDE:])
    outdated = earlier + len(rows) - MAX_SET_ASIDE
    connection.execute(delete(table).where(table.c.number <= outdated))
