"""Tracks which of a head's results have not arrived, and whether they can still be fetched.

A journal numbers its results, but a card that is restored or cloned gives the same numbers again.
So each boot, which no copy can share, has a ledger too. The journal's ledger covers boots that are
still unknown, and heads whose firmware gives no boot ID.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, select

from milkspec.fleet.results import Result, Status
from milkspec.records.database import upsert
from milkspec.records.ranges import Ranges, joined, without
from milkspec.records.schema import boots, journals

_ENDLESS = 2**31


@dataclass(frozen=True)
class Gap:
    head: str
    journal: str
    first: int
    last: int
    lost: bool
    """The head no longer has these: it was wiped, restored or damaged, or reused the space."""
    boot: str | None = None

    @property
    def size(self) -> int:
        return self.last - self.first + 1


@dataclass
class Ledger:
    head: str
    journal: str
    highest: int = 0
    """The highest number that is known to have been given."""
    missing: Ranges = field(default_factory=list)
    given_up: Ranges = field(default_factory=list)
    """The part of `missing` that the head did not send when asked, or cannot have."""

    def __post_init__(self) -> None:
        self.missing, self.given_up = joined(self.missing), joined(self.given_up)  # from JSON

    def expect(self, sequence: int) -> None:
        if sequence > self.highest:
            self.missing = joined([*self.missing, (self.highest + 1, sequence)])
            self.highest = sequence

    def receive(self, sequences: Iterable[int]) -> None:
        received = joined((sequence, sequence) for sequence in sequences)
        self.expect(received[-1][1])
        self.missing = without(self.missing, received)
        self.given_up = without(self.given_up, received)

    def give_up(self, ranges: Ranges) -> None:
        still_missing = without(self.missing, without(self.missing, ranges))
        self.given_up = joined(self.given_up + still_missing)

    def gaps(self, kept_from: int, ignored: Ranges) -> list[Gap]:
        missing = without(self.missing, ignored)
        awaited = without(missing, joined([(0, kept_from - 1), *self.given_up]))
        parts = [(*part, False) for part in awaited]
        parts += [(*part, True) for part in without(missing, awaited)]
        return [Gap(self.head, self.journal, *part) for part in parts]


@dataclass
class JournalLedger(Ledger):
    kept_from: int = 1
    """The head has deleted the results before this one."""


@dataclass(kw_only=True)
class Boot(Ledger):
    """From one power-up of a head to the next."""

    boot: str
    first: int
    """The lowest number that is known to be its own."""
    started: datetime | None = None
    """When it started, estimated from the last status that arrived live."""
    uptime_s: int | None = None
    """Of that status."""

    @property
    def last_heard(self) -> datetime | None:
        return self.started and self.started + timedelta(seconds=self.uptime_s or 0)

    @property
    def lacking(self) -> Ranges:
        return without(self.missing, [(0, self.first - 1)])


class Ledgers:
    """The journals of some heads, or of all, within one transaction."""

    def __init__(self, connection: Connection, heads: Iterable[str] | None = None) -> None:
        self._connection = connection
        names = None if heads is None else set(heads)
        query = select(journals).where(*([] if names is None else [journals.c.head.in_(names)]))
        self._journals = {
            (row.head, row.journal): JournalLedger(**row._asdict())
            for row in connection.execute(query)
        }
        self._boots: dict[tuple[str, str], Boot] = {}
        self._load(boots.c.has_gaps, *([] if names is None else [boots.c.head.in_(names)]))

    def boot_of(self, message: Result | Status) -> Boot | None:
        """For a result or a status that has been noted."""
        return self._boots.get((message["head"], message.get("boot") or ""))

    def knows_journal(self, status: Status) -> bool:
        return (status["head"], status["journal"]) in self._journals

    def look_up(self, messages: Iterable[Result | Status]) -> None:
        """Load the boots that these name, in one query. Call before noting them."""
        named = {message.get(key) for message in messages for key in ("boot", "previous_boot")}
        if named := named - {None}:
            self._load(boots.c.boot.in_(named))

    def note_results(self, results: Iterable[Result]) -> None:
        together = defaultdict(list)
        for result in results:
            together[result["head"], result["journal"], result.get("boot")].append(result)
        for (head, journal, _), theirs in together.items():
            sequences = [result["sequence"] for result in theirs]
            self._journal(head, journal).receive(sequences)
            if boot := self._note_boot(theirs[0]):
                boot.receive(sequences)

    def note_status(self, status: Status, went_back: bool) -> None:
        """Note a status. The head holds only the results that it reports for this journal."""
        head, last = status["head"], status["last_sequence"]
        for journal in self._journals.values():
            if journal.head == head:
                journal.kept_from = journal.highest + 1
        current = self._journal(head, status["journal"])
        current.kept_from = status["first_sequence"]
        current.expect(last)
        if boot := self._note_boot(status):
            boot.expect(last)
            for other in self._boots_of(current):
                if other is not boot:  # whatever it had under these numbers is gone
                    other.give_up([(boot.first, _ENDLESS)])
        elif went_back:
            current.give_up([(last + 1, _ENDLESS)])
            current.highest = last

    def give_up(self, head: str, journal: str, ranges: Ranges) -> None:
        ledger = self._journal(head, journal)
        for each in (ledger, *self._boots_of(ledger)):
            each.give_up(ranges)

    def gaps(self) -> list[Gap]:
        found: list[Gap] = []
        told: dict[tuple[str, str], Ranges] = defaultdict(list)
        for boot in self._boots.values():
            kept_from = self._journal(boot.head, boot.journal).kept_from
            own = boot.gaps(kept_from, [(0, boot.first - 1)])
            found += [replace(gap, boot=boot.boot) for gap in own]
            told[boot.head, boot.journal] += boot.lacking
        for key, journal in self._journals.items():
            found += journal.gaps(journal.kept_from, joined(told[key])) if journal.missing else []
        return sorted(found, key=lambda gap: (gap.head, gap.journal, gap.first))

    def save(self) -> None:
        upsert(self._connection, journals, [vars(each) for each in self._journals.values()])
        rows = [vars(boot) | {"has_gaps": bool(boot.lacking)} for boot in self._boots.values()]
        upsert(self._connection, boots, rows)

    def _load(self, *conditions: ColumnElement[bool]) -> None:
        columns = (column for column in boots.c if column is not boots.c.has_gaps)
        for row in self._connection.execute(select(*columns).where(*conditions)):
            self._boots.setdefault((row.head, row.boot), Boot(**row._asdict()))

    def _journal(self, head: str, journal: str) -> JournalLedger:
        return self._journals.setdefault((head, journal), JournalLedger(head, journal))

    def _boots_of(self, journal: JournalLedger) -> list[Boot]:
        key = journal.head, journal.journal
        return [boot for boot in self._boots.values() if (boot.head, boot.journal) == key]

    def _note_boot(self, message: Result | Status) -> Boot | None:
        """Note a boot and the one before it, so that results missing from that one are noticed."""
        name, first = message.get("boot"), message.get("boot_first")
        if not (name and first):
            return None
        if (previous := message.get("previous_boot")) and first > 1:
            self._boot(message, previous, first - 1).expect(first - 1)
        return self._boot(message, name, first)

    def _boot(self, message: Result | Status, name: str, holds: int) -> Boot:
        new = Boot(message["head"], message["journal"], boot=name, first=holds)
        boot = self._boots.setdefault((new.head, name), new)
        boot.first = min(boot.first, holds)
        return boot
