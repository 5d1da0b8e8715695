"""The two commands that store results for as long as they run."""

import sys
from getpass import getpass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.console import access
from milkspec.console.server import DEFAULT_PORT, Address
from milkspec.output.terminal import log_with_times, say
from milkspec.records.shifts import Shifts
from milkspec.service.collecting import Collecting
from milkspec_head.errors import MilkspecError
from milkspec_head.ports.signals import stop_on_signal


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    name: tuple[str, ...] = (),
    certificate: Path | None = None,
    key: Path | None = None,
    set_password: bool = False,
    evening_from: str = "12:00",
    home_assistant: Annotated[bool, Parameter(negative="--no-home-assistant")] = True,
    options: BrokerOptions = BrokerOptions(),
    database: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Store results and serve the console, until Ctrl-C.

    Its pages set up and calibrate heads too. It starts the home's broker if nothing else has, and
    keeps a few daily backups. Until there is a password, it prints a link for choosing one.

    Args:
        host: The address to listen on; 0.0.0.0 for all. Beyond loopback it needs a password.
        port: The console's TCP port.
        name: A name that browsers use for it, besides this computer's own; repeat for more.
        certificate: Serve HTTPS with this certificate, in PEM form. Beyond loopback, one is
            made if you give none.
        key: The certificate's private key, if it is not in the same file.
        set_password: Ask for the console's password, store its hash, and end.
        evening_from: When the morning shift ends, on the 24-hour clock.
        home_assistant: Describe the heads to Home Assistant.
    """
    home = options.open_home()
    if set_password:
        access.set_password(home, _new_password())
        say("The password is set. A console that is running takes it up when it is restarted.")
        return
    shifts = Shifts.changing_at(evening_from)
    address, named = Address(host, port, name, certificate, key), options.named_broker()
    gate = access.Access(home)
    address.check(gate)
    address, stop = address.secured(home), stop_on_signal()
    log_with_times()

    from milkspec.console.service import serving
    from milkspec.console.state import ConsoleState

    with (
        database.open_store(home) as store,
        serving(ConsoleState(home, store, shifts), named, address, home_assistant, gate) as url,
    ):
        if address.certificate and not certificate:
            say("The certificate is this home's own, so each browser will ask you to accept it.")
        print(f"The console is at {url} until Ctrl-C.", flush=True)
        if gate.code:
            print(f"To choose its password, open {url}password?code={gate.code}", flush=True)
        stop.wait()


def _new_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    if (password := getpass("New password: ")) != getpass("Again: "):
        raise MilkspecError("The two passwords differ: try again.")
    return password


def collect(
    *,
    home_assistant: Annotated[bool, Parameter(negative="--no-home-assistant")] = True,
    options: BrokerOptions = BrokerOptions(),
    database: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Store every head's results without the console, until Ctrl-C.

    It also asks the heads for any results that were missed.

    Args:
        home_assistant: Describe the heads to Home Assistant.
    """
    home, stop = options.open_home(), stop_on_signal()
    broker = options.named_broker() or home.broker()
    log_with_times()
    with (
        database.open_store(home) as store,
        Collecting(home, store, lambda: broker, home_assistant) as collecting,
    ):
        collecting.wait_until_started()
        say(f"Collecting from {broker} into {store}")
        stop.wait()
