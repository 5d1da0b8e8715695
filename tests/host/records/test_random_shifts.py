"""Random shifts on a real head, against an operator's notebook that is kept apart.

The head, its journal, its panel, the signed commands and the store are the real ones. Time is the
emulated chip's, so that a night passes in a moment and every run of a seed is the same.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from milkspec.connection import Message
from milkspec.fleet import remote
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.keyring import Keyring
from milkspec.records.collector.batch import BatchReader
from milkspec.records.collector.queue import Heard
from milkspec.records.corrections import Amendment, correct_delivery
from milkspec.records.heads import Report
from milkspec.records.lookups import key_of
from milkspec.records.register import merge_suppliers
from milkspec.records.selection import Selection
from milkspec_head.errors import FaultError
from milkspec_head.panel import Panel
from tests.heads import Bench, PowerCut, quick_model
from tests.records import rows

EVENING = datetime(2026, 3, 1, 22, 30, tzinfo=UTC)
SPELLINGS = ("F{:03}", "f{}", "F {:02} ")
UNLIKE_MILK = [0.05, 0.9] * 9  # so that the head asks for a retest
CUTS = ("none", "none", "none", "power", "command", "reply", "broker", "echo")


@dataclass
class Can:
    farmer: int
    litres: float
    milk: str
    shift: tuple[str, str]
    sequence: int
    void: bool = False


class Intake:
    def __init__(self, home, store, seed):
        self.random, self.store, self.notebook = random.Random(seed), store, []
        self.merged = {}
        self._typed = b""
        settings = enrol_head(home, "desk")
        self.bench = Bench(make_panel=lambda clock: Panel(clock, str, self), **settings)
        self.head = remote.RemoteHead(settings, self)
        self._reader = BatchReader(Keyring(home))
        self._collected, self._in_transit, self._lost_replies = 0, [], 0

    def now_s(self):
        return EVENING.timestamp() + self.bench.clock.now_us() / 1e6

    def wait(self, seconds):
        self.bench.clock.sleep_us(int(seconds * 1e6))

    def read(self, size):
        piece, self._typed = self._typed[:size], self._typed[size:]
        return piece

    def send(self, topic, payload):
        self.bench.send(topic, payload)

    def receive(self, timeout_s):
        try:
            message = self.bench.receive(timeout_s)
        except PowerCut:
            message = self.reboot()
        if message and b'"result"' in message[1] and self._lost_replies:
            self._lost_replies, message = self._lost_replies - 1, None
        if message is None:
            self.wait(timeout_s)
        return message

    def reboot(self):
        self.collect()
        self.bench.boot()
        self._collected = 0

    def collect(self, lost_share=0.0):
        """Results are lost, doubled, held up and shuffled on their way."""
        published = self.bench.pipe.published[self._collected :]
        self._collected += len(published)
        self._in_transit += [
            Message("milkspec/desk/result", payload, False)
            for topic, payload, _ in published
            for _ in range(self.random.choice((1, 1, 2)))
            if topic == "result" and self.random.random() >= lost_share
        ]

    def store_some(self, share):
        self.random.shuffle(self._in_transit)
        count = round(share * len(self._in_transit))
        arriving, self._in_transit = self._in_transit[:count], self._in_transit[count:]
        moment = datetime.fromtimestamp(self.now_s(), UTC)
        batch = self._reader.read(Heard(message, moment) for message in arriving)
        assert not batch.refused
        self.store.add(batch.arrivals)

    def catch_up(self):
        """As the collector does: tell the store the head's status, and ask for what it lacks."""
        self.bench.settle()
        self.collect()
        self.store_some(1)
        for _ in range(100):
            self.store.add(reports=[Report("desk", True, self.head.status())])
            if not (gaps := self.store.gaps()):
                return
            for gap in gaps[:8]:
                self.head.resend(gap.first, gap.last)
            self.bench.settle()
            self.collect()
            self.store_some(1)
        raise AssertionError(gaps)

    def measure(self, **details):
        """From the console, with a cut in mid-measurement. With no answer, the operator repeats."""
        cut = self.random.choice(CUTS)
        if cut == "power":
            self.bench.settle()
            self.bench.flash.cut_at = self.bench.flash.writes + self.random.randint(1, 2)
            self.bench.flash.torn = self.random.choice((0, 0.5, 1))
        self._lost_replies = self.random.choice((1, 99)) if cut == "reply" else 0
        copies = {"command": (0, 0, 1), "echo": (2,)}.get(cut, (1,))
        self.bench.mangle = lambda message: [message] * self.random.choice(copies)
        while True:
            try:
                self._fill_holder()
                result = self.head.measure(work_s=5, **details)
                break
            except FaultError as fault:
                assert fault.code in ("not_measured", "outcome_unknown", "no_answer")
                self._lost_replies = 0
        self.bench.mangle, self.bench.flash.cut_at = lambda message: [message], None
        self.bench.settle()
        self.collect(lost_share=cut == "broker")
        return result["sequence"]

    def scan(self, line):
        """At the head. The scanner may read the barcode twice."""
        self.head.status()
        self._fill_holder()
        self.wait(2)
        self._typed = f"{line}\n".encode() * self.random.choice((1, 1, 2))
        self.bench.settle()
        return self.bench.analyser.journal.last

    def _fill_holder(self):
        self.bench.holder.tubes.clear()
        self.bench.holder.tubes.extend([UNLIKE_MILK] * (self.random.random() < 0.3))

    def spelling(self, farmer):
        return self.random.choice(SPELLINGS).format(farmer)

    def new_can(self):
        if (minute := self.now_s() // 60 % 720) >= 715:  # the notebook must be sure of the shift
            self.wait(60 * (720 - minute))
        moment = datetime.fromtimestamp(self.now_s(), UTC)
        shift = str(moment.date()), "morning" if moment.hour < 12 else "evening"
        farmer, litres = self.random.randint(1, 6), self.random.randint(2, 160) / 4
        milk, typed = self.random.choice(("cow", "buffalo")), self.spelling(farmer)
        if self.random.random() < 0.3:
            sequence = self.scan(f"{typed}*{litres}*{milk}*new")
        else:
            can = f"can-{len(self.notebook)}"
            sequence = self.measure(supplier=typed, litres=litres, milk=milk, delivery=can)
        self.notebook.append(Can(farmer, litres, milk, shift, sequence))

    def retest(self):
        can = self.random.choice(self.notebook)
        if self.random.random() < 0.3:
            can.sequence = self.scan(f"*retest {can.sequence}")
        else:
            can.sequence = self.measure(retest_of=can.sequence)

    def correct(self):
        can = self.random.choice(self.notebook)
        if not (found := self.store.records(Selection(sequence=can.sequence))):
            return
        what = self.random.choice(("litres", "supplier", "void"))
        if what == "litres":
            can.litres += 1
            amendment = Amendment(litres=can.litres)
        elif what == "void":
            can.void = not can.void
            amendment = Amendment(void=can.void)
        else:
            can.farmer = 7 + len(self.notebook) + self.random.randrange(10**6)
            amendment = Amendment(supplier=self.spelling(can.farmer))
        correct_delivery(self.store, found[0], amendment, "Asha", "A slip")

    def merge(self):
        self.catch_up()
        known = {can.farmer for can in self.notebook} - self.merged.keys()
        if len(known) > 1 and not self.merged:
            gone, kept = self.random.sample(sorted(known), 2)
            merge_suppliers(
                self.store, self.spelling(gone), self.spelling(kept), "Asha", "One farm"
            )
            self.merged[gone] = kept

    def work(self, steps):
        self.new_can()
        actions = [self.new_can, self.retest, self.correct, self.reboot, self.merge]
        for action in self.random.choices(actions, (10, 6, 4, 1, 0.5), k=steps):
            self.wait(self.random.choice((20, 200, 600, 600, 7200)))
            action()
            self.store_some(self.random.choice((0, 0.5, 1)))
        self.catch_up()


def added_up(entries):
    counts, litres = Counter(), Counter()
    for key, deliveries, amount in entries:
        counts[key] += int(deliveries)
        litres[key] += float(amount)
    return +counts, +litres


@pytest.mark.parametrize("seed", range(int(os.environ.get("MILKSPEC_SEEDS", 3))))
def test_every_total_agrees_with_the_notebook(seed, home, store, milkspec, monkeypatch):
    intake = Intake(home, store, seed)
    monkeypatch.setattr(remote, "time", SimpleNamespace(time=intake.now_s, monotonic=intake.now_s))
    intake.head.read_white()
    push_model(home, intake.head, quick_model())
    intake.work(steps=60)

    def printed(*command):
        return rows(milkspec(*command, "--zone", "UTC"))

    def noted(key):
        return added_up((key(can), 1, can.litres) for can in intake.notebook if not can.void)

    def summed(table, key):
        return added_up((key(row), row.get("deliveries", 1), row["litres"]) for row in table)

    by_supplier = noted(lambda can: f"F{intake.merged.get(can.farmer, can.farmer)}")
    standing = [row for row in printed("records") if row["superseded"] == "False"]
    for table in (printed("summary", "suppliers"), printed("records", "--deliveries"), standing):
        assert summed(table, lambda row: key_of(row["supplier"])) == by_supplier
    by_shift = noted(lambda can: can.shift)
    assert summed(printed("summary"), lambda row: (row["day"], row["shift"])) == by_shift
    by_milk = noted(lambda can: (*can.shift, can.milk))
    table = printed("summary", "milk")
    assert summed(table, lambda row: (row["day"], row["shift"], row["milk"])) == by_milk
    assert len(by_shift[0]) > 1 and store.count() == intake.bench.analyser.journal.last
    assert "All agree" in milkspec("audit").err
