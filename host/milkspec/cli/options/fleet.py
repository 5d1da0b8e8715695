"""The options of every command that talks to a broker or a head."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.home import HomePath
from milkspec.connection import Broker, Connection
from milkspec.fleet.home import Home
from milkspec.fleet.links import cable_link
from milkspec.fleet.remote import RemoteHead, reach
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class BrokerOptions:
    home: HomePath = None

    broker: Annotated[str | None, Parameter(env_var="MILKSPEC_BROKER")] = None
    "An mqtt:// or mqtts:// URL. By default the one that the heads were enrolled with."

    ca_file: Path | None = None
    "The authority behind an mqtts:// broker's certificate, in PEM form."

    def open_home(self) -> Home:
        return Home.at(self.home)

    def named_broker(self) -> Broker | None:
        if self.ca_file and not self.broker:
            raise MilkspecError("--ca-file goes with --broker.")
        return Broker.from_url(self.broker, self.ca_file) if self.broker else None

    def connect(self, head: str | None = None) -> Connection:
        return Connection(self.named_broker() or self.open_home().broker(head))


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class HeadOptions(BrokerOptions):
    head: str | None = None
    "The head's name. Not needed if only one is enrolled."

    port: str | None = None
    "The USB or serial port of a head on a cable, such as /dev/ttyACM0. It is not a TCP port."

    timeout: float = 15
    "Seconds to wait for the head to answer."

    @contextmanager
    def reach(self) -> Iterator[RemoteHead]:
        home = self.open_home()
        name = home.choose_head(self.head)
        if self.port:
            with cable_link(self.port) as link:
                yield RemoteHead(home.settings_of(name), link, self.timeout)
        else:
            with self.connect(name) as connection, reach(home, connection, name, self.timeout) as h:
                yield h

    def on_each(self, act: Callable[[RemoteHead], str], every: bool) -> None:
        """Act on the head, or on every head, and print each outcome. One failure stops no other."""
        heads = self.open_home().heads()
        if every and (self.head or self.port):
            raise MilkspecError("--all goes without --head and --port.")
        if not every or not heads:
            with self.reach() as head:
                print(f"{head.name}: {act(head)}", flush=True)
            return
        failed = []
        for name in heads:
            try:
                replace(self, head=name).on_each(act, every=False)
            except MilkspecError as error:
                say(str(error))
                failed.append(name)
        if failed:
            raise MilkspecError(f"That failed on {', '.join(failed)}.")
