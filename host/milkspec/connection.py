"""The host's connection to an MQTT broker."""

import ipaddress
import logging
import queue
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import MQTTMessage
from paho.mqtt.matcher import MQTTMatcher

from milkspec_head.errors import MilkspecError
from milkspec_head.messages import topic_of
from milkspec_head.ports.paho_transport import new_client
from milkspec_models.options import with_terminal_hint

log = logging.getLogger(__name__)

DEFAULT_URL = "mqtt://127.0.0.1:1883"
_ANSWER_S = 10
_STARTING_S = 2


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


Inbox = queue.SimpleQueue[Message]


class _Listener(NamedTuple):
    filters: tuple[str, ...]
    matcher: Any
    hear: Callable[[Message], object]


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    authority: str | None = field(default=None, repr=False)  # PEM; None trusts the system's

    @classmethod
    def from_url(cls, url: str, ca_file: Path | None = None) -> Self:
        # The URL is not quoted back, as it may hold a password.
        form = "A broker is written mqtt://HOST[:PORT] or mqtts://[USER:PASSWORD@]HOST[:PORT]."
        try:
            parts = urlsplit(url)
            port = parts.port
            (parts.hostname or "").encode("idna")
        except ValueError:
            raise MilkspecError(form) from None
        if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname or port == 0:
            raise MilkspecError(form)
        tls = parts.scheme == "mqtts"
        if ca_file and not tls:
            raise MilkspecError("--ca-file needs an mqtts:// broker; mqtt:// is not encrypted.")
        return cls(
            host=parts.hostname,
            port=port or (8883 if tls else 1883),
            tls=tls,
            username=unquote(parts.username) if parts.username else None,
            password=unquote(parts.password) if parts.password else None,
            authority=_read_authority(ca_file) if ca_file else None,
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _read_authority(path: Path) -> str:
    pem = path.read_text(encoding="ascii", errors="ignore")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        raise MilkspecError(f"{path} is not a certificate in PEM form.") from None
    return pem


class Connection:
    """An MQTT connection that reconnects by itself. Entering it raises if the broker is away.

    It is thread-safe.
    """

    def __init__(self, broker: Broker, on_loss: Callable[[], None] = lambda: None) -> None:
        """`on_loss` is called on the network's thread whenever the connection ends."""
        self.broker = broker
        self.sessions = 0  # counts connections, so that a listener can tell it has been away
        self.connected_s = self.delivered_s = 0.0
        """By `time.monotonic`: the last connection, and the last message that came at QoS 1."""
        self._only: Sequence[str] | None = None
        self._listeners: list[_Listener] = []
        self._subscribing = threading.Lock()
        self._answers: queue.SimpleQueue[list[Any]] = queue.SimpleQueue()
        self._client = new_client(asdict(broker), f"milkspec-host-{secrets.token_hex(4)}")
        self._client.reconnect_delay_set(1, 2)  # there is one host, and a queue is waiting
        self._client.on_connect = self._on_connect
        self._client.on_disconnect = lambda *_: on_loss()
        self._client.on_subscribe = lambda _client, _, __, reasons, ___: self._answers.put(reasons)
        self._client.on_message = self._on_message

    def __enter__(self) -> Self:
        try:
            self._dial()
        except ssl.SSLCertVerificationError as error:
            raise with_terminal_hint(
                MilkspecError(
                    f"The certificate of {self.broker} is not trusted ({error.verify_message})."
                ),
                "Give its authority with --ca-file.",
            ) from error
        except OSError as error:
            raise with_terminal_hint(
                MilkspecError(
                    f"Cannot reach the broker at {self.broker} ({error.strerror or error})."
                ),
                "Start one with `milkspec broker`, or name yours with --broker.",
            ) from error
        self._client.loop_start()
        try:
            self._await("the login")
        except MilkspecError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def is_connected(self) -> bool:
        return self._client.is_connected()

    def restart(self) -> None:
        """Reconnect in the background, keeping the listeners."""
        self.__exit__()
        self._client.connect_async(self.broker.host, self.broker.port)
        self._client.loop_start()

    def hear_only(self, heads: Sequence[str] | None) -> None:
        """Have the broker send only these heads' messages where a filter has `+` for the head."""
        before, self._only = self._topics(), heads
        if added := self._topics() - before:
            self._client.subscribe([(topic, 1) for topic in added])
        if removed := before - self._topics():
            self._client.unsubscribe(list(removed))

    def publish(self, topic: str, payload: bytes, retain: bool = False, qos: int = 0) -> None:
        """By default at QoS 0, so that no command is delivered long after its sender gave up."""
        self._client.publish(topic, payload, qos, retain)

    def deliver(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """At QoS 1; return whether the broker acknowledged it in time."""
        if not self._client.is_connected():
            return False
        sending = self._client.publish(topic, payload, qos=1, retain=retain)
        try:
            sending.wait_for_publish(_ANSWER_S)
            return sending.is_published()
        except RuntimeError:
            return False

    @contextmanager
    def listen(self, *filters: str) -> Iterator[Inbox]:
        """A queue of what is published on these topics from now on, and of what is retained."""
        inbox = Inbox()
        with self.follow(inbox.put, *filters):
            yield inbox

    @contextmanager
    def follow(self, hear: Callable[[Message], object], *filters: str) -> Iterator[None]:
        """As `listen`, but `hear` is called on the network's thread, so it must not wait."""
        listener = _Listener(filters, MQTTMatcher(), hear)  # type: ignore[no-untyped-call]
        for topic in filters:
            listener.matcher[topic] = True
        try:
            with self._subscribing:
                self._listeners = [*self._listeners, listener]
                while not self._answers.empty():  # left by reconnections
                    self._answers.get()
                self._client.subscribe([(topic, 1) for topic in self._topics(listener)])
                self._await("the subscription")
            yield
        finally:
            with self._subscribing:
                self._listeners = [other for other in self._listeners if other is not listener]

    def _topics(self, *listeners: _Listener) -> set[str]:
        filters = {topic for each in listeners or self._listeners for topic in each.filters}
        heads = ["+"] if self._only is None else self._only
        every = topic_of("+", "")
        return {topic.replace(every, topic_of(head, "")) for topic in filters for head in heads}

    def _dial(self) -> None:
        """Connect, with retries: a broker that a script has just started needs a moment."""
        deadline = time.monotonic() + _STARTING_S
        while True:
            try:
                self._client.connect(self.broker.host, self.broker.port)
                return
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def _await(self, what: str) -> None:
        try:
            reasons = self._answers.get(timeout=_ANSWER_S)
        except queue.Empty:
            raise MilkspecError(f"No MQTT broker answers at {self.broker}.") from None
        for reason in reasons:
            if reason.is_failure:
                raise MilkspecError(f"The broker at {self.broker} refused {what}: {reason}.")

    def _on_connect(self, client: Any, _: Any, __: Any, reason: Any, ___: Any) -> None:
        self.sessions += not reason.is_failure
        self.connected_s = time.monotonic()
        self._answers.put([reason])
        if topics := self._topics():
            client.subscribe([(topic, 1) for topic in topics])

    def _on_message(self, _client: Any, _: Any, message: MQTTMessage) -> None:
        heard = Message(message.topic, bytes(message.payload), bool(message.retain))
        if message.qos:
            self.delivered_s = time.monotonic()
        for listener in self._listeners:
            if any(listener.matcher.iter_match(heard.topic)):
                try:
                    listener.hear(heard)
                except Exception:  # it would end paho's thread, and all subscriptions
                    log.exception("A listener failed on %r.", heard.topic)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
