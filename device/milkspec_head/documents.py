"""Small JSON documents on flash, each replaced in one step and carrying its format version.

Each starts with a CRC-32 of the rest. Neither littlefs nor ext4 checks a file's content, and one
corrupted digit in a white reference would shift every result.
"""

import json
from binascii import crc32

from milkspec_head.errors import NO_SUCH_FILE, FaultError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Storage

FORMAT = 1

_OPENING = b'{"crc32":"'
_CHECKED_FROM = 20


def load(
    storage: "Storage", name: str, if_damaged: "dict[str, Any] | None" = None
) -> "dict[str, Any]":
    """The document, or an empty one if it has never been saved. An empty file is damaged."""
    try:
        with storage.reader(name) as file:
            text = file.read()
        document: dict[str, Any] = json.loads(text)
        version = document.pop("format")
        if document.pop("crc32", None) is not None and text != _checked(text[_CHECKED_FROM:]):
            raise ValueError
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        if isinstance(error, OSError) and error.args[0] == NO_SUCH_FILE:
            return {}
        if if_damaged is None:
            raise FaultError("storage_damaged", f"Cannot read {name}: restore it, or enrol again.")
        return if_damaged
    if version != FORMAT:
        raise FaultError("storage_newer", f"A newer milkspec wrote {name}: upgrade this head.")
    return document


def save(storage: "Storage", name: str, document: "dict[str, Any]") -> None:
    storage.replace(name, _checked(json.dumps(dict(document, format=FORMAT)).encode()[1:]))


def _checked(members: bytes) -> bytes:
    return _OPENING + f'{crc32(members):08x}",'.encode() + members
