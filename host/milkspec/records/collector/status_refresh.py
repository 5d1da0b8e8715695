"""Fetches each head's retained status and availability again, when the stored may be old.

In a burst the broker can drop a head's last status. Without it, missing results at the end of the
journal would go unnoticed.
"""

import time
from contextlib import suppress

from milkspec.connection import Connection
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import topic_of

_BURST_MESSAGES = 500  # messages; a broker is unlikely to drop any of a smaller burst
_QUIET_S = 1
_IN_DOUBT_S = 5
_MAX_WAIT_S = 60


class StatusRefresh:
    def __init__(self, store: Store, connection: Connection) -> None:
        self._store = store
        self._connection = connection
        self._session = self._heard = 0
        self._heard_s = self._called_s = time.monotonic()

    def start(self) -> None:
        """Call before subscribing, which brings every status anyway."""
        self.forget_if_away()
        self._heard = 0

    def note(self, dropped: bool) -> None:
        """Call for each message, from any thread."""
        self._heard += _BURST_MESSAGES if dropped else 1
        self._heard_s = time.monotonic()

    def forget_if_away(self) -> None:
        """A broker that has restarted sends no will for the heads that did not come back."""
        session = self._connection.sessions
        if session != self._session:
            self._store.forget_availability()
            self._session = session
            self.note(dropped=True)

    def refresh_if_due(self, in_doubt: bool) -> None:
        """`in_doubt` means that a head is being refused, and its key may have been fixed."""
        now_s = time.monotonic()
        if in_doubt and now_s - self._called_s > _IN_DOUBT_S:
            self._heard += _BURST_MESSAGES
        is_time = now_s - self._heard_s > _QUIET_S or now_s - self._called_s > _MAX_WAIT_S
        if self._heard >= _BURST_MESSAGES and is_time and self._connection.is_connected():
            topics = topic_of("+", "status"), topic_of("+", "availability")
            # Subscribing again brings what is retained, to every listener.
            with suppress(MilkspecError), self._connection.follow(lambda _: None, *topics):
                self._heard, self._called_s = 0, now_s
