"""A head's key and settings, and the folder that is copied onto it."""

import re
import secrets
import shlex
import time
from dataclasses import asdict
from typing import Any

from milkspec.connection import DEFAULT_URL, Broker
from milkspec.fleet.firmware.build import write_board_firmware, write_pi_firmware
from milkspec.fleet.home import Home, save_private
from milkspec.fleet.key_history import remember_keys
from milkspec.fleet.limits import read_limits
from milkspec.fleet.pins import SCANNER_PIN, merged_pins
from milkspec_head import settings as head_settings
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Settings
from milkspec_models.options import with_terminal_hint

HOLDER = "A"  # the revision in hardware/

_MICROCONTROLLER = {
    "max_message_bytes": 4096,
    "window": 1,
    "journal_records": 2000,
    "wifi": None,
    "time_server": "pool.ntp.org",
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "pi": {
        "max_message_bytes": 400_000,
        "window": 20,
        "journal_records": 500_000,
        "sensor_device": "/dev/i2c-1",
        "scanner": None,
        "cable": None,
        "pins": {"reset": 17, "button": 27, "pass": 22, "retest": 23, "send_to_lab": 24},
    },
    "pico": _MICROCONTROLLER
    | {
        "scanner_uart": 0,
        "pins": {"sda": 4, "scl": 5, "reset": 6, "button": 7}
        | {"pass": 10, "retest": 11, "send_to_lab": 12},
    },
    "esp32": _MICROCONTROLLER
    | {
        "scanner_uart": 2,
        "pins": {"sda": 21, "scl": 22, "reset": 23, "button": 4}
        | {"pass": 25, "retest": 26, "send_to_lab": 27},
    },
}


def enrol_head(home: Home, name: str, board: str | None = None, **changes: Any) -> Settings:
    """Write a head's folder and return its settings.

    Enrolling again keeps the key and every setting that is not among `changes`. `pins` are merged
    with the earlier ones, and None removes a pin.
    """
    folder = home.head_folder(name)
    earlier: Any = home.settings_of(name) if name in home.heads() else {}
    board = board or earlier.get("board", "pi")
    if earlier.get("board", board) != board:
        raise MilkspecError(f"{name} is enrolled as a {earlier['board']}: choose another name.")
    settings: Any = {
        "head": name,
        "board": board,
        "key": new_key(),
        "broker": asdict(Broker.from_url(DEFAULT_URL)),
        "sensor": "i2c",
        "exposure": None,
        "holder": HOLDER,
        **DEFAULTS[board],
        **earlier,
    }
    if board != "pi" and "scanner" in changes:
        raise MilkspecError(f"A {board} has its scanner on a pin: {scanner_option(board)}.")
    if unknown := sorted(changes.keys() - settings.keys()):
        raise MilkspecError(f"A {board} has no setting {unknown[0].replace('_', '-')}.")
    settings |= changes | {"pins": settings["pins"]}
    settings["pins"] = merged_pins(settings, changes.get("pins", {}))
    settings |= {"limits": read_limits(home), "enrolled_unix_s": int(time.time())}
    if not re.fullmatch(r"[\w.-]{1,40}", settings["holder"] or ""):
        # It goes into every result, and the host would reject all of them.
        raise MilkspecError("Name the holder in up to 40 letters, digits, dots and hyphens.")
    if settings["sensor"] == "uart" and "i2c" in str(settings.get("sensor_device")):
        raise MilkspecError("Name the sensor's port, such as --sensor-device /dev/serial0.")
    if board != "pi" and settings["wifi"]:
        _check_board_broker(settings["broker"])

    home.private_folder("heads", name)
    if board == "pi":
        write_pi_firmware(folder)
    else:
        write_board_firmware(folder, settings)
    remember_keys(home, name, (earlier or settings)["key"], settings["key"])
    save_private(folder / head_settings.NAME, settings)
    return home.settings_of(name)


def scanner_option(board: str) -> str:
    return f"--pin scanner={SCANNER_PIN[board]}"


def new_key() -> str:
    return secrets.token_hex(32)


def install_command(home: Home, name: str) -> str:
    folder = home.head_folder(name)
    if home.settings_of(name)["board"] == "pi":
        copy = f"scp -r {shlex.quote(str(folder))} USER@PI:"
        return f"{copy} && ssh -t USER@PI sudo sh {name}/install.sh"
    return f"mpremote cp {shlex.quote(str(folder))}/* : + reset"


def _check_board_broker(broker: dict[str, Any]) -> None:
    if broker["tls"] and not broker["authority"]:
        raise with_terminal_hint(
            MilkspecError("A board needs the certificate authority of this broker."),
            "Give it with --ca-file.",
        )
    if broker["tls"] and broker["authority"].count("BEGIN CERTIFICATE") > 1:
        raise with_terminal_hint(
            MilkspecError("A board holds one certificate authority, and this broker has several."),
            "Give only the broker's own with --ca-file.",
        )
    if broker["host"].endswith(".local") or ":" in broker["host"]:
        raise MilkspecError(
            "A board needs the broker's IPv4 address or DNS name, not mDNS or IPv6."
        )
