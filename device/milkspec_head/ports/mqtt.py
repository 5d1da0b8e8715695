"""MQTT for MicroPython, in which no call waits for the network.

umqtt blocks until a PUBACK comes, sends no pings and does not verify certificates by default.
"""

import errno
import select
import socket
from binascii import a2b_base64

from milkspec_head.messages import INBOUND_TOPICS, topic_of
from milkspec_head.ports import mqtt_packets as packets
from milkspec_head.signing import client_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from milkspec_head.interfaces import Clock, Settings

KEEP_ALIVE_S = 30
_ANSWER_US = 20_000_000  # for a connection, an acknowledgement or a ping's reply
_FIRST_PAUSE_US = 500_000
_MAX_PAUSE_US = 30_000_000
_MAX_QUEUED_BYTES = 8_192
_MAX_PACKETS_PER_CALL = 8  # so that a flood cannot keep the operator waiting


class MqttTransport:
    """`locate` gives the broker's socket address, or None while it cannot be reached yet."""

    def __init__(
        self,
        settings: "Settings",
        clock: "Clock",
        locate: "Callable[[], Any]",
    ) -> None:
        self._head: str = settings["head"]
        self._client_id = client_id(settings)
        self._broker: dict[str, Any] = settings["broker"]
        self._max_bytes: int = settings["max_message_bytes"] + 128
        self._clock = clock
        self._locate = locate
        self._tls = _verifying_context(self._broker["authority"]) if self._broker["tls"] else None
        self._stream: Any = None
        self._sessions = self._packet_id = self._retry_at_us = 0
        self._pause_us = _FIRST_PAUSE_US
        self.problem: str | None = None
        self._forget_connection()

    def receive(self) -> "Iterator[tuple[str, bytes, bool]]":
        prefix = topic_of(self._head, "")
        for _ in range(_MAX_PACKETS_PER_CALL):
            try:
                packet = self._exchange()
                message = self._handle(*packet) if packet else None
            except (OSError, ValueError, MemoryError) as error:  # TLS wants much heap at once
                self._fail(error)
                return
            if packet is None:
                return
            if message and message[0].startswith(prefix):
                yield message[0][len(prefix) :], message[1], message[2]

    def ready(self) -> bool:
        return self.session != 0 and not self._unacknowledged

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if not self.session:
            return
        if sum(len(data) for data in self._queue) > _MAX_QUEUED_BYTES:
            self._fail(OSError("the broker accepts no data"))
            return
        self._packet_id = self._packet_id % 0xFFFF + 1
        self._unacknowledged.append(self._packet_id)
        full_topic = topic_of(self._head, topic)
        self._ask(packets.publish_header(full_topic, self._packet_id, len(payload), retain))
        self._queue.append(payload)
        try:
            self._flush()
        except OSError as error:
            self._fail(error)

    def close(self) -> None:
        # Leaving without DISCONNECT makes the broker publish the will, which says `offline`.
        if self._stream:
            self._stream.close()
        self._forget_connection()

    def _forget_connection(self) -> None:
        self.session = 0
        self._stream = None
        self._reader: packets.PacketReader | None = None
        self._queue: list[bytes] = []
        self._unacknowledged: list[int] = []
        self._asked_at_us: int | None = None
        self._sent_at_us = 0

    def _fail(self, error: Exception) -> None:
        if repr(error) != self.problem:
            self.problem = repr(error)
            print("No broker:", self.problem)
        try:
            self.close()
        except OSError:
            self._forget_connection()
        self._retry_at_us = self._clock.now_us() + self._pause_us
        self._pause_us = min(2 * self._pause_us, _MAX_PAUSE_US)

    def _exchange(self) -> "tuple[int, int, bytes] | None":
        if self._stream is None:
            self._connect()
        if self._stream is not None and self._reader is None:
            self._log_in()
        packet = None
        if self._reader:
            self._flush()
            # Nothing comes in until the last reply is out, so replies cannot pile up in the heap.
            packet = None if self._queue else self._reader.next_packet()
        now_us = self._clock.now_us()
        # Only now, with everything read: a long measurement must not count against the broker.
        if packet is None and self._asked_at_us is not None:
            if now_us - self._asked_at_us > _ANSWER_US:
                raise OSError("no answer in time")
        elif self.session and now_us - self._sent_at_us > KEEP_ALIVE_S * 500_000:
            self._ask(packets.PING)
        return packet

    def _connect(self) -> None:
        address = self._locate() if self._clock.now_us() >= self._retry_at_us else None
        if address is None:
            return
        self._stream = socket.socket()
        self._stream.setblocking(False)
        self._asked_at_us = self._clock.now_us()
        try:
            self._stream.connect(address)
        except OSError as error:
            if error.errno != errno.EINPROGRESS:
                raise

    def _log_in(self) -> None:
        poller = select.poll()
        poller.register(self._stream, select.POLLOUT)
        events = poller.poll(0)
        if not events:
            return
        if events[0][1] != select.POLLOUT:
            raise OSError("connection refused")
        if self._tls:
            self._stream = self._tls.wrap_socket(
                self._stream, server_hostname=self._broker["host"], do_handshake_on_connect=False
            )
        self._reader = packets.PacketReader(self._stream.read, self._max_bytes)
        will = (topic_of(self._head, "availability"), b"offline")
        login = self._broker["username"], self._broker["password"]
        self._ask(packets.connect(self._client_id, KEEP_ALIVE_S, will, *login))

    def _handle(self, kind: int, flags: int, body: bytes) -> "tuple[str, bytes, bool] | None":
        if kind == packets.PUBLISH:
            return packets.split_publish(flags, body)
        if kind == packets.CONNACK:
            if body[1:] != b"\x00":
                raise OSError("the broker refused the login")
            self._ask(packets.subscribe(1, [topic_of(self._head, t) for t in INBOUND_TOPICS]))
        elif kind == packets.SUBACK:
            if b"\x80" in body[2:]:
                raise OSError("the broker refused the head's topics")
            self._sessions += 1
            self.session, self.problem, self._pause_us = self._sessions, None, _FIRST_PAUSE_US
            self.publish("availability", b"online", retain=True)
        elif kind and self.session:  # PUBACK or PINGRESP
            packet_id = int.from_bytes(body, "big")
            if kind == packets.PUBACK and packet_id in self._unacknowledged:
                self._unacknowledged.remove(packet_id)
            self._asked_at_us = self._clock.now_us() if self._unacknowledged else None
        return None

    def _ask(self, packet: bytes) -> None:
        """Queue a packet that the broker must answer."""
        self._queue.append(packet)
        self._sent_at_us = self._clock.now_us()
        if self._asked_at_us is None:
            self._asked_at_us = self._sent_at_us

    def _flush(self) -> None:
        while self._queue:
            data = self._queue[0]
            written = self._stream.write(data) if data else 0
            if written == len(data):
                self._queue.pop(0)
            elif written:
                self._queue[0] = data[written:]
            else:
                return


def _verifying_context(authority_pem: str) -> "Any":
    import tls

    context = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
    context.verify_mode = tls.CERT_REQUIRED
    # As DER, because boards' builds of mbedTLS may lack the PEM parser.
    context.load_verify_locations(
        a2b_base64(authority_pem.split("-----BEGIN CERTIFICATE-----")[1].split("-")[0])
    )
    return context
