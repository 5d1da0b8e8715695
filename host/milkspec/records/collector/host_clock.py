"""Notices that this computer's clock has gone back, as it does when its battery is dead."""

import time
from datetime import datetime

from milkspec.records.dating import TOLERANCE
from milkspec.records.record import now

_DOUBTED_S = 3600  # if nobody has set it by then, it was the earlier time that was wrong


class HostClock:
    def __init__(self, last_heartbeat: datetime | None) -> None:
        self._latest = last_heartbeat or now()
        self._sound_s = time.monotonic()

    def doubt(self) -> str | None:
        """A warning, until the clock is set forward again or an hour has passed."""
        if now() > self._latest - TOLERANCE or time.monotonic() - self._sound_s > _DOUBTED_S:
            self._latest, self._sound_s = now(), time.monotonic()
            return None
        return (
            f"This computer's clock has gone back from {self._latest.astimezone():%Y-%m-%d %H:%M}. "
            "Results are dated by it, so set it if it is wrong."
        )
