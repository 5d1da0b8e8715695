"""The head's messages over a USB cable or a UART: a topic, a flag and a payload on each line.

The host opens a session with `hello`, and any line keeps it open. A host acknowledges a result only
after passing it to a broker, so a laptop that only reads leaves the backlog unchanged.

An ESP32's console has no flow control. So the head answers each byte that it reads with `TAKEN`,
and the host never has more unanswered bytes than that console can buffer.
"""

from milkspec_head.lines import LineReader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from milkspec_head.interfaces import Clock, SerialLine

MARK = b"@"  # tells these lines from what else a board prints
HELLO = b"@hello"
PING = b"@ping"
TAKEN = b"\x06"
SILENCE_S = 10


def frame(topic: str, payload: bytes, retain: bool) -> bytes:
    # The first newline ends whatever a reset or a pulled plug left unfinished.
    return b"".join((b"\n", MARK, topic.encode(), b" r " if retain else b" - ", payload, b"\n"))


def acknowledgement(payload: bytes) -> bytes:
    """Includes the end of the signature, so a late one is not mistaken for the next result's."""
    return b"@ack" + payload[-18:-2]


def unframe(line: bytes) -> "tuple[str, bytes, bool] | None":
    parts = line.split(b" ", 2)
    if len(parts) < 3 or not line.startswith(MARK) or any(byte > 127 for byte in parts[0]):
        return None
    return parts[0][1:].decode(), parts[2], parts[1] == b"r"


class CableTransport:
    def __init__(self, line: "SerialLine", clock: "Clock", max_message_bytes: int) -> None:
        self._line = line
        self._clock = clock
        self._reader = LineReader(self, max_message_bytes + 32)
        self._sessions = 0
        self._heard_us = self._sent_us = 0
        self._awaited: list[bytes] = []
        self.session = 0

    def receive(self) -> "Iterator[tuple[str, bytes, bool]]":
        line = self._reader.read() or self._reader.read()  # a frame opens with an empty line
        now_us = self._clock.now_us()
        if not line or not line.startswith(MARK):
            # A result that the line has garbled is never acknowledged; a new session repeats it.
            if now_us - (self._sent_us if self._awaited else self._heard_us) > SILENCE_S * 10**6:
                self.session = 0
            return
        self._heard_us = now_us
        if line == HELLO or not self.session:
            self._sessions += 1
            self.session, self._awaited = self._sessions, []
        elif line in self._awaited:
            self._awaited.remove(line)
        if message := unframe(line):
            yield message

    def ready(self) -> bool:
        return self.session != 0 and not self._awaited

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if topic == "result":
            self._awaited.append(acknowledgement(payload))
            self._sent_us = self._clock.now_us()
        self.write(frame(topic, payload, retain))

    def read(self, size: int) -> "bytes | None":
        data = self._line.read(size)
        if data:
            self.write(TAKEN * len(data))
        return data

    def write(self, data: bytes) -> None:
        try:
            self._line.write(data)
        except OSError:
            self.session = 0

    def close(self) -> None:
        self.session = 0
