"""Relays messages between a broker and a head that has only a USB cable."""

import threading

from milkspec.connection import Connection
from milkspec.fleet.links import CableLink
from milkspec_head.messages import INBOUND_TOPICS, topic_of
from milkspec_head.signing import Signer


def relay(
    link: CableLink, connection: Connection, head: str, signer: Signer, stop: threading.Event
) -> None:
    availability = topic_of(head, "availability")
    announced = False
    with connection.listen(*(topic_of(head, topic) for topic in INBOUND_TOPICS)) as commands:
        try:
            while not stop.is_set():
                for _ in range(commands.qsize()):
                    command = commands.get()
                    topic = command.topic.removeprefix(topic_of(head, ""))
                    # The cable is also the board's console. An unsigned Ctrl-C would stop the
                    # firmware, and the text after it would run as code.
                    if not command.retain and signer.is_genuine(topic, command.payload):
                        link.send(topic, command.payload)
                message = link.receive(0.02)
                if message is None:
                    continue
                topic, payload, retain = message
                # A serial line has no checksum of its own; the signature serves as one.
                if signer.is_genuine(topic, payload) and connection.deliver(
                    topic_of(head, topic), payload, retain
                ):
                    link.acknowledge(payload)
                    announced = announced or connection.deliver(availability, b"online", True)
                else:
                    stop.wait(1)
                    link.start_session()
        finally:
            connection.deliver(availability, b"offline", retain=True)
