"""Decodes the messages that heads publish, and checks their signature and schema."""

import json
import queue
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from milkspec.connection import Inbox, Message
from milkspec.fleet.home import HEAD_NAME, Home
from milkspec.fleet.keyring import KeyMismatchError, Keyring
from milkspec.fleet.results import STATUS, Result, parse_latest, parse_result, parse_status
from milkspec_head.errors import MilkspecError
from milkspec_head.signing import Signer

_MAX_REMEMBERED = 1000


def _parse_reply(head: str, payload: bytes, signer: Signer | None) -> dict[str, Any]:
    if not (signer and signer.is_genuine("reply", payload)):
        raise MilkspecError("it is not signed with that head's key")
    try:
        reply: dict[str, Any] = json.loads(payload)
        if "status" in reply:
            STATUS.validate_python(reply["status"])
    except ValueError:
        raise MilkspecError("its status is malformed") from None
    return reply


_PARSERS: dict[str, Callable[[str, bytes, Signer | None], object]] = {
    "result": parse_result,
    "latest": parse_latest,
    "status": parse_status,
    "reply": _parse_reply,
}


class Decoded(NamedTuple):
    head: str
    topic: str
    verified: bool
    """Whether the head is enrolled here. If it is, it signed this, unless it is `availability`."""
    body: Any
    """By its topic: a `Result`, a `Status`, a reply, or for `availability` only `online`."""


def decode(message: Message, keyring: Keyring) -> Decoded:
    """Decode a message, or raise MilkspecError with the reason as a clause."""
    _, head, topic = message.topic.split("/")
    if not HEAD_NAME.fullmatch(head):
        raise MilkspecError("its topic names no head")
    signer = keyring.signer_of(head)
    if keyring.has_replaced_key(head, topic, message.payload):
        raise KeyMismatchError("it is signed with the head's old key, so install the head again")
    if topic != "availability":
        body = _PARSERS[topic](head, message.payload, signer)
    elif message.payload in (b"online", b"offline"):
        body = {"online": message.payload == b"online"}
    else:
        raise MilkspecError("it says neither online nor offline")
    return Decoded(head, topic, signer is not None, body)


def arriving_results(
    home: Home, inbox: Inbox, complain: Callable[[str], None], timeout_s: float | None = None
) -> Iterator[Result]:
    """Yield each new result once."""
    seen: deque[tuple[str, str, int]] = deque(maxlen=_MAX_REMEMBERED)
    keyring = Keyring(home)
    while True:
        try:
            message = inbox.get(timeout=timeout_s)
        except queue.Empty:
            raise MilkspecError(f"No result arrived within {timeout_s:g} s.") from None
        keyring.look_again()
        try:
            head, _, _, result = decode(message, keyring)
        except MilkspecError as error:
            complain(f"Ignored a message from {message.topic.split('/')[1]!r}: {error}.")
            continue
        if (key := (head, result.get("boot") or result["journal"], result["sequence"])) not in seen:
            seen.append(key)
            yield result
