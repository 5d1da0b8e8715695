"""The console's one password, and who has given it."""

import hashlib
import hmac
import secrets
import threading
import time
from collections import deque
from typing import Any

from milkspec.fleet.home import Home, save_private
from milkspec_head.documents import load
from milkspec_head.errors import MilkspecError
from milkspec_head.ports.folder import Folder

MIN_PASSWORD_CHARACTERS, MAX_PASSWORD_CHARACTERS = 10, 200
_DOCUMENT = "console.json"
_SCRYPT = {"n": 2**14, "r": 8, "p": 5}  # OWASP's setting for 16 MiB, which a Pi can spare
_IDLE_S = 12 * 3600
_MAX_SESSIONS = 200
_WINDOW_S = 60
_TRIES_FROM_ONE, _TRIES_FROM_ALL = 5, 30


class DeniedError(MilkspecError):
    pass


class ThrottledError(MilkspecError):
    pass


def set_password(home: Home, password: str) -> None:
    if not MIN_PASSWORD_CHARACTERS <= len(password) <= MAX_PASSWORD_CHARACTERS:
        raise MilkspecError(
            f"Choose a password of {MIN_PASSWORD_CHARACTERS} to {MAX_PASSWORD_CHARACTERS} "
            "characters."
        )
    recipe = {"salt": secrets.token_hex(16), "scrypt": _SCRYPT}
    save_private(home.private_folder() / _DOCUMENT, recipe | {"hash": _hash(password, recipe)})


def _hash(password: str, recipe: dict[str, Any]) -> str:
    salt = bytes.fromhex(recipe["salt"])
    return hashlib.scrypt(password.encode(errors="replace"), salt=salt, **recipe["scrypt"]).hex()


def _load(home: Home) -> dict[str, Any]:
    return load(Folder(str(home.private_folder())), _DOCUMENT)


class Access:
    """Sessions live in memory, so a restart ends them all."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._stored = _load(home)
        self.code = None if self._stored else secrets.token_urlsafe(16)
        """Chooses the first password, once. Only whoever started the console is shown it."""
        self._lock = threading.Lock()
        self._failures: deque[tuple[float, str]] = deque(maxlen=_TRIES_FROM_ALL)
        self._last_used_s: dict[str, float] = {}

    @property
    def has_password(self) -> bool:
        return bool(self._stored)

    def accepts_code(self, code: str) -> bool:
        given = code.encode(errors="replace")
        return self.code is not None and hmac.compare_digest(given, self.code.encode())

    def choose_password(self, code: str, password: str) -> None:
        with self._lock:
            if not self.accepts_code(code) or _load(self._home):
                raise DeniedError(
                    "This link no longer works. Restart `milkspec serve`: if there is no password "
                    "yet, it prints a new link."
                )
            set_password(self._home, password)
            self._stored, self.code = _load(self._home), None

    def log_in(self, password: str, address: str) -> str:
        """Return a new session's token."""
        with self._lock:  # one try at a time, so that a burst is counted like a queue
            now_s = time.monotonic()
            recent = [origin for at_s, origin in self._failures if now_s - at_s < _WINDOW_S]
            if recent.count(address) >= _TRIES_FROM_ONE or len(recent) >= _TRIES_FROM_ALL:
                raise ThrottledError("Too many wrong passwords: wait a minute.")
            if not hmac.compare_digest(_hash(password, self._stored), self._stored["hash"]):
                self._failures.append((now_s, address))
                raise DeniedError("That is not the password.")
            if len(sessions := self._last_used_s.copy()) >= _MAX_SESSIONS:
                self.log_out(min(sessions, key=sessions.__getitem__))
            token = secrets.token_urlsafe(32)
            self._last_used_s[token] = now_s
            return token

    def log_out(self, token: str) -> None:
        self._last_used_s.pop(token, None)

    def admits(self, token: str) -> bool:
        if not self.has_password:
            return True
        if time.monotonic() - self._last_used_s.get(token, -float("inf")) > _IDLE_S:
            return False
        self._last_used_s[token] = time.monotonic()
        return True
