"""Letting phones in from the Set-up page, while the console itself listens only on loopback."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import psutil
from starlette.types import ASGIApp

from milkspec.connection import is_loopback
from milkspec.console.access import Access
from milkspec.console.server import Address, web_server
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError


def network_addresses() -> list[str]:
    """This computer's IPv4 addresses on the networks that are up."""
    is_up = {name: stats.isup for name, stats in psutil.net_if_stats().items()}
    return [
        each.address
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if is_up.get(name) and each.family == socket.AF_INET and not is_loopback(each.address)
    ]


class Phones:
    """A second listener, on the next port: HTTPS only, and never without the password."""

    def __init__(self, home: Home, access: Access, address: Address) -> None:
        self._home, self._access = home, access
        self.is_offered = address.is_private
        """If not, the console was started for other computers already."""
        self.port: int | None = None
        """None while phones are shut out."""
        self._address = address
        self._choice = home.path / "console" / "phones-are-let-in"
        self._lock = threading.Lock()
        self._server = ExitStack()

    @contextmanager
    def running(self, app: ASGIApp, console_port: int) -> Iterator[None]:
        self._app = app
        self._next_port = 0 if self._address.port == 0 else console_port + 1
        with self._server:
            if self._choice.exists():
                with suppress(MilkspecError):  # Set-up shows them shut out, and its button says why
                    self.let_in()
            yield

    def urls(self) -> list[str]:
        return [f"https://{address}:{self.port}" for address in network_addresses()]

    def let_in(self) -> None:
        if not (self.is_offered and self._access.has_password):
            raise MilkspecError("Phones can be let in only from a console that has a password.")
        with self._lock:
            if self.port is not None:
                return
            address = replace(self._address, host="0.0.0.0", port=self._next_port)
            address = address.secured(self._home)
            listener = self._server.enter_context(address.listen())
            self._server.enter_context(web_server(self._app, address, listener))
            self.port = listener.getsockname()[1]
            (self._home.private_folder("console") / self._choice.name).touch()

    def shut_out(self) -> None:
        with self._lock:
            self._choice.unlink(missing_ok=True)
            self.port = None
            self._server.close()
