"""Joins the console to the collector's connection, however often that is made anew."""

from collections.abc import Iterator
from contextlib import contextmanager

from milkspec.connection import Connection
from milkspec.console.state import TOPICS, ConsoleState
from milkspec.records.collector import Collector


class CollectorListener:
    """A listener for `Collecting`."""

    def __init__(self, console: ConsoleState) -> None:
        self._console = console

    @contextmanager
    def joined(self, line: Connection, collector: Collector) -> Iterator[None]:
        collector.subscribe(self._console.hear_record)
        with line.follow(self._console.hear, *TOPICS):
            self._console.connection, self._console.collector = line, collector
            yield

    def broker_is(self, problem: str | None) -> None:
        if problem is None:
            self._console.broker_problem = None
        elif self._console.broker_problem is None:
            self._console.lose_broker(problem)
        else:
            self._console.broker_problem = problem
