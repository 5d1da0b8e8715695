"""Checks that the subscription still delivers, and stops one head's flood blocking others."""

import logging
import time
from collections import defaultdict, deque

from milkspec.connection import Connection, Message
from milkspec.fleet.arrivals import decode
from milkspec.fleet.home import Home
from milkspec.fleet.keyring import Keyring
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import topic_of

log = logging.getLogger(__name__)

PROBE = "_collector"  # in a head's place in the topic, though no head can have this name
_QUIET_S = 5
_DEAF_S = 12
_SAMPLE_EVERY = 100  # messages
_FLOOD_SAMPLES, _FLOOD_S = 5, 5  # so a flood is 100 bad messages a second
_IGNORE_S = 10
_MAX_WAIT_S = 600  # both waits double while their trouble keeps coming back
_STRANGERS = "heads that are not enrolled"


class Watchdog:
    """A broker can stop delivering on a connection that stays up, and only a new one cures it."""

    def __init__(self, home: Home, connection: Connection) -> None:
        self._home = home
        self._connection = connection
        self._keyring = Keyring(home)  # its own, for the connection's thread
        self._counts: dict[str, int] = defaultdict(int)
        self._bad_samples_s: dict[str, deque[float]] = defaultdict(
            lambda: deque(maxlen=_FLOOD_SAMPLES)
        )
        self._floods: deque[str] = deque()
        self._ignored_until_s: dict[str, float] = {}
        self._last_ignored: dict[str, tuple[float, float]] = {}  # until when, and for how long
        self._proved_s = self._probed_s = time.monotonic()
        self._deaf_s: float = _DEAF_S
        self._restarted_s: float | None = None

    @property
    def ignored(self) -> set[str]:
        return set(self._ignored_until_s)

    @property
    def problems(self) -> list[str]:
        found = [
            f"A flood of bad messages is coming from {name}, so nothing from there is stored "
            "just now. Other heads are not affected."
            for name in sorted(self.ignored)
        ]
        if self._restarted_s is not None:
            found.append("The broker has stopped delivering messages. Connecting to it again.")
        return found

    def hear(self, head: str, message: Message) -> None:
        """Runs on the connection's thread. It checks only a sample, so that a flood stays cheap."""
        if head == PROBE and not message.payload:
            self._proved_s, self._deaf_s = time.monotonic(), _DEAF_S
            return
        sender = head if head in self._keyring else _STRANGERS
        self._counts[sender] += not message.retain
        if self._counts[sender] >= _SAMPLE_EVERY:
            self._counts[sender] = 0
            if not self._is_good(message):
                samples_s = self._bad_samples_s[sender]
                samples_s.append(time.monotonic())
                if len(samples_s) == _FLOOD_SAMPLES and samples_s[-1] - samples_s[0] < _FLOOD_S:
                    samples_s.clear()
                    self._floods.append(sender)

    def check(self) -> None:
        """Call every second or so."""
        self._check_floods()
        self._check_hearing()

    def _is_good(self, message: Message) -> bool:
        self._keyring.look_again()
        try:
            return decode(message, self._keyring).topic != "availability"  # which nobody signs
        except MilkspecError:
            return False

    def _check_floods(self) -> None:
        now_s, before = time.monotonic(), self.ignored
        until_s = {name: end_s for name, end_s in self._ignored_until_s.items() if end_s > now_s}
        while self._floods:
            if (sender := self._floods.popleft()) not in before and sender not in until_s:
                ended_s, length_s = self._last_ignored.get(sender, (-_MAX_WAIT_S, 0))
                is_again = now_s - ended_s < _IGNORE_S
                length_s = min(2 * length_s, _MAX_WAIT_S) if is_again else _IGNORE_S
                until_s[sender] = now_s + length_s
                self._last_ignored[sender] = until_s[sender], length_s
        self._ignored_until_s = until_s
        if self.ignored != before:
            # MQTT cannot leave one head out of a wildcard, so the others are named one by one.
            heard = [name for name in (*self._home.heads(), PROBE) if name not in until_s]
            self._connection.hear_only(heard if until_s else None)
        if self.ignored - before:
            self._connection.restart()  # which empties the broker's queue of the flood

    def _check_hearing(self) -> None:
        now_s = time.monotonic()
        heard_s = max(self._proved_s, self._connection.delivered_s)
        if self._restarted_s is not None and heard_s > self._restarted_s:
            self._restarted_s = None
        quiet_s = now_s - max(heard_s, self._connection.connected_s, self._restarted_s or 0)
        if not self._connection.is_connected() or quiet_s < _QUIET_S:
            return
        if quiet_s > self._deaf_s:
            log.warning(
                "The collector's own message to %s did not come back: reconnecting. If this "
                "repeats, let the host's login write to that topic.",
                topic_of(PROBE, "reply"),
            )
            self._restarted_s, self._deaf_s = now_s, min(2 * self._deaf_s, _MAX_WAIT_S)
            self._connection.restart()
        elif now_s - self._probed_s > 1:
            self._probed_s = now_s
            self._connection.publish(topic_of(PROBE, "reply"), b"", qos=1)
