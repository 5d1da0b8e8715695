"""Messages from the broker, checked and sorted into what one transaction stores."""

from dataclasses import dataclass, field
from typing import Any

from milkspec.connection import Message
from milkspec.fleet.home import HEAD_NAME
from milkspec.fleet.keyring import Keyring
from milkspec.fleet.results import parse_result, parse_status
from milkspec.records.record import Arrival
from milkspec.records.writer import SetAside
from milkspec_head.errors import MilkspecError


@dataclass
class Batch:
    arrivals: list[Arrival] = field(default_factory=list)
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)
    refused: list[SetAside] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.arrivals or self.reports or self.refused)


def read_batch(messages: list[Message], keyring: Keyring) -> Batch:
    batch = Batch()
    keyring.look_again()
    for message in messages:
        try:
            _read(message, keyring, batch)
        except MilkspecError as error:
            topic = message.topic if message.topic.isprintable() else ascii(message.topic)
            batch.refused.append(SetAside(topic, str(error), message.payload))
    return batch


def _read(message: Message, keyring: Keyring, batch: Batch) -> None:
    _, head, topic = message.topic.split("/")
    if not message.payload and topic != "result":
        return  # somebody has cleared what the broker retained
    if not HEAD_NAME.fullmatch(head):
        raise MilkspecError("its topic names no head")
    signer = keyring.signer_of(head)
    verified = signer is not None
    if topic == "result":
        result = parse_result(head, message.payload, signer)
        batch.arrivals.append(Arrival(result, message.payload, verified))
        return
    report: dict[str, Any] = {"verified": verified}
    if topic == "status":
        report["status"] = parse_status(head, message.payload, signer)
    elif message.payload in (b"online", b"offline"):
        report["online"] = message.payload == b"online"
    else:
        raise MilkspecError("it says neither online nor offline")
    batch.reports.setdefault(head, {}).update(report)
