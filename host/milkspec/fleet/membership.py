"""Adding a head to the home, changing it and retiring it, with its login on the home's broker."""

import shutil
from dataclasses import asdict, dataclass, replace
from typing import Any

from milkspec.fleet.enrolment import enrol_head, new_key
from milkspec.fleet.home import Home, load_private, save_private, signer_in
from milkspec.fleet.key_history import remember_keys
from milkspec.fleet.logins import has_mosquitto, set_up_mosquitto
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Settings

NO_WIFI = "none"
_LOCAL_HEADS = "local-heads.json"


@dataclass(frozen=True)
class Enrolled:
    settings: Settings
    logins_changed: bool
    """If so, the home's Mosquitto must be restarted."""


def admit_head(
    home: Home,
    name: str,
    board: str | None = None,
    *,
    renew_key: bool = False,
    wifi: str | None = None,
    wifi_password: str = "",
    **changes: Any,
) -> Enrolled:
    """As `enrol_head`. Of a board's network and its password, either can be changed alone."""
    is_known = renew_key or name in home.heads()
    earlier = home.settings_of(home.choose_head(name)) if is_known else None
    network = (earlier and earlier.get("wifi")) or {}
    if wifi == NO_WIFI:
        changes["wifi"] = None
    elif wifi := wifi or (wifi_password and network.get("name")):
        kept = network["password"] if wifi == network.get("name") else ""
        changes["wifi"] = {"name": wifi, "password": wifi_password or kept}
    if renew_key:
        changes["key"] = new_key()
    elif earlier:
        signer_in(earlier)  # installing a damaged key would replace the head's good one
    if not earlier and not has_mosquitto(home):
        # Whoever has a head can read its settings, so it is never given another head's login.
        changes.setdefault("broker", asdict(replace(home.broker(), username=None, password=None)))
    if not earlier:
        set_local_place(home, name, None)  # an earlier head of this name may have been emulated
    enrol_head(home, name, board, **changes)
    needs_login = (renew_key or not earlier) and "broker" not in changes and has_mosquitto(home)
    if needs_login:
        set_up_mosquitto(home)
    return Enrolled(home.settings_of(name), needs_login)


def retire_head(home: Home, name: str) -> bool:
    """Nothing that it sends is trusted from now on. Return whether Mosquitto's logins changed."""
    home.choose_head(name)
    try:
        key = home.settings_of(name)["key"]
    except MilkspecError:
        pass  # its file is damaged, but enrolling remembered the key too
    else:
        remember_keys(home, name, key)
    shutil.rmtree(home.head_folder(name))
    # Otherwise the next emulated head of this name would start with the old one's model.
    shutil.rmtree(home.path / "emulated" / name, ignore_errors=True)
    if logins_changed := has_mosquitto(home):
        set_up_mosquitto(home)
    return logins_changed


def local_places(home: Home) -> dict[str, str]:
    """For each head that the console runs or relays: `emulated`, or its serial port."""
    return dict(load_private(home.path / _LOCAL_HEADS).get("heads", {}))


def set_local_place(home: Home, name: str, place: str | None) -> None:
    if (places := local_places(home)).get(name) != place:
        kept = {head: at for head, at in (places | {name: place}).items() if at}
        save_private(home.private_folder() / _LOCAL_HEADS, {"heads": kept})
