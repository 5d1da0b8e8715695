"""A Pi's head in a thread of this process."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from milkspec.emulated_head.holder import Holder
from milkspec.fleet.home import Home
from milkspec_head.interfaces import Settings
from milkspec_head.ports import linux


def emulated_data(home: Home, name: str) -> Path:
    """Its own folder, so that an emulated white reference never reaches a real head."""
    return home.private_folder("emulated", name, "data")


def run_emulated(
    home: Home, settings: Settings, holder: Holder, stop: threading.Event, attended: bool
) -> None:
    data = emulated_data(home, settings["head"])
    unwired = settings | {"pins": {}, "scanner": None}
    linux.run(unwired, data, stop, emulated=(holder.sensor, holder.place), attended=attended)


@contextmanager
def cpython_head(home: Home, name: str, holder: Holder) -> Iterator[None]:
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_emulated, home, home.settings_of(name), holder, stop, False)
        try:
            with suppress(TimeoutError):
                running.result(0.05)  # so that a head that cannot start says why
            yield
        finally:
            stop.set()
            running.result()
