"""A broker inside this process, for demos and one computer. It has no logins: loopback only."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from milkspec.connection import Broker
from milkspec_head.errors import MilkspecError

_LOOPBACK = "127.0.0.1"


@contextmanager
def embedded_broker(port: int = 0) -> Iterator[Broker]:
    """Port 0 takes any free one."""
    try:
        with socket.create_server((_LOOPBACK, port)) as probe:
            port = probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise MilkspecError(f"Cannot listen on port {port}: choose another with --port.") from error
    started, stop = threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(_serve(port, started, stop)), daemon=True)
    thread.start()
    if not started.wait(60):
        raise MilkspecError("The embedded broker did not start: name another with --broker.")
    try:
        yield Broker(_LOOPBACK, port)
    finally:
        stop.set()
        thread.join(5)


async def _serve(port: int, started: threading.Event, stop: threading.Event) -> None:
    import amqtt.broker

    class Mended(amqtt.broker.Broker):  # type: ignore[misc]
        """Works around a bug in amqtt 0.12.

        It sends a new client the retained messages of all other clients' subscriptions too, and
        drops the client if one of those changes meanwhile.
        """

        async def _publish_retained_messages_for_subscription(
            self, subscription: tuple[str, int], session: Any
        ) -> None:
            subscribers = self._subscriptions.get(subscription[0], ())
            if any(other.client_id == session.client_id for other, _ in subscribers):
                await super()._publish_retained_messages_for_subscription(subscription, session)

    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    broker = Mended(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{_LOOPBACK}:{port}"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    started.set()
    while not stop.is_set():
        await asyncio.sleep(0.05)
    await broker.shutdown()
