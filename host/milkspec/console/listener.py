"""Joins a centre to the collector's connection, however often that is made anew."""

from collections.abc import Iterator
from contextlib import contextmanager

from milkspec.connection import Connection
from milkspec.console.centre import TOPICS, Centre
from milkspec.records.collector import Collector


class CollectorListener:
    """A listener for `Collecting`."""

    def __init__(self, centre: Centre) -> None:
        self._centre = centre

    @contextmanager
    def joined(self, line: Connection, collector: Collector) -> Iterator[None]:
        collector.subscribe(self._centre.hear_record)
        with line.follow(self._centre.hear, *TOPICS):
            self._centre.connection, self._centre.collector = line, collector
            yield

    def broker_is(self, problem: str | None) -> None:
        if problem is None:
            self._centre.broker_problem = None
        elif self._centre.broker_problem is None:
            self._centre.lose_broker(problem)
        else:
            self._centre.broker_problem = problem
