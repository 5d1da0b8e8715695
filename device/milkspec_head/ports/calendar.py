"""The date on a computer with no battery clock. It is unknown until it is set."""

import time

# Some MicroPython ports count from 2000.
EPOCH_UNIX_S = 946_684_800 if time.gmtime(0)[0] == 2000 else 0
_SLACK_S = 5  # a message can take as long to arrive


def format_utc(unix_s: int) -> str:
    year, month, day, hour, minute, second = time.gmtime(unix_s - EPOCH_UNIX_S)[:6]
    return f"{year:04d}-{month:02d}-{day:02d}T{hour:02d}:{minute:02d}:{second:02d}Z"


class Calendar:
    """Carries a date forward on a clock that never jumps."""

    def __init__(self) -> None:
        self._start_unix_s: int | None = None

    def set(self, unix_s: int, now_us: int) -> None:
        start_unix_s = int(unix_s) - now_us // 1_000_000
        if self._start_unix_s is None or abs(start_unix_s - self._start_unix_s) > _SLACK_S:
            format_utc(unix_s)  # a date that cannot be written must fail now, not at every result
            self._start_unix_s = start_unix_s

    def utc(self, now_us: int) -> "str | None":
        if self._start_unix_s is None:
            return None
        return format_utc(self._start_unix_s + now_us // 1_000_000)
