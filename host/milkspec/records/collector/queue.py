"""A queue between the broker and the database, with bounded memory."""

import threading
from collections import deque
from datetime import datetime
from typing import NamedTuple

from milkspec.connection import Message

_MAX_BYTES = 16_000_000
_OVERHEAD_BYTES = 300


class Heard(NamedTuple):
    message: Message
    time: datetime
    """When it came, which may be long before the database can take it."""


class BoundedQueue:
    """Drops what does not fit. An enrolled head is asked for its results again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._messages: deque[Heard] = deque()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, message: Heard) -> bool:
        with self._lock:
            fits = self._bytes + _size(message) <= _MAX_BYTES
            if fits:
                self._messages.append(message)
                self._bytes += _size(message)
            return fits

    def take(self, most: int) -> list[Heard]:
        with self._lock:
            taken = [self._messages.popleft() for _ in range(min(most, len(self._messages)))]
            self._bytes -= sum(map(_size, taken))
            return taken


def _size(heard: Heard) -> int:
    return len(heard.message.topic) + len(heard.message.payload) + _OVERHEAD_BYTES
