"""`milkspec mosquitto`"""

import shlex
from pathlib import Path

from milkspec.broker.mosquitto import set_up_mosquitto
from milkspec.fleet.enrolment import install_command
from milkspec.fleet.home import Home
from milkspec.output.terminal import say


def mosquitto(
    host: str | None = None,
    *,
    port: int | None = None,
    install_at: Path | None = None,
    plugins: Path | None = None,
    home: Path | None = None,
) -> None:
    """Write a Mosquitto set-up with TLS and topic rules, and give every head its own login.

    Run it again after enrolling or removing a head. The other heads keep their logins.

    Args:
        host: The address or DNS name at which the heads find the broker. Needed the first time.
        port: The heads' port, 8883 at first. The host and other readers use the next one.
        install_at: The folder that you will copy the files to, for a system's own Mosquitto.
        plugins: The folder of mosquitto_acl_file.so, for Mosquitto 2.1 on another computer.
        home: The host's folder. By default $MILKSPEC_HOME, or one in your user data.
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
