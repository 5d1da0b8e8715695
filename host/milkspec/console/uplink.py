"""Keeps a centre joined to its broker, however often and however long the broker is away."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from milkspec.connection import Broker, Connection
from milkspec.console.centre import TOPICS, Centre
from milkspec.quality.enforcement import rules_enforced
from milkspec.records.collector import Collector
from milkspec.terminal import say
from milkspec_head.errors import MilkspecError

_RETRY_S = 2
_LOOK_S = 0.1


@contextmanager
def uplink(
    centre: Centre, address: Callable[[], Broker], home_assistant: bool = True
) -> Iterator[None]:
    """`address` says where the broker is now."""
    stop = threading.Event()

    def keep_up() -> None:
        said = None
        while not stop.is_set():
            broker = address()
            try:
                with _joined(centre, broker, home_assistant) as lost:
                    if said:
                        say(f"The broker at {broker} is back.")
                    said = None
                    while not lost.is_set() and address() == broker and not stop.wait(_LOOK_S):
                        pass
            except (MilkspecError, OSError) as error:
                centre.lose_broker(str(error))
            if not stop.is_set() and centre.broker_problem != said:
                said = centre.broker_problem
                say(f"{said} Results wait on the heads meanwhile.")
            stop.wait(_RETRY_S)

    thread = threading.Thread(target=keep_up, name="uplink", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(20)


@contextmanager
def _joined(centre: Centre, broker: Broker, home_assistant: bool) -> Iterator[threading.Event]:
    """Yield what is set when the connection is lost."""
    home, store, lost = centre.home, centre.store, threading.Event()

    def lose() -> None:
        lost.set()
        centre.lose_broker(f"The connection to the broker at {broker} is lost.")

    with Connection(broker, lose) as line, rules_enforced(home, store, line) as enforce:
        collector = Collector(home, store, line, home_assistant)
        collector.subscribe(enforce)
        collector.subscribe(centre.hear_record)
        with line.follow(centre.hear, *TOPICS), collector:
            centre.connection, centre.collector, centre.broker_problem = line, collector, None
            yield lost
