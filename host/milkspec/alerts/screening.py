"""Runs the supplier screen over the records, shift by shift, from its last checkpoint."""

import logging
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from milkspec.alerts import checkpoints
from milkspec.alerts.checkpoints import Checkpoint, Seen, Stream
from milkspec.alerts.lab_findings import LabSample, lab_finding, lab_samples
from milkspec.alerts.tracker import Can, Tracker
from milkspec.fleet.home import Home
from milkspec.fleet.limits import milk_kinds
from milkspec.records.database import upsert
from milkspec.records.record import now
from milkspec.records.schema import deliveries, messages, results, screen_points, standings
from milkspec.records.selection import Unindexed
from milkspec.records.shifts import Shift, Shifts
from milkspec.records.standings import NOTES, Standing, standings_of
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_models.model.file import load_model
from milkspec_models.supplier_screen import Directions

_log = logging.getLogger(__name__)
# A shift is assessed as a whole, so an open shift waits for a pause in the queue.
_PAUSE = timedelta(minutes=5)
_MAX_CANS_PER_BATCH = 3000  # in one transaction, for which the collector may have to wait


@dataclass
class _Work:
    """One shift's cans and lab samples."""

    shift: Shift
    cans: list[Row[Any]] = field(default_factory=list)
    samples: list[LabSample] = field(default_factory=list)


def screen_deliveries(
    home: Home,
    store: Store,
    shifts: Shifts = Shifts(),  # noqa: B008 (it is frozen)
    is_stopped: Callable[[], bool] = lambda: False,
) -> None:
    """Bring every supplier's standing up to date. It is quick when nothing has changed."""
    samples_as_of = lru_cache(1)(lambda _seen: lab_samples(store))  # once for all heads
    for stream in checkpoints.drop_outdated(store):
        while not is_stopped() and _advance(home, store, shifts, stream, samples_as_of):
            pass


def settle_alerts(home: Home, store: Store, shifts: Shifts = Shifts()) -> list[str]:  # noqa: B008
    """Apply new lab results. Return a sentence for each alert that they confirm or clear."""
    before = {standing.finding for standing in standings_of(store)}
    screen_deliveries(home, store, shifts)
    return [
        f"The alert for supplier {each.supplier} is {each.outcome}. {each.finding}"
        for each in standings_of(store)
        if each.finding and each.finding not in before
    ]


def _directions_for(home: Home, store: Store, stream: Stream) -> Directions | None:
    """From the newest model. It works for old results too, as they store all the bands."""
    newest = select(results.c.model).join_from(
        deliveries, results, results.c.id == deliveries.c.test
    )
    newest = newest.where(stream.rows_of(deliveries)).order_by(deliveries.c.time.desc())
    with store.reading() as connection:
        model = connection.scalar(newest.limit(1))
    return _directions_of(path) if model and (path := home.model_file(model)).exists() else None


@lru_cache(maxsize=8)  # a model's file is named by its content
def _directions_of(model_file: Path) -> Directions | None:
    try:
        return Directions.of(load_model(model_file))
    except MilkspecError as error:
        _log.warning("Suppliers are not screened under model %s. %s", model_file.stem, error)
        return None


def _advance(
    home: Home,
    store: Store,
    shifts: Shifts,
    stream: Stream,
    samples_as_of: Callable[[Seen], list[LabSample]],
) -> bool:
    """Screen some shifts. Return whether more are ready."""
    with store.reading() as connection:
        start = checkpoints.newest_checkpoint(connection, stream)
    if not (directions := _directions_for(home, store, stream)):
        with store.writing() as connection:
            if checkpoints.newest_checkpoint(connection, stream) == start:
                checkpoints.save(connection, stream, [], is_current=True)  # until more arrives
        return False
    work, has_more = _next_shifts(store, shifts, stream, start.until, samples_as_of(start.seen))
    ready = [each for each in work if _is_ready(each)]
    if work and not ready:
        return False
    with store.reading() as connection:
        state = checkpoints.state_at(connection, stream, start)
    try:
        tracker = Tracker(stream, directions, state, milk_kinds(home)[0])
    except MilkspecError:  # it is only a cache, so the records are read again
        with store.writing() as connection:
            checkpoints.start_afresh(connection, stream, start.until)
        return True

    points: list[dict[str, Any]] = []
    states, last = [], start.number + len(ready)
    for number, each in enumerate(ready, start.number + 1):
        cans = list(_with_spectra(store, each.cans))
        points += map(_point, cans, tracker.add_shift(cans))
        for sample in each.samples:
            tracker.add_lab_result(sample.record, partial(lab_finding, home, store, sample))
        if checkpoints.is_kept(number, last):
            states.append((number, each.shift.until, tracker.to_bytes()))

    is_all = len(ready) == len(work)
    with store.writing() as connection:
        if checkpoints.newest_checkpoint(connection, stream) != start:
            return False  # another process has done this meanwhile
        until = ready[-1].shift.until if ready and (has_more or not is_all) else None
        _replace_points(connection, stream, start, until, points)
        checkpoints.save(connection, stream, states, is_current=is_all and not has_more)
        if not (has_more and is_all):
            connection.execute(delete(standings).where(stream.rows_of(standings)))
            if tracker.standings:
                connection.execute(insert(standings), [vars(each) for each in tracker.standings])
    return has_more and is_all


