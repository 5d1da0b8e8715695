"""Sends the journal down one transport, a few records at a time, never waiting for it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from milkspec_head.interfaces import Transport
    from milkspec_head.journal import Journal

_MAX_GAPS = 16


class Outbox:
    def __init__(
        self,
        transport: "Transport",
        journal: "Journal",
        send: "Callable[[Transport, str, dict[str, Any]], None]",
        window: int,
    ) -> None:
        self.transport = transport
        self._journal = journal
        self._send = send
        self._window = window
        self._session = 0
        self._restart()

    def _restart(self) -> None:
        self._published = self._journal.sent
        self._gaps: list[tuple[int, int]] = []
        self.close_reader()

    def close_reader(self) -> None:
        """Close the journal reader. Even a finished one holds records in a board's small heap."""
        self._reader: Iterable[dict[str, Any]] = ()
        self._reading_from = self._reading_to = 0

    def has_reconnected(self) -> bool:
        """True once for each new connection. Unacknowledged records are then sent again."""
        if self.transport.session == self._session:
            return False
        self._session = self.transport.session
        self._restart()
        return self._session != 0

    def resend(self, first: int, last: int) -> None:
        gap = (max(first, 1), min(last, self._journal.last))
        if gap not in self._gaps and len(self._gaps) < _MAX_GAPS:
            self._gaps.append(gap)

    def pump(self) -> bool:
        """Return whether there is more to send."""
        if self.transport.session != self._session or not self.transport.ready():
            return False
        self._journal.mark_sent(self._published)
        for _ in range(self._window):
            if self._published < self._journal.last:
                self._published = self._send_first(self._published + 1, self._journal.last)
            elif self._gaps:
                first, last = self._gaps[0]
                reached = self._send_first(first, last)
                self._gaps[:1] = [(reached + 1, last)] if reached < last else []
            else:
                self.close_reader()
                return False
        return True

    def _send_first(self, first: int, last: int) -> int:
        """Send the first record of this range that the journal has; return the number reached."""
        if not self._reading_from == first <= self._reading_to <= last:
            self._reader, self._reading_to = self._journal.read(first, last), last
        for record in self._reader:
            sequence: int = record["sequence"]
            self._reading_from = sequence + 1
            self._send(self.transport, "result", record)
            return sequence
        self._reading_from = 0
        return self._reading_to
