"""Caches the keys of a home's heads, and reloads them when a head is enrolled again."""

from contextlib import suppress

from milkspec.fleet.home import Home
from milkspec.fleet.key_history import all_signers
from milkspec_head import settings
from milkspec_head.errors import MilkspecError
from milkspec_head.signing import Signer


class KeyMismatchError(MilkspecError):
    """The message may be sound. Its head sends it again once both sides have the same key."""


class Keyring:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._enrolled = set(home.heads())
        self._signers: dict[str, tuple[tuple[int, int], Signer]] = {}
        self._past_signers: dict[str, list[Signer]] = {}
        self._checked: set[str] = set()

    def __contains__(self, head: str) -> bool:
        """As of the head's last message. Touches no file, so any thread may ask."""
        return head in self._enrolled

    def look_again(self) -> None:
        self._checked.clear()

    def signer_of(self, head: str) -> Signer | None:
        """None for a head that is not enrolled. One whose key cannot be read is refused."""
        if head not in self._checked:
            self._load(head)
            self._checked.add(head)
        return self._signers[head][1] if head in self._enrolled else None

    def has_replaced_key(self, head: str, topic: str, payload: bytes) -> bool:
        return any(past.is_genuine(topic, payload) for past in self._past_signers.get(head, ()))

    def _load(self, head: str) -> None:
        path = self._home.head_folder(head) / settings.NAME
        try:
            file = path.stat()
            edition = file.st_ino, file.st_mtime_ns
            if head not in self._signers or self._signers[head][0] != edition:
                self._signers[head] = edition, self._home.signer_of(head)
                with suppress(MilkspecError):  # a damaged history must not stop its results
                    self._past_signers[head] = all_signers(self._home, head)[1:]
        except FileNotFoundError:
            self._enrolled.discard(head)
            return
        except (MilkspecError, OSError):
            self._enrolled.add(head)
            raise KeyMismatchError(
                f"its key in {path} is damaged or unreadable, and needs restoring from a backup"
            ) from None
        self._enrolled.add(head)
