"""Messages from the broker, checked and sorted into what one transaction stores."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from milkspec.fleet.arrivals import decode
from milkspec.fleet.keyring import KeyMismatchError, Keyring
from milkspec.records.collector.queue import Heard
from milkspec.records.heads import Report
from milkspec.records.record import Arrival
from milkspec.records.writer import SetAside
from milkspec_head.errors import MilkspecError


@dataclass
class MessageBatch:
    arrivals: list[Arrival] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    refused: list[SetAside] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.arrivals or self.reports or self.refused)


class BatchReader:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self.refusing: dict[str, str] = {}
        """Enrolled heads whose last result or status was refused, each with the reason."""

    def read(self, messages: Iterable[Heard]) -> MessageBatch:
        batch = MessageBatch()
        self._keyring.look_again()
        for heard in messages:
            _, head, topic = heard.message.topic.split("/")
            if not heard.message.payload and topic != "result":
                continue  # somebody has cleared what the broker retained
            try:
                self._read(heard, batch)
            except MilkspecError as error:
                is_said_already = heard.message.retain and head in self.refusing
                if not (is_said_already or isinstance(error, KeyMismatchError)):
                    batch.refused.append(set_aside(heard, str(error)))
                if head in self._keyring and topic != "availability":
                    self.refusing[head] = str(error)
            else:
                if topic != "availability":
                    self.refusing.pop(head, None)
        self.refusing = {head: why for head, why in self.refusing.items() if head in self._keyring}
        return batch

    def _read(self, heard: Heard, batch: MessageBatch) -> None:
        message, time = heard
        head, topic, verified, body = decode(message, self._keyring)
        live = None if message.retain else time
        if topic == "result":
            batch.arrivals.append(Arrival(body, message.payload, verified, time))
        elif topic == "availability":
            batch.reports.append(Report(head, verified, online=body["online"], heard=live))
        elif status := body if topic == "status" else body.get("status"):
            batch.reports.append(Report(head, verified, status, heard=live))


def set_aside(heard: Heard, reason: str) -> SetAside:
    topic, payload, _ = heard.message
    return SetAside(topic if topic.isprintable() else ascii(topic), reason, payload, heard.time)
