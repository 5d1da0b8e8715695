"""A result as it arrives (`Arrival`), and as it is read from the store (`Record`)."""

import zlib
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any, Literal, Self, cast

from sqlalchemy import Row

from milkspec.fleet.results import Result
from milkspec.records.schema import results
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_head.verdict import UNDECIDED

# Results of different sources never share a summary or a supplier's history.
Source = Literal["real", "simulated", "unverified"]

# With any of these, a result's values are not to be relied on.
UNSOUND_FLAGS = frozenset(
    ("check_failed", "reference_drifted", "unknown_sample", "milk_not_learnt")
)
_RAW_COUNTS = ("measurement", "reference", "factors")
_BELIEVABLE = (datetime(2020, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))


def now() -> datetime:
    return datetime.now(UTC)


class Arrival:
    """`result` is what `fleet.results.parse_result` made of `payload`."""

    def __init__(
        self,
        result: Result,
        payload: bytes,
        verified: bool,
        arrived: datetime | None = None,
    ) -> None:
        self.payload = payload
        self.verified = verified
        self.arrived = arrived or now()
        self.head_time = believable(result["time"])
        self.fingerprint = zlib.crc32(repr(result["measurement"]["lit"]).encode())
        self.identity = result["sequence"], self.fingerprint, result.get("boot"), self.head_time
        """Identifies it on its head, even if the journal is copied, restored or renamed."""
        self.result = cast(
            Result, {name: part for name, part in result.items() if name not in _RAW_COUNTS}
        )
        """Without its counts, whose many lists would slow the garbage collector in a burst."""

    def row(self) -> dict[str, Any]:
        """The row to store, without its date and delivery, which depend on other stored rows."""
        result = self.result
        source = "simulated" if "simulated" in result["flags"] else "real"
        litres, milk = _tame(result["litres"]) or None, result.get("milk")
        row: dict[str, Any] = {name: result.get(name) for name in _AS_SENT}
        row.update(
            verified=self.verified,
            source=source if self.verified else "unverified",
            head_time=self.head_time,
            boot=result.get("boot"),
            uptime_s=result.get("uptime_s"),
            can=result.get("delivery"),
            litres=litres,
            milk=milk,
            entered_supplier=result["supplier"],
            entered_litres=litres,
            entered_milk=milk,
            superseded=False,
            sound=UNSOUND_FLAGS.isdisjoint(result["flags"]),
            flags=";".join(result["flags"]),
            range_only=";".join(result.get("range_only", ())),
            undecided=UNDECIDED in result["findings"],
            departure=None,
            fingerprint=self.fingerprint,
        )
        readings = {
            name: (_tame(value), *(result["intervals"].get(name) or (None, None)))
            for name, value in result["values"].items()
        }
        for name, low, high in READING_COLUMNS:
            row[name], row[low], row[high] = readings.pop(name, (None, None, None))
        row["other_readings"] = readings or None
        return row


def believable(utc: str | None) -> datetime | None:
    time = datetime.fromisoformat(utc) if utc else None
    return time if time and _BELIEVABLE[0] <= time <= _BELIEVABLE[1] else None


READING_COLUMNS = tuple((name, f"{name}_low", f"{name}_high") for name in MILK_TARGET_NAMES)
_AS_SENT = (
    *("head", "journal", "sequence", "kind", "supplier", "sample_id", "retest_of"),
    *("verdict", "reason", "expected", "model", "adjustment"),
)


def _tame(number: float | None) -> float | None:
    """Round tiny numbers to zero: PostgreSQL refuses a sum in which one product underflows."""
    return 0.0 if number and abs(number) < 1e-30 else number


@dataclass(frozen=True)
class Record:
    """A stored result without its raw counts, which `Store.message` returns."""

    id: int
    head: str
    journal: str
    sequence: int
    verified: bool
    """Whether a head that is enrolled here signed it."""
    source: Source
    time: datetime
    time_is_arrival: bool
    """The head did not know the right date, so `time` is when the result arrived."""
    time_is_estimate: bool
    """The head gave no date, or one that cannot be right. `time` is from the best evidence."""
    kind: str
    delivery: int | None
    """The ID of the delivery that this is a test of. None for checks and calibration samples."""
    supplier: str | None
    """With `litres` and `milk`, the delivery's: as they stand after any correction or merge."""
    litres: float | None
    milk: str | None
    entered_supplier: str | None
    """With `entered_litres` and `entered_milk`, what the head signed."""
    entered_litres: float | None
    entered_milk: str | None
    sample_id: str | None
    retest_of: int | None
    superseded: bool
    """It counts in no total: its delivery has a later test, or is void."""
    sound: bool
    """False after a failed check or a drift, or for an unknown sample: no mean uses its values."""
    verdict: str | None
    reason: str
    departure: str | None
    """A note in words, if the delivery was under an alert of the supplier screen."""
    expected: dict[str, float] | None
    model: str | None
    adjustment: str | None
    flags: list[str]
    values: dict[str, float | None]
    """Always the six milk targets, then any others that the model has."""
    intervals: dict[str, tuple[float, float] | None]
    range_only: list[str]
    """Targets whose value is only the average of unwatered milk. Show their intervals instead."""
    undecided: bool
    """A pass by a model that was too rough to judge the milk against any limit."""

    @property
    def measured(self) -> dict[str, float]:
        """The values that may be shown as numbers."""
        return {
            name: value
            for name, value in self.values.items()
            if value is not None and name not in self.range_only
        }

    @property
    def name(self) -> str:
        """As commands take it, and as a bottle for the lab is labelled."""
        return f"{self.head}#{self.sequence}"

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        """From a row that starts with all the columns of `schema.results`."""
        cells = dict(zip(_COLUMNS, row, strict=False))
        readings = {name: (cells[name], cells[lo], cells[hi]) for name, lo, hi in READING_COLUMNS}
        readings |= cells["other_readings"] or {}
        cells["values"] = {name: value for name, (value, _, _) in readings.items()}
        cells["intervals"] = {
            name: None if low is None else (low, high) for name, (_, low, high) in readings.items()
        }
        for name in ("flags", "range_only"):
            cells[name] = cells[name].split(";") if cells[name] else []
        return cls(*_fields_of(cells))


_COLUMNS = results.c.keys()
_fields_of = itemgetter(*(part.name for part in fields(Record)))
