"""Messages signed with a head's key (HMAC-SHA256, RFC 2104), which stay plain JSON.

The signature is the last member of the object. It covers the topic and the bytes before it, so
it is checked before anything is parsed, and a message cannot be moved to another topic.
"""

import json
from binascii import hexlify
from hashlib import sha256
from os import urandom

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from milkspec_head.interfaces import Settings

_BLOCK_BYTES = 64
_OPENING = b',"signature":"'
_CLOSING = b'"}'
_TRAILER_BYTES = len(_OPENING) + 64 + len(_CLOSING)


def random_id(size_bytes: int = 4) -> str:
    return hexlify(urandom(size_bytes)).decode()


def client_id(settings: "Settings") -> str:
    """A client ID that cannot be guessed: a broker drops a head if another client uses its ID."""
    return "milkspec-" + hexlify(sha256(settings["key"].encode()).digest()[:7]).decode()


class Signer:
    def __init__(self, key: bytes) -> None:
        # MicroPython has no hmac module.
        block = key + bytes(_BLOCK_BYTES - len(key))
        self._inner_pad = bytes(byte ^ 0x36 for byte in block)
        self._outer_pad = bytes(byte ^ 0x5C for byte in block)

    def seal(self, topic: str, message: "Mapping[str, Any]") -> bytes:
        body = json.dumps(message, separators=(",", ":")).encode()[:-1]
        return body + self._trailer(topic, body)

    def is_genuine(self, topic: str, payload: bytes) -> bool:
        expected = self._trailer(topic, memoryview(payload)[:-_TRAILER_BYTES])
        # Compare hashes, so that the timing does not reveal how much of a forgery was right.
        return sha256(payload[-_TRAILER_BYTES:]).digest() == sha256(expected).digest()

    def _trailer(self, topic: str, body: "bytes | memoryview") -> bytes:
        inner = sha256(self._inner_pad + topic.encode() + b"\n")
        inner.update(body)
        return _OPENING + hexlify(sha256(self._outer_pad + inner.digest()).digest()) + _CLOSING
