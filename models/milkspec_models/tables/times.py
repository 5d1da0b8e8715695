"""Dates and times as people write them. The whole column decides whether the day comes first."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from milkspec_models.tables.table import TextTable

_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*([-+]\d\d(?::?\d\d)?)?(?!\S)",
    re.IGNORECASE,
)
_NOT_OF_THE_DATE = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun|at\b)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b"
)
_DAY_FIRST, _MONTH_FIRST = "%d %m", "%m %d"

# A bare number counts seconds or milliseconds since 1970, or a spreadsheet's days. Over these
# years the three do not overlap.
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_COUNTS = ((_UNIX, 1), (_UNIX, 0.001), (datetime(1899, 12, 30), 86_400))
_YEARS = range(1990, 2100)


def read_times(table: TextTable, column: int, zone: tzinfo | None = None) -> list[datetime | None]:
    """None for a blank. A time keeps its own offset, or else is in `zone` or this computer's.

    If the column has only times of day, a column named `date` gives their dates.
    """
    cells: Sequence[str] = table.columns[column]
    if _CLOCK.fullmatch(next(filter(None, cells), "")) and (days := table.find("date")) is not None:
        pairs = zip(table.columns[days], cells, strict=True)
        cells = [clock and f"{day.removesuffix(' 00:00:00')} {clock}" for day, clock in pairs]

    def refuse(cell: str, complaint: str) -> Exception:
        advice = "write each time as 2025-03-31 06:15"
        return table.refusal(cells.index(cell), column, f"{complaint}: {advice}", cells)

    moments = {cell: _whole(cell) for cell in cells if cell}
    parts = {cell: _split(cell) for cell, moment in moments.items() if moment is None}
    orders = {_DAY_FIRST, _MONTH_FIRST}
    for cell, (day, _) in parts.items():
        if not (_date(day, _DAY_FIRST) or _date(day, _MONTH_FIRST)):
            raise refuse(cell, "is not a date")
        if not (orders := {order for order in orders if _date(day, order)}):
            raise refuse(cell, "has its day and month in another order than the dates above it")
    for cell, (day, clock) in parts.items():
        first, *others = {found for order in orders if (found := _date(day, order))}
        if others:
            raise refuse(cell, "could have the day or the month first, and no other date tells")
        moments[cell] = datetime.combine(first, clock)
    return [_in_zone(moment, zone) if (moment := moments.get(cell)) else None for cell in cells]


def _in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo is None:
        return moment.replace(tzinfo=zone) if zone else moment.astimezone()
    return moment


def _whole(cell: str) -> datetime | None:
    """Parse the formats that need no other cell: a count since an epoch, and ISO 8601."""
    for epoch, step_s in _COUNTS if re.fullmatch(r"\d+([.,]\d+)?", cell) else ():
        with suppress(OverflowError):
            moment = epoch + timedelta(seconds=round(float(cell.replace(",", ".")) * step_s, 3))
            if moment.year in _YEARS:
                return moment
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(cell)).year in _YEARS:
            return moment
    return None


def _split(cell: str) -> tuple[str, time]:
    """The text of the date, and the time of day. An impossible time stays in the text."""
    if found := _CLOCK.search(cell):
        hour, minute, second, half, utc, offset = found.groups()
        if half and int(hour) <= 12:
            hour = int(hour) % 12 + 12 * (half.lower() == "p")
        seconds = f"{float((second or '0').replace(',', '.')):09.6f}"
        with suppress(ValueError):
            clock = f"{int(hour):02}:{minute}:{seconds}{offset or ('Z' if utc else '')}"
            return cell[: found.start()] + cell[found.end() :], time.fromisoformat(clock)
    return cell, time()


@lru_cache(10_000)
def _date(text: str, order: str) -> date | None:
    words = re.findall(r"\d+|[a-z]+", _NOT_OF_THE_DATE.sub("", text.lower()))
    short = " ".join(word[:3] if word.isalpha() else word for word in words)
    order = _DAY_FIRST if "." in text else order  # nobody who writes dots puts the month first
    days = [f"{day} {year}" for day in (order, "%d %b", "%b %d") for year in ("%Y", "%y")]
    for form in ("%Y %m %d", "%Y %b %d", *days):
        with suppress(ValueError):
            if (found := datetime.strptime(short, form)).year in _YEARS:
                return found.date()
    return None
