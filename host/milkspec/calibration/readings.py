"""The records whose milk is known: from the lab, or from the plan and the lab."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import mix_ids, planned_mixes
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.pushed import pushed_model
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.store import Store
from milkspec_head import assessment
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.model import Model


@dataclass(frozen=True, eq=False)
class Reading:
    record: Record
    message: dict[str, Any]
    simulated: bool
    """Whether the sensor was emulated. A real one may run a model of simulated milk."""
    labels: lab.Values
    analysed: bool
    """Whether the lab had this very milk, and not only what it was mixed from."""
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
        """Milks that are too alike for one to test a model that has learnt another."""
        return f"supplier {self.record.supplier}" if self.record.supplier else self.milk


def known_readings(store: Store, head: str | None = None) -> list[Reading]:
    """Each head's last reading of each bottle that has labels, oldest first."""
    on_head = [equals("head", head, indexed=False)] if head else []
    readings = readings_where(store, lab.is_analysed() | lab.has_one_of(mix_ids()), *on_head)
    last = {reading.name: reading for reading in readings}
    return [reading for reading in readings if last[reading.name] is reading and reading.labels]


def readings_where(store: Store, *conditions: ColumnElement[bool]) -> list[Reading]:
    """Oldest first, with what labels they have."""
    mixes, found = {mix.sample_id: mix for mix in planned_mixes(store)}, lab.lab_values(store)
    statuses = [head.status for head in store.heads() if head.verified and head.status]
    real = {(status["head"], status["journal"]) for status in statuses if not status["simulated"]}
    records = store.fetch(select(results).where(lab.IS_A_READING, *conditions))
    readings = []
    for record in sorted(records, key=lambda record: (record.time, record.id)):
        bottle = lab.bottle_of(record)
        mix = mixes.get(bottle)
        reading = Reading(
            record,
            store.message(record.id),
            simulated=record.source != "real" and (record.head, record.journal) not in real,
            labels=mix.labels(found) if mix else found.get(bottle, {}),
            analysed=bottle in found,
            milk=mix.milk if mix else bottle,
        )
        readings.append(reading)
    return readings


def live_model(home: Home, status: dict[str, Any]) -> Model:
    if not status["model"]:
        raise MilkspecError(f"{status['head']} has no model yet: send one with `milkspec push`.")
    return pushed_model(home, status["model"])


def learnt_by(model: Model, readings: Sequence[Reading]) -> list[bool]:
    """Whether the model was trained on each reading's milk, in any mix and on any head."""
    seen = model.training.get("held_out", {})
    # A table marks as text what a spreadsheet would take for a formula.
    names = {
        name.removeprefix("'") for name in (*seen.get("sample_id", ()), *seen.get("group", ()))
    }
    names |= {name.rpartition("@")[0] for name in names}
    return [reading.bottle in names or reading.milk in names for reading in readings]


def bands_of(model: Model, readings: Sequence[Reading], adjustment: dict[str, Any]) -> Floats:
    """What a head with this model and adjustment would feed it, from the raw counts."""
    inputs = asdict(model.inputs)
    for message in (reading.message for reading in readings):
        assessment.check_inputs(inputs, message["measurement"]["exposure"], message["holder"])
        if inputs["kind"] == "calibrated" and not message["factors"]:
            raise MilkspecError(
                "The model reads calibrated values, which these records lack: train it on "
                "reflectance."
            )
    rows = [assessment.model_bands(inputs, reading.message, adjustment) for reading in readings]
    return np.reshape(rows, (len(rows), len(model.inputs.wavelengths_nm)))


def values_of(model: Model, bands: Floats, adjustment: dict[str, Any]) -> Floats:
    """Rows × targets as a head would report them, with NaN for what it would withhold."""
    targets = head_targets(model)
    with np.errstate(all="ignore"):
        outputs = model.program.run(bands).tolist() if len(bands) else []
    rows = [assessment.readings_of(row, targets, adjustment)[0].values() for row in outputs]
    values = [[reading[0] if reading else np.nan for reading in row] for row in rows]
    return np.reshape(values, (len(values), len(targets)))
