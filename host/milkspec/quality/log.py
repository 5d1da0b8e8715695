"""What has been done to a head, by whom and why: its holds and its adjustments together."""

from dataclasses import dataclass
from datetime import datetime

from milkspec.output.quantities import Quantity
from milkspec.quality.holds import THE_HEAD, HoldEntry, hold_log
from milkspec.records.adjustments import LoggedAdjustment, adjustment_log
from milkspec.records.database import Database


@dataclass(frozen=True)
class LogLine:
    time: datetime
    what: str
    who: str
    why: str


def head_log(database: Database, head: str) -> list[LogLine]:
    """Newest first. It holds only what the head has confirmed."""
    lines = [
        *(LogLine(e.time, _of_hold(e), e.who, e.why) for e in hold_log(database, head)),
        *(LogLine(e.time, _of_adjustment(e), e.who, e.why) for e in adjustment_log(database, head)),
    ]
    return sorted(lines, key=lambda line: line.time, reverse=True)


def _of_hold(entry: HoldEntry) -> str:
    if not entry.cleared:
        return "held"
    return "hold ended" if entry.who == THE_HEAD else "hold cleared"


def _of_adjustment(entry: LoggedAdjustment) -> str:
    made = entry.adjustment
    parts = ["transfer"] if made["bands"] else []
    parts += [Quantity.of(name, 0).label for name in made["targets"]]
    return f"adjustment {made['id']} ({', '.join(parts)})" if parts else "adjustment removed"
