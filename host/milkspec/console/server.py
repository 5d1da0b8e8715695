"""Where the console listens, and the web server behind it."""

import errno
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from milkspec.connection import is_loopback
from milkspec.console.access import Access
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from milkspec_models.atomic import PRIVATE, write_atomically
from milkspec_models.options import with_terminal_hint

DEFAULT_PORT = 8265
_EVERYWHERE = ("0.0.0.0", "::")
_MAX_CONNECTIONS = 500


@dataclass(frozen=True)
class Address:
    """With no `port`, the default one or, if that is taken, any free one."""

    host: str = "127.0.0.1"
    port: int | None = None
    names: tuple[str, ...] = ()
    certificate: Path | None = None
    key: Path | None = None

    @property
    def is_private(self) -> bool:
        """A further name means a proxy in front, and so visitors from elsewhere."""
        return is_loopback(self.host) and not self.names

    def known_as(self) -> list[str]:
        own = socket.gethostname()
        return [] if self.is_private else [self.host, own, f"{own}.local", *self.names]

    def check(self, access: Access) -> None:
        if not self.is_private and not access.has_password:
            raise MilkspecError(
                "Beyond this computer the console needs a password: choose one at the link that "
                "plain `milkspec serve` prints, or with `milkspec serve --set-password`."
            )
        if self.key and not self.certificate:
            raise MilkspecError("--key goes with --certificate.")
        if self.certificate:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.key, password="")
            except OSError:
                raise MilkspecError(
                    "Give --certificate and its unencrypted --key as files in PEM form."
                ) from None

    def secured(self, home: Home) -> Self:
        """With a certificate of the home's own, if the password would cross a network without."""
        if self.certificate or is_loopback(self.host):
            return self
        kept = home.private_folder("console") / "identity.pem"
        if not kept.exists():  # made once, so that a browser asks about it once
            from milkspec.broker.certificates import Identity

            names = [name for name in self.known_as() if name.isascii()]
            own = Identity.new_authority().issue(names, "milkspec console")
            write_atomically(kept, own.certificate + own.key, PRIVATE)
        return replace(self, certificate=kept)

    def listen(self) -> socket.socket:
        port = DEFAULT_PORT if self.port is None else self.port
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, port), family=family)
        except (OSError, OverflowError, TypeError) as error:
            if self.port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
                return socket.create_server((self.host, 0), family=family)
            raise with_terminal_hint(
                MilkspecError(f"Cannot listen on {self.host}, port {port}, which may be in use."),
                "Choose another --host or --port.",
            ) from error

    def url(self, listener: socket.socket) -> str:
        host = socket.gethostname() if self.host in _EVERYWHERE else self.host
        host = f"[{host}]" if ":" in host else host
        return f"{'https' if self.certificate else 'http'}://{host}:{listener.getsockname()[1]}/"


@contextmanager
def web_server(app: ASGIApp, address: Address, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        app,
        log_level="error",
        lifespan="off",
        ws="none",
        server_header=False,
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_graceful_shutdown=3,
        ssl_certfile=address.certificate,
        ssl_keyfile=address.key,
    )
    server = uvicorn.Server(config)
    # Connections inherit this; without it a small page waits 40 ms behind its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    thread = threading.Thread(target=server.run, args=[[listener]], name="console", daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise MilkspecError("The console's web server did not start.")
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(10)
