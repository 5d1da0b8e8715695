"""Adding a head, installing it, giving it a new key and retiring it."""

import hashlib
import ipaddress
import shlex
import socket
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

from fastapi import APIRouter, Form, Request, Response
from serial.tools.list_ports import comports

from milkspec.calibration.discard import has_real_readings
from milkspec.connection import is_loopback
from milkspec.console.acting import acting_on
from milkspec.console.background import Background
from milkspec.console.downloads import download_zip
from milkspec.console.own_broker import mosquitto_program
from milkspec.console.phones import network_addresses
from milkspec.console.rendering import (
    Field,
    NeedsPassword,
    TheBackground,
    TheConsole,
    Tick,
    go_to,
    render,
)
from milkspec.console.state import ConsoleState
from milkspec.fleet.enrolment import install_command
from milkspec.fleet.home import Home
from milkspec.fleet.logins import has_mosquitto, set_up_mosquitto
from milkspec.fleet.membership import admit_head, retire_head
from milkspec_head.errors import MilkspecError

router = APIRouter(prefix="/setup")


@router.get("/add-head")
def ask_about_a_head(request: Request, console: TheConsole, background: TheBackground) -> Response:
    return render(
        request,
        "setup_add_head.html",
        is_rehearsing=bool(background.local_heads.emulated()),
        can_rehearse=can_rehearse(console, background),
        needs_address=is_loopback(background.broker.address.host),
        addresses=network_addresses(),
    )


@router.post("/add-head", dependencies=[NeedsPassword])
def add_head(
    console: TheConsole,
    background: TheBackground,
    board: Annotated[Literal["pi", "pico", "esp32"], Form()],
    link: Annotated[Literal["network", "direct"], Form()],
    name: Field = "",
    wifi: Field = "",
    wifi_password: Field = "",
    address: Field = "",
) -> Response:
    home, name = console.home, name.strip().lower()
    if background.local_heads.emulated():
        raise MilkspecError("End the rehearsal first, so that no simulated milk mixes with real.")
    if home.head_folder(name).exists():
        raise MilkspecError(f"There is a head named {name} already: choose another name.")
    changes: dict[str, Any] = {}
    if link == "network" and board != "pi":
        if not wifi.strip():
            raise MilkspecError("Give the name of the Wi-Fi network.")
        changes = {"wifi": wifi, "wifi_password": wifi_password}
    if link == "network" and is_loopback(background.broker.address.host):
        _open_the_broker_to_the_network(home, background, address.strip())
    admit(home, background, name, board, **changes)
    return go_to(f"/setup/heads/{name}")


@router.get("/heads/{head}")
def head_page(
    request: Request, console: TheConsole, background: TheBackground, head: str
) -> Response:
    home = console.home
    settings = home.settings_of(home.choose_head(head))
    is_here = settings["board"] == "pi" and is_loopback(settings["broker"]["host"])
    script = shlex.quote(str(home.head_folder(head) / "install.sh"))
    return render(
        request,
        "setup_head.html",
        board=settings["board"],
        is_here=is_here,
        is_on_a_cable=settings["board"] != "pi" and not settings["wifi"],
        ports=[port.device for port in comports() if port.vid],
        command=f"sudo sh {script}" if is_here else install_command(home, head),
        fingerprint=_fingerprint(home, head),
        **_state(console, background, head),
    )


@router.get("/heads/{head}/state")
def head_state(
    request: Request, console: TheConsole, background: TheBackground, head: str
) -> Response:
    values = _state(console, background, console.home.choose_head(head))
    return render(request, "setup_head_state.html", **values)


