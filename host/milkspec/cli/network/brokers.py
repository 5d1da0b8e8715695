"""Running a broker, and putting a head on one."""

import shlex
from pathlib import Path

from milkspec.broker.embedded import embedded_broker
from milkspec.cli.options.fleet import BrokerOptions
from milkspec.cli.options.home import HomePath
from milkspec.connection import DEFAULT_URL, Broker, is_loopback
from milkspec.fleet.bridge import relay
from milkspec.fleet.enrolment import install_command
from milkspec.fleet.home import Home
from milkspec.fleet.links import cable_link
from milkspec.fleet.logins import set_up_mosquitto
from milkspec.output.terminal import say
from milkspec_head.ports.signals import stop_on_signal


def broker(*, port: int | None = None, home: HomePath = None) -> None:
    """Run a broker for this computer alone, until Ctrl-C.

    It has no logins, so other computers cannot reach it. For them, use `milkspec mosquitto`.

    Args:
        port: The TCP port to listen on. By default the one that the heads use, or else 1883.
    """
    if port is None:
        theirs = Home.at(home).broker()
        if theirs.tls or not is_loopback(theirs.host):
            say(f"The heads use {theirs}, so they will not reach this broker.")
            theirs = Broker.from_url(DEFAULT_URL)
        port = theirs.port
    stop = stop_on_signal()
    with embedded_broker(port) as address:
        say(f"Listening on {address}")
        stop.wait()


def mosquitto(
    host: str | None = None,
    *,
    port: int | None = None,
    install_at: Path | None = None,
    plugins: Path | None = None,
    home: HomePath = None,
) -> None:
    """Set up Mosquitto with TLS and a login for each head.

    You can run it again at any time, and the heads keep their logins.

    Args:
        host: The address or DNS name at which the heads find the broker. Needed the first time.
        port: The TCP port for heads, 8883 at first. All other programs use the next one.
        install_at: The folder that you will copy the files to, for a system's own Mosquitto.
        plugins: The folder of mosquitto_acl_file.so, for Mosquitto 2.1 on another computer.
    """
    own = Home.at(home)
    done = set_up_mosquitto(own, host, port, install_at, plugins)
    say(f"Wrote {done.folder}")
    say(f"Home Assistant and other readers use {done.reader}, with ca.pem and reader.txt there.")
    if done.installed_at:
        say(f"Copy it to {done.installed_at} for Mosquitto's user, and restart Mosquitto.")
    else:
        say("Start the broker, or restart it, with:")
        print(f"mosquitto -c {shlex.quote(str(done.config))}")
    if done.changed_heads:
        say(f"These heads have a new login or address: {', '.join(done.changed_heads)}. Install:")
    for name in done.changed_heads:
        print(install_command(own, name))


def bridge(port: str, *, head: str | None = None, options: BrokerOptions = BrokerOptions()) -> None:
    """Connect a head on a USB cable to the broker, until Ctrl-C.

    Args:
        port: The head's USB or serial port, such as /dev/ttyACM0.
        head: The head's name. Not needed if only one is enrolled.
    """
    home = options.open_home()
    name = home.choose_head(head)
    with cable_link(port) as link, options.connect(name) as connection:
        say(f"Relaying {name} between {port} and {connection.broker}")
        relay(link, connection, name, home.signer_of(name), stop_on_signal())
