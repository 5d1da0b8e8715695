"""Dates and times as people write them. The whole column decides whether the day comes first."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

_CLOCK = re.compile(
    r"(?<![\d:])(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*([-+]\d\d(?::?\d\d)?)?(?!\S)",
    re.IGNORECASE,
)
_NOT_OF_THE_DATE = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun|at\b)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# A bare number counts seconds or milliseconds since 1970, or a spreadsheet's days. Over these
# years the three do not overlap.
_COUNT = re.compile(r"\d+([.,]\d+)?")
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
_COUNTS = ((_UNIX, 1), (_UNIX, 0.001), (datetime(1899, 12, 30), 86_400))
_YEARS = range(1990, 2100)


class UnreadableTimeError(ValueError):
    def __init__(self, row: int, complaint: str) -> None:
        super().__init__(complaint)
        self.row = row


def parse_times(cells: Sequence[str], zone: tzinfo | None = None) -> list[datetime | None]:
    """None for a blank. A time keeps its own offset, or else is in `zone` or this computer's."""
    moments = {cell: _whole(cell) for cell in cells if cell}
    parts = {cell: _split(cell) for cell, moment in moments.items() if moment is None}
    first_rows: dict[str, int] = {}
    for row, cell in enumerate(cells):
        if cell in parts:
            first_rows.setdefault(parts[cell][0], row)
    dates = _dates(first_rows)
    moments |= {cell: datetime.combine(dates[day], clock) for cell, (day, clock) in parts.items()}
    return [_in_zone(moment, zone) if (moment := moments.get(cell)) else None for cell in cells]


def is_clock(cell: str) -> bool:
    """Whether it gives a time of day and no date."""
    return bool(_CLOCK.fullmatch(cell))


def _in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo is None:
        return moment.replace(tzinfo=zone) if zone else moment.astimezone()
    return moment


def _whole(cell: str) -> datetime | None:
    """Parse the formats that need no other cell: a count since an epoch, and ISO 8601."""
    if _COUNT.fullmatch(cell):
        for epoch, step_s in _COUNTS:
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


def _dates(first_rows: dict[str, int]) -> dict[str, date]:
    """Parse each date, using the one order of day and month that fits all of them."""
    orders = {"dmy": dict[str, date](), "mdy": dict[str, date]()}
    for text, row in first_rows.items():
        possible = {order: day for order in ("dmy", "mdy") if (day := _date(text, order))}
        if not possible:
            raise UnreadableTimeError(row, "is not a date: write it as 2025-03-31 06:15")
        orders = {order: days for order, days in orders.items() if order in possible}
        if not orders:
            raise UnreadableTimeError(
                row,
                "has its day and month in another order than the dates above it: write them all "
                "as 2025-03-31",
            )
        for order, days in orders.items():
            days[text] = possible[order]
    chosen, *others = orders.values()
    for text, row in first_rows.items():
        if others and others[0][text] != chosen[text]:
            raise UnreadableTimeError(
                row,
                "could have the day or the month first, and no other date settles it: write the "
                "dates as 2025-03-31",
            )
    return chosen


def _date(text: str, order: str) -> date | None:
    words = re.findall(r"\d+|[a-z]+", _NOT_OF_THE_DATE.sub("", text.lower()))
    months = [_MONTHS.index(word[:3]) + 1 for word in words if word[:3] in _MONTHS]
    numbers = [word for word in words if word.isdigit()]
    if len(words) != 3 or len(months) > 1 or len(numbers) + len(months) != 3:
        return None
    if len(numbers[0]) == 4:
        order = "ymd"
    elif "." in text and not months and order == "mdy":
        return None  # nobody who writes dots puts the month first
    fields = dict(zip(order.replace("m", "") if months else order, map(int, numbers), strict=True))
    year = fields["y"] + (2000 if fields["y"] < 100 else 0)
    with suppress(ValueError, OverflowError):
        if year in _YEARS:
            return date(year, months[0] if months else fields["m"], fields["d"])
    return None
