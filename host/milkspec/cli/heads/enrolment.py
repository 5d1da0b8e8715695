"""Adding a head to the home, and taking it out."""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.cli.options.home import HomePath
from milkspec.connection import is_loopback
from milkspec.fleet.enrolment import install_command, scanner_option
from milkspec.fleet.home import Home
from milkspec.fleet.membership import admit_head, retire_head
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, check_exposure

_RESTART_MOSQUITTO = "The broker's logins have changed: restart Mosquitto, or `milkspec serve`."


def enrol(
    name: str,
    *,
    board: Literal["pi", "pico", "esp32"] | None = None,
    new_key: bool = False,
    wifi: str | None = None,
    wifi_password: Annotated[str, Parameter(env_var="MILKSPEC_WIFI_PASSWORD")] = "",
    time_server: str | None = None,
    sensor: Literal["i2c", "uart"] | None = None,
    sensor_device: str | None = None,
    scanner: str | None = None,
    cable: str | None = None,
    pin: tuple[str, ...] = (),
    exposure: str | None = None,
    holder: str | None = None,
    options: BrokerOptions = BrokerOptions(),
) -> None:
    """Write a head's key, settings and firmware.

    It prints the command that installs them.
    Enrolling a head again keeps its key, and every setting that you do not name.

    Args:
        name: Lower-case letters, digits and hyphens.
        board: What the head runs on. A Pi by default.
        new_key: Replace a key that others may have seen. Its past results still audit.
        wifi: A board's network, or `none` to talk over its USB cable only, as by default.
        wifi_password: That network's password.
        time_server: Where a board asks for the time, or `none`.
        sensor: The bus that the sensor is jumpered for. I²C by default.
        sensor_device: That bus on a Pi, if not /dev/i2c-1.
        scanner: A serial barcode scanner's port on a Pi. USB ones need no setting.
        cable: A serial port on which a Pi also takes commands.
        pin: Such as `button=5`, `reset=none`, or `scanner=1` on a board. May be repeated.
        exposure: Fix it, for models of the chip's own values: `gain=16,integration=49,white_ma=25`.
        holder: The tube holder's revision.
    """
    home, broker = options.open_home(), options.named_broker()
    changes: dict[str, Any] = {
        "broker": broker and asdict(broker),
        "time_server": time_server,
        "sensor": sensor,
        "sensor_device": sensor_device,
        "scanner": scanner,
        "cable": cable,
        "pins": _pins(pin),
        "exposure": exposure and _exposure(exposure),
        "holder": holder,
    }
    given = {key: None if value == "none" else value for key, value in changes.items() if value}
    enrolled = admit_head(
        home, name, board, renew_key=new_key, wifi=wifi, wifi_password=wifi_password, **given
    )
    settings = enrolled.settings

    say(f"Enrolled {name}. Its folder holds its key, so keep that private. Install it with:")
    print(install_command(home, name))
    if new_key:
        say("Until then its results wait on the head, as its old key is no longer accepted.")
    if enrolled.logins_changed:
        say(_RESTART_MOSQUITTO)
    if settings["board"] != "pi" and "scanner" not in settings["pins"]:
        say(f"For a serial barcode scanner, enrol it with {scanner_option(settings['board'])}.")
    if settings["board"] != "pi" and not settings["wifi"]:
        say("It has no --wifi, so reach it with --port, or put it on a broker with `bridge`.")
        return
    say(f"Or try it here first: milkspec head {name} --emulate")
    if is_loopback(settings["broker"]["host"]):
        say("Its broker is on loopback: for a head on another computer, enrol it with --broker.")


def _pins(pairs: tuple[str, ...]) -> dict[str, int | None]:
    pins: dict[str, int | None] = {}
    for pair in pairs:
        name, _, number = pair.partition("=")
        if number != "none" and not number.isdecimal():
            raise MilkspecError(f"Write --pin as NAME=NUMBER or NAME=none, not {pair!r}.")
        pins[name] = None if number == "none" else int(number)
    return pins


def _exposure(text: str) -> dict[str, Any]:
    exposure = dict(DEFAULT_EXPOSURE)
    for pair in text.split(","):
        name, _, value = pair.partition("=")
        try:
            exposure[name.strip()] = int(value) if value.strip().isdecimal() else float(value)
        except ValueError:
            raise MilkspecError(f"Write --exposure as NAME=NUMBER,..., not {pair!r}.") from None
    check_exposure(exposure)
    return exposure


def retire(name: str, *, home: HomePath = None) -> None:
    """Stop trusting a head that is lost, stolen or no longer used.

    Its past results can still be audited.
    If you still have the head, first let it send its backlog.

    Args:
        name: The head's name.
    """
    logins_changed = retire_head(Home.at(home), name)
    say(f"Retired {name}. Its stored results are kept, and its key is no longer accepted.")
    if logins_changed:
        say(_RESTART_MOSQUITTO)
