"""Days and shifts in local time, correct across daylight saving changes."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Literal, Self

from milkspec_head.errors import MilkspecError

ShiftName = Literal["morning", "evening"]
# A can that was measured in a shift's last seconds is stored just after its end.
_CLOSES_AFTER = timedelta(minutes=5)


def start_of(day: date, hour: time = time(), zone: tzinfo | None = None) -> datetime:
    """When the clocks first show this hour or a later one: they may skip it, or show it twice."""
    wanted = datetime.combine(day, hour)
    guesses_s = sorted(wanted.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
    early, late = (datetime.fromtimestamp(s, zone).astimezone(zone) for s in guesses_s)
    return early if early.replace(tzinfo=None) >= wanted else late


@dataclass(frozen=True)
class Shift:
    day: date
    name: ShiftName
    since: datetime
    until: datetime

    def closed_before(self, moment: datetime) -> bool:
        return moment > self.until + _CLOSES_AFTER


@dataclass(frozen=True)
class Shifts:
    """A morning and an evening in each day of `zone`, which by default is this computer's."""

    evening_from: time = time(12)
    zone: tzinfo | None = None

    @classmethod
    def changing_at(cls, evening_from: str, zone: tzinfo | None = None) -> Self:
        try:
            return cls(datetime.strptime(evening_from, "%H:%M").time(), zone)
        except ValueError:
            raise MilkspecError("Write --evening-from on the 24-hour clock, as 14:30.") from None

    def named(self, day: date, name: ShiftName) -> Shift:
        change = start_of(day, self.evening_from, self.zone)
        if name == "morning":
            return Shift(day, name, start_of(day, zone=self.zone), change)
        return Shift(day, name, change, start_of(day + timedelta(days=1), zone=self.zone))

    def at(self, moment: datetime) -> Shift:
        morning = self.named(moment.astimezone(self.zone).date(), "morning")
        is_morning = moment.timestamp() < morning.until.timestamp()
        return morning if is_morning else self.named(morning.day, "evening")
