"""Work that the console repeats in the background."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def periodically(
    work: Callable[[], object], every_s: float, max_wait_s: float | None = None
) -> Iterator[None]:
    """On exit, work that has begun is waited for, but no longer than `max_wait_s`."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(every_s):
            work()

    thread = threading.Thread(target=repeat, name=work.__qualname__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(max_wait_s)
