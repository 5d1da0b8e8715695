"""Every key that a head has had. An old key is only used to verify stored results."""

import re
from contextlib import suppress

from milkspec.fleet.home import Home, load_private, save_private
from milkspec_head.errors import MilkspecError
from milkspec_head.signing import Signer

_FOLDER = "keys"
_KEY = re.compile(r"([0-9a-fA-F]{2})+")


def remember_keys(home: Home, head: str, *keys: str) -> None:
    known = _keys(home, head)
    if new := [key for key in dict.fromkeys(keys) if key not in known]:
        save_private(home.private_folder(_FOLDER) / f"{head}.json", {"keys": known + new})


def forget_keys(home: Home, head: str) -> None:
    """For a retired head of which no result is left."""
    (home.path / _FOLDER / f"{head}.json").unlink(missing_ok=True)


def all_signers(home: Home, head: str) -> list[Signer]:
    """Newest first. A home from before keys were remembered has only the present one."""
    keys = list(reversed(_keys(home, head)))
    with suppress(MilkspecError):  # it is retired, or its file is damaged
        keys.insert(0, home.settings_of(head)["key"])
    return [Signer(bytes.fromhex(key)) for key in dict.fromkeys(keys) if _KEY.fullmatch(key)]


def retired_heads(home: Home) -> list[str]:
    return sorted({path.stem for path in home.path.glob(f"{_FOLDER}/*.json")} - set(home.heads()))


def _keys(home: Home, head: str) -> list[str]:
    return list(load_private(home.path / _FOLDER / f"{head}.json").get("keys", []))