@router.get("/heads/{head}/files.zip", dependencies=[NeedsPassword])
def download_files(console: TheConsole, head: str) -> Response:
    folder = console.home.head_folder(console.home.choose_head(head))

    def write(file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in filter(Path.is_file, sorted(folder.rglob("*"))):
                archive.write(path, path.relative_to(folder.parent))

    return download_zip(console.home, head, write)


@router.post("/heads/{head}/port", dependencies=[NeedsPassword])
def connect_by_cable(
    console: TheConsole, background: TheBackground, head: str, port: Field = ""
) -> Response:
    """With no port it lets the cable go, which an installer needs."""
    if port and not (port.startswith("/dev/") and Path(port).is_char_device()):
        raise MilkspecError(f"There is no port {port}: plug the board in, and reload this page.")
    background.local_heads.put(console.home.choose_head(head), port or None)
    return go_to(f"/setup/heads/{head}")


@router.post("/heads/{head}/white")
def read_white(console: TheConsole, head: str, afresh: Tick = False) -> Response:
    with acting_on(console, head) as remote:
        remote.read_white(set_up=afresh)
    return go_to(f"/setup/heads/{head}")


@router.post("/heads/{head}/new-key", dependencies=[NeedsPassword])
def renew_key(console: TheConsole, head: str, fingerprint: Field) -> Response:
    _require_same_key(console.home, head, fingerprint)
    admit_head(console.home, head, renew_key=True)
    console.forget(head)
    return go_to(f"/setup/heads/{head}")


@router.post("/heads/{head}/retire", dependencies=[NeedsPassword])
def retire(
    console: TheConsole, background: TheBackground, head: str, fingerprint: Field
) -> Response:
    _require_same_key(console.home, head, fingerprint)
    let_go(console, background, head)
    return go_to("/setup")


def _state(console: ConsoleState, background: Background, head: str) -> dict[str, Any]:
    own_mosquitto = has_mosquitto(console.home) and not background.broker.runs_mosquitto
    return {
        "head": head,
        "screen": console.screen(head),
        "place": background.local_heads.place_of(head),
        "trouble": background.broker.problem or background.local_heads.problems.get(head),
        "must_restart_mosquitto": own_mosquitto,
    }


def can_rehearse(console: ConsoleState, background: Background) -> bool:
    is_all_emulated = background.local_heads.emulated() == console.home.heads()
    return is_all_emulated and not has_real_readings(console.store)


def _open_the_broker_to_the_network(home: Home, background: Background, address: str) -> None:
    """The embedded broker has no logins, so Mosquitto takes its place."""
    if background.broker.is_named:
        raise MilkspecError(
            "A head on the network cannot reach the broker that this console was started with. "
            "Start the console again with no broker named, or with the broker's network address."
        )
    if not mosquitto_program():
        raise MilkspecError(
            "Heads on a network need the Mosquitto broker on this computer. Install it, on Debian "
            "or Raspberry Pi OS with `sudo apt install mosquitto`, and try again."
        )
    if not _is_own_network_address(address):
        own = " or ".join(network_addresses()) or "none, as it is on no network"
        raise MilkspecError(f"That is not this computer's address on the network. It has {own}.")
    set_up_mosquitto(home, address)


def _is_own_network_address(address: str) -> bool:
    """With a wrong one, the console itself would lose the broker."""
    try:
        with socket.socket() as probe:
            probe.bind((address, 0))
            bound = ipaddress.ip_address(probe.getsockname()[0])
    except (OSError, TypeError, ValueError):
        return False
    return not (bound.is_loopback or bound.is_unspecified)


def admit(home: Home, background: Background, name: str, board: str, **changes: Any) -> None:
    if not has_mosquitto(home):
        changes["broker"] = asdict(background.broker.address)
    admit_head(home, name, board, **changes)


def let_go(console: ConsoleState, background: Background, head: str) -> None:
    background.local_heads.put(head, None)
    retire_head(console.home, head)
    console.forget(head)


def _fingerprint(home: Home, head: str) -> str:
    """Tells one key from another, and gives nothing of it away."""
    return hashlib.sha256(f"form {home.settings_of(head)['key']}".encode()).hexdigest()[:12]


def _require_same_key(home: Home, head: str, fingerprint: str) -> None:
    if fingerprint != _fingerprint(home, home.choose_head(head)):
        raise MilkspecError(f"{head} has had a new key since this page was opened: reload it.")
