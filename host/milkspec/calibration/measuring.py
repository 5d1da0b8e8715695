"""Measures for a calibration or a check, and stores the result even if no collector runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from milkspec.calibration.lab_values import IS_A_READING, KEEPS
from milkspec.calibration.ordinary import ordinary_deliveries
from milkspec.calibration.plan import Mix, planned_mixes
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead
from milkspec.fleet.results import Result, Status, parse_result
from milkspec.records.heads import Report
from milkspec.records.record import Arrival, now
from milkspec.records.schema import results
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CALIBRATION, sample_details
from milkspec_models.wording import named

MAX_READINGS = 10


@dataclass(frozen=True)
class Tube:
    sample_id: str
    reading: int
    """Which reading of this sample, from 1."""
    recipe: str | None
    is_can: bool = False


def measure_and_keep(home: Home, store: Store, head: RemoteHead, **details: Any) -> Result:
    """Takes the same arguments as `RemoteHead.measure`. A collector does not store it twice."""
    # The head signed the reply that holds the result, with this same key.
    signer = home.signer_of(head.name)
    payload = signer.seal("result", head.measure(**details))
    result = parse_result(head.name, payload, signer)
    store.add([Arrival(result, payload, verified=True)])
    return result


def keep_status(store: Store, head: RemoteHead) -> Status:
    """Store the status: it shows that a sensor is real even when its model is simulated."""
    status = head.status()
    store.add(reports=[Report(head.name, True, status)])
    return status


def tubes_to_read(
    store: Store, head: str, names: Sequence[str] = (), readings: int = 1, again: bool = False
) -> list[Tube]:
    """What this head has yet to read of the named samples, or else of the whole plan.

    A parent milk's name stands for its mixes too, except with `again`.
    """
    if not 1 <= readings <= MAX_READINGS:
        raise MilkspecError(f"Ask for 1 to {MAX_READINGS} readings of each sample.")
    if again and not names:
        raise MilkspecError("Name the samples to read again.")
    mixes = dict(_meant(store, names, whole_families=not again))
    if not mixes:
        raise MilkspecError("There is no plan: make one with `milkspec plan`, or name the samples.")
    query = select(results.c.sample_id, results.c.head, results.c.time).where(IS_A_READING)
    with store.reading() as connection:
        earlier = connection.execute(query.where(results.c.sample_id.in_(mixes))).all()
    done = Counter(row.sample_id for row in earlier if row.head == head and not again)
    spoilt = {row.sample_id for row in earlier if now() - row.time > KEEPS}
    if stale := [name for name in names if name in spoilt and done[name] < readings]:
        raise MilkspecError(
            f"The ID {named(stale)} was used over {KEEPS.days} days ago, so lab "
            "values could go to the wrong milk: give fresh milk a new ID."
        )
    tubes = [
        Tube(sample_id, reading, mix.recipe if mix else None, bool(mix and mix.is_can))
        for sample_id, mix in mixes.items()
        if sample_id not in spoilt
        for reading in range(done[sample_id] + 1, readings + 1)
    ]
    # Each ordinary delivery replaces one of the plan's cans.
    cans = [] if names else [tube for tube in tubes if tube.is_can]
    spared = set(cans[::-1][: len(ordinary_deliveries(store, head, len(cans)))])
    return [tube for tube in tubes if tube not in spared]


def _meant(
    store: Store, names: Sequence[str], whole_families: bool
) -> Iterator[tuple[str, Mix | None]]:
    plan = planned_mixes(store)
    if not names:
        yield from ((mix.sample_id, mix) for mix in plan)
    for name in names:
        sample_details({"kind": CALIBRATION, "sample_id": name})
        meant = [
            mix for mix in plan if name.upper() in (mix.sample_id, whole_families and mix.milk)
        ]
        yield from ((mix.sample_id, mix) for mix in meant)
        if not meant:
            yield name, None
