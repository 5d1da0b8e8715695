"""The records whose milk is known: from the lab, or from the plan and the lab."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import mix_ids, planned_mixes
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import pushed_model
from milkspec.fleet.results import Result, Status
from milkspec.records import replay
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.store import DamagedError, Store
from milkspec_head import assessment
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LabelledReading:
    record: Record
    message: Result
    simulated: bool
    """Whether the sensor was emulated. A real one may run a model of simulated milk."""
    labels: lab.Values
    analysed: bool
    """Whether the lab analysed this milk itself, and not only the milks it was mixed from."""
    milk: str
    """The parent milk of a mix, or else the bottle."""

    @property
    def bottle(self) -> str:
        return lab.bottle_of(self.record)

    @property
    def name(self) -> str:
        """In a training table. Two heads' readings of one bottle are not replicates."""
        return f"{self.bottle}@{self.record.head}"

    @property
    def group(self) -> str:
        """Its validation group: milks in one group are too alike to test each other."""
        return f"supplier {self.record.supplier}" if self.record.supplier else self.milk


def known_readings(store: Store, head: str | None = None) -> list[LabelledReading]:
    """Each head's last reading of each bottle that has labels, oldest first."""
    on_head = [equals("head", head, indexed=False)] if head else []
    readings = readings_where(store, lab.is_analysed() | lab.has_one_of(mix_ids()), *on_head)
    last = {reading.name: reading for reading in readings}
    return [reading for reading in readings if last[reading.name] is reading and reading.labels]


def readings_where(store: Store, *conditions: ColumnElement[bool]) -> list[LabelledReading]:
    """Oldest first, with what labels they have."""
    mixes, found = {mix.sample_id: mix for mix in planned_mixes(store)}, lab.lab_values(store)
    statuses = [head.status for head in store.heads() if head.verified and head.status]
    real = {(status["head"], status["journal"]) for status in statuses if not status["simulated"]}
    records = store.fetch(select(results).where(lab.IS_A_READING, *conditions))
    readings = []
    for record in sorted(records, key=lambda record: (record.time, record.id)):
        try:
            message = store.message(record.id)
        except DamagedError as error:
            log.warning("%s It is left out.", error)
            continue
        bottle = lab.bottle_of(record)
        mix = mixes.get(bottle)
        reading = LabelledReading(
            record,
            message,
            simulated=record.source != "real" and (record.head, record.journal) not in real,
            labels=mix.labels(found) if mix else found.get(bottle, {}),
            analysed=bottle in found,
            milk=mix.milk if mix else bottle,
        )
        readings.append(reading)
    return readings


def live_model(home: Home, status: Status) -> Model:
    if not status["model"]:
        raise MilkspecError(f"{status['head']} has no model yet: push one to it first.")
    return pushed_model(home, status["model"])


def was_trained_on(model: Model, readings: Sequence[LabelledReading]) -> list[bool]:
    """Whether the model was trained on each reading's milk, in any mix and on any head."""
    seen = model.training.get("held_out", {})
    # A saved table puts an apostrophe before text that looks like a formula.
    names = {
        name.removeprefix("'") for name in (*seen.get("sample_id", ()), *seen.get("group", ()))
    }
    names |= {name.rpartition("@")[0] for name in names}
    return [reading.bottle in names or reading.milk in names for reading in readings]


def bands_of(
    model: Model, readings: Sequence[LabelledReading], adjustment: dict[str, Any]
) -> Floats:
    """What a head with this model and adjustment would feed it, from the raw counts."""
    messages = [reading.message for reading in readings]
    for message in messages:
        exposure = message["measurement"]["exposure"]
        assessment.check_inputs(vars(model.inputs), exposure, message["holder"])
    return replay.bands_of(model, messages, adjustment)
