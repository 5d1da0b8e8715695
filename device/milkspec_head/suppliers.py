"""Compares supplier IDs, and stores the kind of milk that each supplier usually brings."""

from milkspec_head import documents
from milkspec_head.errors import refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Storage

_DOCUMENT = "milks.json"
_DIGITS = "0123456789"


def supplier_key(supplier: str) -> str:
    """The same for `F017`, `f17` and ` F 017`. For comparing: show people the ID as it was typed.

    MicroPython changes the case of A to Z only, so a board tells other alphabets' cases apart.
    """
    key = ""
    for character in "".join(supplier.split()).upper():
        is_lone_zero = key[-1:] == "0" and (len(key) == 1 or key[-2] not in _DIGITS)
        key = (key[:-1] if is_lone_zero and character in _DIGITS else key) + character
    return key


class UsualMilks:
    """The host's list, `{id, kinds: {kind: keys between spaces}}`. Only its ID is in the heap."""

    def __init__(self, storage: "Storage") -> None:
        self._storage = storage
        self.id: str | None = documents.load(storage, _DOCUMENT, if_damaged={}).get("id")

    def of(self, supplier: str) -> "str | None":
        if self.id:
            key = f" {supplier_key(supplier)} "
            kinds: dict[str, str] = documents.load(self._storage, _DOCUMENT, {}).get("kinds", {})
            for kind, keys in kinds.items():
                if key in f" {keys} ":
                    return kind
        return None

    def change(self, listed: "dict[str, Any] | None") -> None:
        texts = [listed["id"]] + list(listed["kinds"].values()) if listed else []
        if not all(isinstance(text, str) for text in texts):
            raise refusal("The head cannot use the usual_milks it was sent.")
        documents.save(self._storage, _DOCUMENT, listed or {})
        self.id = listed["id"] if listed else None
