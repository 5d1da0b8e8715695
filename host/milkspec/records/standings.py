"""The supplier screen's current assessment of each supplier. `milkspec.alerts` writes it."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, select

from milkspec.records.database import Database
from milkspec.records.record import Source
from milkspec.records.schema import screen_points, standings
from milkspec.records.selection import Selection
from milkspec.records.suppliers import id_of

Alert = Literal["water", "skimmed"]
Outcome = Literal["confirmed", "cleared"]

_MAX_POINTS = 1000

# What `Record.departure` says of a delivery that was under an alert.
NOTES: dict[Alert, str] = {
    "water": "This supplier's milk had looked thinner than expected for several deliveries.",
    "skimmed": "This supplier's milk had looked lower in fat than usual for several deliveries.",
}


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Of one supplier's milk of one kind at one head, after its latest delivery."""

    head: str
    source: Source
    supplier: str
    milk: str | None
    time: datetime
    evidence: float
    """0 is none, and 1 is the level at which an alert begins."""
    alert: Alert | None = None
    since: datetime | None = None
    """When the alert began."""
    deliveries: int = 0
    """How many the evidence covers."""
    change_pct: float | None = None
    """The added water, or the share of fat lost, that would explain them."""
    is_lifelong: bool = False
    """The milk has not changed, but has always been unlike the other suppliers'."""
    outcome: Outcome | None = None
    finding: str | None = None
    """What the lab found about the latest alert, in words."""

    @property
    def wants_sample(self) -> bool:
        return self.alert is not None and self.outcome != "confirmed"

    @property
    def lab_test(self) -> str:
        tests = "added water or the freezing point" if self.alert == "water" else "fat"
        return f"Ask the lab for {tests}."

    @property
    def reason(self) -> str:
        """Why there is an alert. It describes the milk, and does not accuse the supplier."""
        looked = "thinner" if self.alert == "water" else "lower in fat"
        than = "the other suppliers' milk" if self.is_lifelong else "usual"
        by = f", by about {self.change_pct:.0f} %" if self.change_pct else ""
        last = f"{self.deliveries} deliveries" if self.deliveries > 1 else "delivery"
        return f"In the last {last}, the milk has looked {looked} than {than}{by}."


@dataclass(frozen=True)
class ScreenPoint:
    head: str
    milk: str | None
    time: datetime
    evidence: float
    alert: Alert | None


def standings_of(database: Database, supplier: str | None = None) -> list[Standing]:
    """Those that want a lab sample come first, then the others, each by their evidence."""
    return _fetch(
        database, *([standings.c.supplier == id_of(supplier)] if supplier is not None else [])
    )


def alerts_of(database: Database) -> list[Standing]:
    """Those standings that have an alert, in the same order."""
    return _fetch(database, standings.c.alert.is_not(None))


def _fetch(database: Database, *conditions: ColumnElement[bool]) -> list[Standing]:
    query = select(*(standings.c[part.name] for part in fields(Standing))).where(*conditions)
    with database.reading() as connection:
        found = [Standing(**row._asdict()) for row in connection.execute(query)]
    return sorted(found, key=lambda s: (not s.wants_sample, not s.alert, -s.evidence, s.supplier))


def screen_history(database: Database, selection: Selection) -> list[ScreenPoint]:
    """One supplier's deliveries of one source as the screen weighed them, oldest first."""
    points = screen_points.c
    query = select(*(points[part.name] for part in fields(ScreenPoint)))
    query = query.where(points.supplier == id_of(selection.supplier or ""))
    query = query.where(points.source == selection.source)
    if selection.since and selection.until:
        query = query.where(points.time >= selection.since, points.time < selection.until)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(points.time.desc()).limit(_MAX_POINTS))
        return [ScreenPoint(*row) for row in rows][::-1]
