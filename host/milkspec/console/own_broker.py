"""The home's broker, which the console runs itself when nothing else does."""

import logging
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from milkspec.broker.embedded import embedded_broker
from milkspec.connection import DEFAULT_URL, Broker
from milkspec.console.periodic import periodically
from milkspec.fleet.home import Home
from milkspec.fleet.logins import own_config
from milkspec_head.errors import MilkspecError

log = logging.getLogger(__name__)

_LOOK_S = 0.5
_RESTART_S = 5


def mosquitto_program() -> str | None:
    return shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")  # Debian's place


class OwnBroker:
    """The embedded broker stands in for the default one, and Mosquitto serves the home's set-up.

    Whether to start one is decided only when the settings change. Otherwise it could take the
    port of somebody's own broker while that restarts.
    """

    def __init__(self, home: Home, named: Broker | None = None) -> None:
        self._home = home
        self.is_named = named is not None
        self.address = named or home.broker()
        self._mosquitto_process: subprocess.Popen[bytes] | None = None
        self._log = home.path / ".mosquitto.log"

    @property
    def runs_mosquitto(self) -> bool:
        return self._mosquitto_process is not None

    @property
    def problem(self) -> str | None:
        """Mosquitto's own last words, if it has stopped by itself."""
        process = self._mosquitto_process
        if process is None or process.poll() is None:
            return None
        last_line = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        return f"Mosquitto has stopped, and will be started again. It said: {last_line}"

    @contextmanager
    def running(self) -> Iterator[None]:
        if self.is_named:
            yield
            return
        started, edition, started_s = ExitStack(), self._edition(), time.monotonic()

        def look() -> None:
            nonlocal edition, started_s
            with suppress(MilkspecError, OSError):  # the settings are being written
                has_died = self.problem and time.monotonic() - started_s > _RESTART_S
                if (found := self._edition()) != edition or has_died:
                    started.close()
                    edition, self.address, started_s = found, found[0], time.monotonic()
                    started.enter_context(self._started())

        started.enter_context(self._started())
        with started, periodically(look, _LOOK_S):
            yield

    def _edition(self) -> tuple[Broker, int | None]:
        """The host's login is saved last whenever Mosquitto's files are written."""
        login = self._home.broker_file
        return self._home.broker(), login.stat().st_mtime_ns if login.exists() else None

    def _started(self) -> AbstractContextManager[object]:
        return self._mosquitto() if own_config(self._home) else default_broker(self.address)

    @contextmanager
    def _mosquitto(self) -> Iterator[None]:
        program = mosquitto_program()
        if program is None or not _is_free(self.address.port):
            yield
            return
        command = [program, "-c", str(own_config(self._home))]
        # In a session of its own, so that Ctrl-C lets the console leave it in good order.
        with (
            self._log.open("wb") as output,
            subprocess.Popen(command, stderr=output, start_new_session=True) as process,
        ):
            self._mosquitto_process = process
            try:
                yield
            finally:
                self._mosquitto_process = None
                process.terminate()


@contextmanager
def default_broker(broker: Broker, default_url: str = DEFAULT_URL) -> Iterator[None]:
    """Stand in for the broker if it is the default one and nothing has its port."""
    with ExitStack() as stack:
        if broker == Broker.from_url(default_url):
            with suppress(MilkspecError):
                stack.enter_context(embedded_broker(broker.port))
                log.warning("No broker was running, so the embedded one listens on %s", broker)
        yield


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
