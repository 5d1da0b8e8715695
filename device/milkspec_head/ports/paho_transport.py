"""MQTT for Linux. paho's thread does the waiting, so a measurement never does."""

import queue
import socket
import ssl
import threading
from collections.abc import Iterator
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from milkspec_head.interfaces import Settings
from milkspec_head.messages import INBOUND_TOPICS, topic_of
from milkspec_head.signing import client_id

_KEEP_ALIVE_S = 30
_MAX_WAITING = 32


def new_client(broker: dict[str, Any], name: str) -> Client:
    """A client that logs in and, for `mqtts`, verifies the broker's certificate and name."""
    client = Client(CallbackAPIVersion.VERSION2, client_id=name)
    if broker["username"]:
        client.username_pw_set(broker["username"], broker["password"])
    if broker["tls"]:
        client.tls_set_context(ssl.create_default_context(cadata=broker["authority"]))
    client.reconnect_delay_set(1, 15)
    client.on_socket_open = _send_at_once
    return client


def _send_at_once(_: Client, __: Any, stream: Any) -> None:
    # Otherwise a small reply waits up to 40 ms behind the acknowledgement before it.
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class PahoTransport:
    """`wake` is set whenever there is something new for the head to look at."""

    def __init__(self, settings: Settings, wake: threading.Event) -> None:
        broker = settings["broker"]
        self._head: str = settings["head"]
        self._max_bytes: int = settings["max_message_bytes"]
        self._tls: bool = broker["tls"]
        self._wake = wake
        self._inbox: queue.Queue[tuple[str, bytes, bool]] = queue.Queue(_MAX_WAITING)
        self._unacknowledged: set[int] = set()
        self._acknowledged: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._sessions = self._announced = 0
        self.session = 0
        self.problem: str | None = None

        self._client = client = new_client(broker, client_id(settings))
        client.will_set(topic_of(self._head, "availability"), "offline", qos=1, retain=True)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_subscribe = self._on_subscribe
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.connect_async(broker["host"], broker["port"], _KEEP_ALIVE_S)
        client.loop_start()

    def receive(self) -> Iterator[tuple[str, bytes, bool]]:
        if self.session and self._announced != self.session:
            self._announced = self.session
            self.publish("availability", b"online", retain=True)
        for _ in range(self._inbox.qsize()):
            yield self._inbox.get()

    def ready(self) -> bool:
        # Acknowledgements cross threads in a queue, as one can arrive before `publish` returns.
        while not self._acknowledged.empty():
            self._unacknowledged.discard(self._acknowledged.get())
        return self.session != 0 and not self._unacknowledged

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        sending = self._client.publish(topic_of(self._head, topic), payload, qos=1, retain=retain)
        self._unacknowledged.add(sending.mid)

    def close(self) -> None:
        if self.session:
            topic = topic_of(self._head, "availability")
            try:
                self._client.publish(topic, "offline", qos=1, retain=True).wait_for_publish(2)
            except RuntimeError:
                pass  # the connection has just gone, and the will says the same
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self.problem = f"it refused the login ({reason})"
        else:
            client.subscribe([(topic_of(self._head, topic), 0) for topic in INBOUND_TOPICS])

    def _on_connect_fail(self, *_: Any) -> None:
        self.problem = "it cannot be reached" + ", or its certificate is not trusted" * self._tls

    def _on_subscribe(self, *_: Any) -> None:
        self._sessions += 1
        self.session, self.problem = self._sessions, None
        self._wake.set()

    def _on_disconnect(self, *_: Any) -> None:
        self.session = 0

    def _on_publish(self, _: Client, __: Any, message_id: int, *___: Any) -> None:
        self._acknowledged.put(message_id)
        self._wake.set()

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        # The host repeats a command, so one that a flood crowds out is not lost.
        if len(message.payload) <= self._max_bytes and not self._inbox.full():
            topic = message.topic.removeprefix(topic_of(self._head, ""))
            self._inbox.put((topic, bytes(message.payload), bool(message.retain)))
            self._wake.set()
