"""The two links to a head: through a broker, or over a USB cable."""

import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import serial

from milkspec.connection import Connection, Inbox
from milkspec_head.lines import LineReader
from milkspec_head.messages import topic_of
from milkspec_head.ports import cable
from milkspec_head.ports.serial_port import open_serial

_MAX_LINE_BYTES = 65_536
_PING_S = cable.SILENCE_S / 4
# An ESP32's console has no flow control, and keeps 260 bytes (ports/esp32/mphalport.c).
_BURST_BYTES = 128  # two may be under way
# The pace for older firmware, which does not answer. It reads 3 kB a second.
_UNANSWERED_BURST_S = 0.05
_POLL_S = 0.002


class Link(Protocol):
    def send(self, topic: str, payload: bytes) -> None: ...

    def receive(self, timeout_s: float) -> tuple[str, bytes, bool] | None:
        """The head's next message: its topic, payload and retain flag."""


class BrokerLink:
    def __init__(self, connection: Connection, head: str, inbox: Inbox) -> None:
        self._connection = connection
        self._prefix = topic_of(head, "")
        self._inbox = inbox

    def __str__(self) -> str:
        return str(self._connection.broker)

    def send(self, topic: str, payload: bytes) -> None:
        self._connection.publish(self._prefix + topic, payload)

    def receive(self, timeout_s: float) -> tuple[str, bytes, bool] | None:
        try:
            message = self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            return None
        return message.topic.removeprefix(self._prefix), message.payload, message.retain


@contextmanager
def broker_link(connection: Connection, head: str) -> Iterator[BrokerLink]:
    with connection.listen(topic_of(head, "reply"), topic_of(head, "status")) as inbox:
        yield BrokerLink(connection, head, inbox)


class _PacedLine:
    """A serial port with flow control: it writes no faster than the head reports reading."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self._arrived = bytearray()
        self._unread_bytes = 0  # by the head
        self._patience_s = _UNANSWERED_BURST_S

    def read(self, size: int) -> bytes:
        if not self._arrived:
            self._listen()
        data = bytes(self._arrived[:size])
        del self._arrived[:size]
        return data

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), _BURST_BYTES):
            self._await_room()
            burst = data[start : start + _BURST_BYTES]
            self._port.write(burst)
            self._unread_bytes += len(burst)

    def discard_input(self) -> None:
        self._listen()  # for the answers among it
        self._arrived.clear()

    def _await_room(self) -> None:
        started = time.monotonic()
        while self._unread_bytes > _BURST_BYTES:
            if time.monotonic() - started > self._patience_s:  # it has restarted, or lost them
                self._unread_bytes -= _BURST_BYTES
                self._patience_s = _UNANSWERED_BURST_S
            elif not self._listen():
                time.sleep(_POLL_S)

    def _listen(self) -> bool:
        data = self._port.read(_MAX_LINE_BYTES)
        if taken := data.count(cable.TAKEN):
            self._unread_bytes = max(0, self._unread_bytes - taken)
            self._patience_s = cable.SILENCE_S
        self._arrived += data.replace(cable.TAKEN, b"")
        return bool(data)


class CableLink:
    def __init__(self, port: serial.Serial) -> None:
        self._port = port
        self._line = _PacedLine(port)
        self._lines = LineReader(self._line, _MAX_LINE_BYTES)
        self.start_session()

    def __str__(self) -> str:
        return str(self._port.port)

    def start_session(self) -> None:
        """The head sends again whatever was not acknowledged."""
        self._line.discard_input()
        self._write(b"\n" + cable.HELLO + b"\n")

    def send(self, topic: str, payload: bytes) -> None:
        self._write(cable.frame(topic, payload, retain=False))

    def acknowledge(self, payload: bytes) -> None:
        self._write(cable.acknowledgement(payload) + b"\n")

    def receive(self, timeout_s: float) -> tuple[str, bytes, bool] | None:
        deadline = time.monotonic() + timeout_s
        while True:
            if time.monotonic() - self._written_at > _PING_S:
                self._write(cable.PING + b"\n")
            line = self._lines.read()
            if line and (message := cable.unframe(line)):
                return message
            if time.monotonic() >= deadline:
                return None
            if line is None:
                time.sleep(_POLL_S)

    def _write(self, data: bytes) -> None:
        self._line.write(data)
        self._written_at = time.monotonic()


@contextmanager
def cable_link(path: str) -> Iterator[CableLink]:
    with open_serial(path) as port:
        yield CableLink(port)
