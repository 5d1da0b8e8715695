"""Acting on a head, so that the next page already shows what came of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from milkspec.console.state import ConsoleState
from milkspec.fleet.remote import RemoteHead

_SHOWN = ("needs", "model", "limits", "hold")
_WAIT_S = 3
_LOOK_S = 0.01


@contextmanager
def acting_on(console: ConsoleState, head: str) -> Iterator[RemoteHead]:
    with console.reach(head) as remote:
        yield remote
        await_published_status(console, remote)


def await_published_status(console: ConsoleState, remote: RemoteHead) -> None:
    """Pages show the status that a head publishes, which comes a moment after its reply."""
    replied, deadline = remote.status(), time.monotonic() + _WAIT_S
    while time.monotonic() < deadline:
        published = console.screen(remote.name).status
        if published and all(published.get(key) == replied.get(key) for key in _SHOWN):
            return
        time.sleep(_LOOK_S)
