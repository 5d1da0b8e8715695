"""The records and their labels, as the table that `milkspec train` reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from milkspec.calibration import lab_values as lab
from milkspec.calibration.ordinary import ordinary_readings
from milkspec.calibration.plan import mix_ids
from milkspec.calibration.readings import LabelledReading, known_readings
from milkspec.calibration.suggestions import awaited_bottles
from milkspec.records.store import Store
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_head.rules import USUAL_MILKS
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.dilution import MIN_DILUTED_MILKS
from milkspec_models.wording import counted, named


@dataclass(frozen=True)
class TrainingTable:
    header: list[str]
    rows: list[Sequence[object]]
    simulated: bool
    notes: list[str]


def training_table(
    store: Store,
    head: str | None = None,
    simulated: bool = False,
    assumed_milk: str = USUAL_MILKS[0],
) -> TrainingTable:
    """A row for each head and bottle. Simulated readings are used if asked for, or if alone.

    A row is one reading, as a delivery is. Means of several would make the model's error look
    smaller than it is at the intake.
    """
    readings = known_readings(store, head)
    simulated = simulated or all(reading.simulated for reading in readings)
    chosen = [reading for reading in readings if reading.simulated == simulated]
    if not chosen:
        kind = "simulated " if readings else ""
        raise MilkspecError(
            f"No {kind}reading has lab values yet: read the plan's tubes, then enter the lab's "
            "results."
        )
    notes = _notes(store, chosen)
    if others := len(readings) - len(chosen):
        notes.append(
            f"Left out {counted(others, 'real reading' if simulated else 'simulated one')}."
        )
    if ordinary := _ordinary_beside(chosen, store, head, assumed_milk):
        notes.append(f"Took {counted(len(ordinary), 'can')} with no lab values as unwatered.")
    chosen += ordinary
    found = dict.fromkeys(name for reading in chosen for name in reading.labels)
    targets = [name for name in dict.fromkeys([*MILK_TARGET_NAMES, *found]) if name in found]
    about = ["sample_id", "group", "head", "time", "simulated", "inputs", "holder", "milk_kind"]
    header = [*about, *targets, *map(str, WAVELENGTHS_NM)]
    return TrainingTable(header, [_row(reading, targets) for reading in chosen], simulated, notes)


def _ordinary_beside(
    chosen: list[LabelledReading], store: Store, head: str | None, assumed_milk: str
) -> list[LabelledReading]:
    """Ordinary cans, used only with enough dilutions from the same head and kind of milk."""

    def setting(reading: LabelledReading) -> tuple[object, ...]:
        record = reading.record
        return (
            record.head,
            record.milk or assumed_milk,
            reading.simulated,
            reading.message["holder"],
        )

    diluted = [each for each in chosen if each.labels.get("added_water_pct", 0) > 0]
    if len({each.group for each in diluted}) < MIN_DILUTED_MILKS:
        return []
    settings = set(map(setting, diluted))
    return [each for each in ordinary_readings(store, head) if setting(each) in settings]


def _row(reading: LabelledReading, targets: list[str]) -> Sequence[object]:
    record = reading.record
    return [
        reading.name,
        reading.group,
        record.head,
        record.time.isoformat(),
        str(reading.simulated).lower(),
        "reflectance",
        reading.message["holder"],
        record.milk or "",
        *(reading.labels.get(name, "") for name in targets),
        *reading.message["measurement"]["reflectance"],
    ]


def _notes(store: Store, chosen: list[LabelledReading]) -> list[str]:
    notes = []
    with store.reading() as connection:
        queries = map(lab.reused, (lab.bottle_ids(), mix_ids()))
        reused = sorted({name for query in queries for name in connection.scalars(query)})
    if reused:
        notes.append(f"Left out {named(reused)}: each of these IDs was used for several milks.")
    if awaited := awaited_bottles(store):
        notes.append(
            f"Some mixes are left out until the lab's fat value for {named(awaited)} is entered."
        )
    if held := sum("check_failed" in reading.record.flags for reading in chosen):
        notes.append(f"{counted(held, 'reading')} came from a head that was on hold.")
    return notes
