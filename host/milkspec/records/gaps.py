"""Which of a head's results have not arrived, and whether they still can."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from milkspec.records.database import upsert
from milkspec.records.schema import journals

Ranges = list[tuple[int, int]]  # in order, each with its first and last number


@dataclass(frozen=True)
class Gap:
    head: str
    journal: str
    first: int
    last: int
    lost: bool
    """The head no longer has these: it was wiped or damaged, or needed their room."""

    @property
    def size(self) -> int:
        return self.last - self.first + 1


@dataclass
class Ledger:
    """What is known of one journal of an enrolled head."""

    head: str
    journal: str
    highest: int = 0
    """The highest number that is known to have been given."""
    kept_from: int = 1
    """The head has given up the results before this one."""
    missing: Ranges = field(default_factory=list)
    given_up: Ranges = field(default_factory=list)
    """The part of `missing` that the head has been asked for in vain."""

    def expect(self, sequence: int) -> None:
        if sequence > self.highest:
            self.missing = joined([*self.missing, (self.highest + 1, sequence)])
            self.highest = sequence

    def receive(self, sequences: Iterable[int]) -> None:
        received = joined((sequence, sequence) for sequence in sequences)
        self.expect(received[-1][1])
        self.missing = _without(self.missing, received)
        self.given_up = _without(self.given_up, received)

    def give_up(self, ranges: Ranges) -> None:
        still_missing = _without(self.missing, _without(self.missing, ranges))
        self.given_up = joined(self.given_up + still_missing)

    def gaps(self) -> list[Gap]:
        awaited = _without(self.missing, joined([(0, self.kept_from - 1), *self.given_up]))
        parts = [(*part, False) for part in awaited]
        parts += [(*part, True) for part in _without(self.missing, awaited)]
        return [Gap(self.head, self.journal, *part) for part in sorted(parts)]


class Ledgers:
    """The journals of some heads, or of all, within one transaction."""

    def __init__(self, connection: Connection, heads: Iterable[str] | None = None) -> None:
        self._connection = connection
        query = select(journals).order_by(*journals.primary_key)
        if heads is not None:
            query = query.where(journals.c.head.in_(set(heads)))
        self._ledgers = {
            (head, journal): Ledger(head, journal, highest, kept_from, *map(joined, ranges))
            for head, journal, highest, kept_from, *ranges in connection.execute(query)
        }

    def of(self, head: str, journal: str) -> Ledger:
        return self._ledgers.setdefault((head, journal), Ledger(head, journal))

    def note_results(self, results: Iterable[dict[str, Any]]) -> None:
        by_journal = defaultdict(list)
        for result in results:
            by_journal[result["head"], result["journal"]].append(result["sequence"])
        for journal, sequences in by_journal.items():
            self.of(*journal).receive(sequences)

    def note_status(self, head: str, journal: str, first: int, last: int) -> None:
        """The head holds `first` to `last` of this journal, and nothing of any other."""
        for (name, _), ledger in self._ledgers.items():
            if name == head:
                ledger.kept_from = ledger.highest + 1
        current = self.of(head, journal)
        current.kept_from = first
        current.expect(last)

    def gaps(self) -> list[Gap]:
        return [gap for ledger in self._ledgers.values() if ledger.missing for gap in ledger.gaps()]

    def save(self) -> None:
        upsert(self._connection, journals, [vars(ledger) for ledger in self._ledgers.values()])


def joined(ranges: Iterable[tuple[int, int]]) -> Ranges:
    runs: Ranges = []
    for first, last in sorted(ranges):
        if runs and first <= runs[-1][1] + 1:
            runs[-1] = (runs[-1][0], max(last, runs[-1][1]))
        else:
            runs.append((first, last))
    return runs


def _without(ranges: Ranges, taken: Ranges) -> Ranges:
    left: Ranges = []
    cuts = taken[::-1]
    for first, last in ranges:
        while cuts and cuts[-1][0] <= last:
            start, end = cuts[-1]
            if start > first:
                left.append((first, start - 1))
            first = max(first, end + 1)
            if end > last:
                break
            cuts.pop()
        if first <= last:
            left.append((first, last))
    return left
