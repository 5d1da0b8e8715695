"""A virtual clock, in which time passes only when the code sleeps."""

import heapq
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import count


class VirtualClock:
    """A `Clock` whose sleeps return at once. It knows the date only if given a `start` in UTC."""

    def __init__(self, start: datetime | None = None) -> None:
        self._start = start
        self._now_us = 0
        self._alarms: list[tuple[int, int, Callable[[], object]]] = []
        self._order = count()

    def now_us(self) -> int:
        return self._now_us

    def sleep_us(self, duration_us: int, /) -> None:
        end_us = self._now_us + duration_us
        while self._alarms and self._alarms[0][0] <= end_us:
            self._now_us, _, action = heapq.heappop(self._alarms)
            action()
        self._now_us = end_us

    def utc(self) -> str | None:
        if self._start is None:
            return None
        return f"{self._start + timedelta(microseconds=self._now_us):%Y-%m-%dT%H:%M:%SZ}"

    def after(self, delay_us: int, action: Callable[[], object]) -> None:
        """Run `action` after this delay, during whichever sleep is in progress then."""
        heapq.heappush(self._alarms, (self._now_us + delay_us, next(self._order), action))
