"""Sets up Mosquitto with TLS, and with logins that stop one head publishing as another."""

import getpass
import hashlib
import os
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from milkspec.broker.certificates import Identity
from milkspec.broker.mosquitto_logins import installed_plugins, login_settings
from milkspec.connection import is_loopback
from milkspec_head.errors import MilkspecError

HOST_USER = "host"
READER_USER = "reader"
_ITERATIONS = 101  # Mosquitto's own; the passwords are random, so stretching would add nothing


def mosquitto_files(state: dict[str, Any], authority: Identity, folder: Path) -> dict[str, str]:
    """Each file's text by its name, for the address, ports and passwords in `state`."""
    place = state["install_at"] or str(folder)
    plugins = state["plugins"] or installed_plugins(is_service=bool(state["install_at"]))
    if not (place + (plugins or "")).isprintable():
        raise MilkspecError("Mosquitto cannot read a path that has a line break or a tab in it.")
    fields = {
        "folder": place,
        # Started as root, Mosquitto would become a user who cannot read the home.
        "user": "" if state["install_at"] else f"user {getpass.getuser()}",
        "address": state["host"] if is_loopback(state["host"]) else "",
        "heads_port": state["port"],
        "others_port": state["port"] + 1,
    } | login_settings(place, plugins)
    templates = files(__package__).joinpath("mosquitto_files").iterdir()
    server = authority.issue([state["host"], "localhost"])
    return {file.name: Template(file.read_text()).substitute(fields) for file in templates} | {
        "ca.pem": authority.certificate,
        "server.pem": server.certificate,
        "server.key": server.key,
        "heads.passwords": _password_file(state["heads"]),
        "others.passwords": _password_file(state["others"]),
        "reader.txt": f"{READER_USER}\n{state['others'][READER_USER]}\n",
    }


def _password_file(passwords: dict[str, str]) -> str:
    """In the form that `mosquitto_passwd` writes: PBKDF2 with SHA-512."""
    lines = []
    for user, password in passwords.items():
        salt = os.urandom(12)
        hashed = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ITERATIONS)
        lines.append(f"{user}:$7${_ITERATIONS}${b64encode(salt).decode()}$")
        lines.append(f"{b64encode(hashed).decode()}\n")
    return "".join(lines)
