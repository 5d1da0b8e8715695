"""Suggests which milks are most useful to send to the lab."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from sqlalchemy import select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import mix_ids, planned_mixes
from milkspec.calibration.readings import LabelledReading, known_readings, readings_where
from milkspec.records.record import Record, now
from milkspec.records.schema import results
from milkspec.records.selection import Selection
from milkspec.records.standings import Standing, alerts_of
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.verdict import SEND_TO_LAB
from milkspec_models.arrays import Floats

MAX_CONSIDERED = 2000
_MAX_HOURS = 24 * 366
_MIN_REFLECTANCE = 1e-3
_NOISE = 0.002  # in the logarithm of a band; smaller differences are noise


@dataclass(frozen=True)
class Suggestion:
    label: str
    """What to write on the bottle."""
    why: str
    record: Record | None = None


def suggestions(
    store: Store, count: int = 6, hours: float = 24, head: str | None = None
) -> list[Suggestion]:
    """The plan's bottles, alerts and doubtful deliveries, then `count` more for the calibration.

    Half of those are the least like any milk that has lab values, so they improve a model most. The
    others are drawn at random, since only a random sample shows the head's true bias.
    """
    if count < 0 or not 0 < hours <= _MAX_HOURS:
        raise MilkspecError(
            f"--count must be 0 or more, and --hours above 0 and at most {_MAX_HOURS}."
        )
    known = known_readings(store)
    recent = Selection(head=head, since=now() - timedelta(hours=hours))
    newest = select(results.c.id).where(*recent.conditions(), lab.IS_A_READING)
    newest = newest.order_by(results.c.time.desc()).limit(MAX_CONSIDERED).correlate(None)
    planned = {mix.sample_id for mix in planned_mixes(store)}
    bottles = {each.bottle: each for each in readings_where(store, results.c.id.in_(newest))}
    untested = [each for each in bottles.values() if not each.labels and each.bottle not in planned]

    alerts = alerts_of(store)
    chosen = _alerted(alerts, untested)
    chosen |= {
        each: why for each in untested if each not in chosen and (why := _doubt(each.record))
    }
    # Watered milk tests no bias, so one bottle is enough from a supplier who has an alert.
    doubted = {alert.supplier for alert in alerts}
    drawn = [r for r in untested if r not in chosen and r.record.supplier not in doubted]
    drawn.sort(key=_random_key)
    chosen |= dict.fromkeys(
        drawn[: count - count // 2], "Chosen at random, to measure the head's bias."
    )
    others = drawn[count - count // 2 :]
    for each in _least_alike(others, [*known, *chosen], count // 2):
        chosen[each] = "Least like the milks that have lab values."
    return [
        *(
            Suggestion(name, "The plan's mixes were made from it.")
            for name in awaited_bottles(store)
        ),
        *(Suggestion(_label(each.record), why, each.record) for each, why in chosen.items()),
    ]


def awaited_bottles(store: Store) -> list[str]:
    """The plan's bottles whose fat is still needed to label a mix that has been read."""
    plan, found = planned_mixes(store), lab.lab_values(store)
    query = select(results.c.sample_id).where(results.c.sample_id.in_(mix_ids()), lab.IS_A_READING)
    with store.reading() as connection:
        read = set(connection.scalars(query))
    bottles = dict.fromkeys(name for mix in plan if mix.sample_id in read for name in mix.bottles)
    return [name for name in bottles if "fat_pct" not in found.get(name, {})]


def _alerted(alerts: list[Standing], untested: list[LabelledReading]) -> dict[LabelledReading, str]:
    """The newest milk of each supplier for whom the screen wants a sample."""
    newest = {(r.record.supplier, r.record.milk, r.record.source): r for r in untested}
    chosen = {}
    for alert in alerts:
        reading = newest.get((alert.supplier, alert.milk, alert.source))
        if reading and alert.wants_sample and alert.since and reading.record.time >= alert.since:
            chosen[reading] = f"{alert.reason} {alert.lab_test}"
    return chosen


def _doubt(record: Record) -> str | None:
    # With no model, or on hold, a head sends every milk to the lab and singles out none.
    can_judge = not {"no_model", "check_failed"} & set(record.flags)
    if "unknown_sample" in record.flags:
        return "Unlike the calibration's milk."
    return record.reason if can_judge and record.verdict == SEND_TO_LAB else None


def _label(record: Record) -> str:
    return record.sample_id or f"{record.head}#{record.sequence}"


def _random_key(reading: LabelledReading) -> bytes:
    """A random sort key that is the same each time the list is made."""
    record = reading.record
    return hashlib.sha256(f"{record.head} {record.journal} {record.sequence}".encode()).digest()


def _least_alike(
    candidates: list[LabelledReading], known: list[LabelledReading], count: int
) -> list[LabelledReading]:
    """Kennard-Stone selection (1969) by Mahalanobis distance, starting from the known samples."""
    if len(candidates) <= count or not count:
        return candidates[:count]
    logs = np.log(np.maximum(_spectra([*candidates, *known]), _MIN_REFLECTANCE))
    spread = np.cov(logs.T) + _NOISE**2 * np.eye(logs.shape[1])
    scores = np.linalg.solve(np.linalg.cholesky(spread), logs.T).T
    places = scores[: len(candidates)]
    nearest = np.full(len(places), np.inf)
    for other in scores[len(candidates) :]:
        nearest = np.minimum(nearest, np.linalg.norm(places - other, axis=1))
    picked = []
    for _ in range(count):
        picked.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, np.linalg.norm(places - places[picked[-1]], axis=1))
        nearest[picked] = -1
    return [candidates[place] for place in picked]


def _spectra(readings: list[LabelledReading]) -> Floats:
    return np.array([reading.message["measurement"]["reflectance"] for reading in readings])