def _next_shifts(
    store: Store, shifts: Shifts, stream: Stream, since: datetime, samples: list[LabSample]
) -> tuple[list[_Work], bool]:
    """Whole shifts, oldest first, and whether there are deliveries after them."""
    is_screened = stream.rows_of(deliveries) & ~deliveries.c.void
    is_screened &= Unindexed(deliveries.c.supplier).is_not(None)
    times = select(deliveries.c.time).where(is_screened).order_by(deliveries.c.time)
    cans = (
        select(*deliveries.c["id", "time", "supplier", "milk", "test"])
        .where(is_screened, deliveries.c.time >= since)
        .order_by(deliveries.c.time, deliveries.c.id)
    )
    with store.reading() as connection:
        edge = connection.scalar(
            times.where(deliveries.c.time >= since).offset(_MAX_CANS_PER_BATCH)
        )
        until = shifts.at(edge).until if edge else None
        rows = connection.execute(cans.where(deliveries.c.time < until) if until else cans).all()

    work: dict[datetime, _Work] = {}
    shift = None
    for row in rows:
        shift = shift if shift and row.time < shift.until else shifts.at(row.time)
        work.setdefault(shift.until, _Work(shift)).cans.append(row)
    for sample in samples:  # of any head, since a supplier may have been sampled at another
        if sample.record.source == stream.source and since <= sample.record.time < (until or now()):
            shift = shifts.at(sample.record.time)
            work.setdefault(shift.until, _Work(shift)).samples.append(sample)
    return [work[end] for end in sorted(work)], until is not None


def _is_ready(work: _Work) -> bool:
    """A lab result does not wait for a pause, since somebody is waiting to see what it settles."""
    is_paused = all(now() - can.time > _PAUSE for can in work.cans)
    return work.shift.until <= now() or is_paused or bool(work.samples)


def _with_spectra(store: Store, cans: list[Row[Any]]) -> Iterator[Can]:
    query = select(messages.c.id, messages.c.payload)
    with store.reading() as connection:
        rows = connection.execute(query.where(messages.c.id.in_([can.test for can in cans])))
        payloads = {row.id: row.payload for row in rows}
    for can in cans:
        spectrum = from_json(zlib.decompress(payloads[can.test]))["measurement"]["reflectance"]
        yield Can(can.id, can.time, can.supplier, can.milk, spectrum)


def _point(can: Can, standing: Standing) -> dict[str, Any]:
    names = ("head", "source", "supplier", "milk", "time", "evidence", "alert")
    return {"delivery": can.delivery} | {name: getattr(standing, name) for name in names}


def _replace_points(
    connection: Connection,
    stream: Stream,
    start: Checkpoint,
    until: datetime | None,
    points: list[dict[str, Any]],
) -> None:
    """Replace the points from the checkpoint to `until`, and the alert notes on their results."""
    in_span = stream.rows_of(screen_points) & (screen_points.c.time >= start.until)
    if until:
        in_span &= screen_points.c.time < until
    noted = select(screen_points.c.delivery).where(in_span, screen_points.c.alert.is_not(None))
    has_note = results.c.delivery.in_(noted) & results.c.departure.in_(NOTES.values())
    connection.execute(update(results).where(has_note).values(departure=None))
    connection.execute(delete(screen_points).where(in_span))
    upsert(connection, screen_points, points)  # a delivery may have had another date
    for alert, note in NOTES.items():
        theirs = results.c.delivery.in_(noted.where(screen_points.c.alert == alert))
        note_them = update(results).values(departure=func.coalesce(results.c.departure, note))
        connection.execute(note_them.where(theirs))
