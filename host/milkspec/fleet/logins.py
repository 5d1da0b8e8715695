"""The home's own Mosquitto: its certificate authority, and a login for the host and each head."""

import hashlib
import re
import secrets
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from milkspec.broker.certificates import Identity
from milkspec.broker.mosquitto import HOST_USER, READER_USER, mosquitto_files
from milkspec.connection import Broker
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home, load_private, save_private
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import PRIVATE, write_atomically

HEADS_PORT = 8883
# Outside the folder, since the broker must not hold the authority's key.
_SECRETS = "mosquitto.json"
_HOST_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


@dataclass(frozen=True)
class SetUp:
    folder: Path
    installed_at: str | None
    reader: Broker
    """The login that may only read, for Home Assistant and the like."""
    changed_heads: list[str]
    """These have a new login or address, and must be installed again."""

    @property
    def config(self) -> Path:
        return self.folder / "mosquitto.conf"


def has_mosquitto(home: Home) -> bool:
    return (home.path / _SECRETS).exists()


def own_config(home: Home) -> Path | None:
    """The set-up's main file, unless there is none or it was written for the system's service."""
    state = _saved(home)
    return home.path / "mosquitto" / "mosquitto.conf" if state and not state["install_at"] else None


def set_up_mosquitto(
    home: Home,
    host: str | None = None,
    port: int | None = None,
    install_at: Path | None = None,
    plugins: Path | None = None,
) -> SetUp:
    """Write the broker's folder, and give the home and each of its heads a login.

    Heads use `port`, and everything else the next one. A later call keeps the authority, every
    password, and whatever it is not given; a head that has left the home loses its login.
    """
    state = _state(home, host, port, install_at, plugins)
    authority = Identity(**state["authority"])
    folder = home.private_folder("mosquitto").absolute()
    contents = mosquitto_files(state, authority, folder)
    # Save first, so that a failure cannot lose a password that a head was given.
    save_private(home.path / _SECRETS, state)
    for name, text in contents.items():
        write_atomically(folder / name, text, PRIVATE)

    address = Broker(state["host"], state["port"], tls=True, authority=authority.certificate)
    host_login, reader_login = (
        replace(address, port=address.port + 1, username=user, password=state["others"][user])
        for user in (HOST_USER, READER_USER)
    )
    changed = []
    for name, password in state["heads"].items():
        login = asdict(replace(address, username=name, password=password))
        if home.settings_of(name)["broker"] != login:
            enrol_head(home, name, broker=login)
            changed.append(name)
    home.save_broker(host_login)
    return SetUp(folder, state["install_at"], reader_login, changed)


def _saved(home: Home) -> dict[str, Any]:
    return load_private(home.path / _SECRETS, "delete it, and set up Mosquitto and the heads again")


def _state(
    home: Home, host: str | None, port: int | None, install_at: Path | None, plugins: Path | None
) -> dict[str, Any]:
    earlier = _saved(home)
    host = host.lower() if host else earlier.get("host")
    port = earlier.get("port", HEADS_PORT) if port is None else port
    if host is None or not _HOST_NAME.fullmatch(host) or ".." in host:
        raise MilkspecError("Give the IPv4 address or DNS name at which the heads find the broker.")
    if not 0 < port < 65535:
        raise MilkspecError("The port must be from 1 to 65534, as the next one is used too.")
    if host.endswith(".local") and any(home.settings_of(h).get("wifi") for h in home.heads()):
        raise MilkspecError("A board cannot look up a .local name: give the broker's address.")

    def passwords(group: str, users: Any) -> dict[str, str]:
        kept = earlier.get(group, {})
        return {user: kept.get(user) or secrets.token_hex(16) for user in users}

    # A head that was removed and enrolled afresh must not get its old, perhaps stolen, password.
    keys = {name: _digest(home.settings_of(name)["key"]) for name in home.heads()}
    same = [name for name in keys if earlier.get("keys", {}).get(name) == keys[name]]
    earlier["heads"] = {name: earlier["heads"][name] for name in same}
    return {
        "host": host,
        "port": port,
        "install_at": str(install_at.absolute()) if install_at else earlier.get("install_at"),
        "plugins": str(plugins.absolute()) if plugins else earlier.get("plugins"),
        "authority": earlier.get("authority") or asdict(Identity.new_authority()),
        "keys": keys,
        "heads": passwords("heads", keys),
        "others": passwords("others", (HOST_USER, READER_USER)),
    }


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
