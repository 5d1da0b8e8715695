"""Whether any result is lost, doubled or misdated when faults come two at a time.

Four heads send 10,000 simulated results through `milkspec serve`, and a ledger is kept apart. Every
pair of twelve faults is done once: a cloned or a restored card, a deleted or an emptied journal
file, a power cut, a wrong clock, a flood, a damaged key, a full disk, a frozen or a killed broker,
and a killed console.

Between pairs it waits until the collector knows of every result. The results that are listed as
lost were in journal files that the benchmark emptied.
"""

import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations, cycle
from pathlib import Path

from milkspec.records.dating import TOLERANCE
from tests.in_service import LiveHead, ServedCentre
from tests.support import wait_until

RESULTS, HEADS, SEED = 10_000, 4, 1
DAY_S = 86_400


class Soak:
    """Each fault is a context: done to the centre or to one head on entry, and mended on exit."""

    def __init__(self, centre, seed):
        self.centre, self.random = centre, random.Random(seed)
        self.heads = [LiveHead(centre, name) for name in centre.names]
        self.twins, self.measuring = [], list(self.heads)
        self.images = {head: head.image() for head in self.heads}

    @contextmanager
    def kill_serve(self, _):
        self.centre.kill()
        yield
        self.centre.start()

    @contextmanager
    def kill_broker(self, _):
        self.centre.mosquitto.kill()
        yield
        self.centre.mosquitto.start()

    @contextmanager
    def freeze_broker(self, _):
        self.centre.mosquitto.process.send_signal(signal.SIGSTOP)
        yield
        self.centre.mosquitto.process.send_signal(signal.SIGCONT)

    @contextmanager
    def fill_disk(self, _):
        with suppress(ProcessLookupError):  # the other fault has killed it
            self.centre.fill_disk()
        yield
        with suppress(ProcessLookupError):
            self.centre.fill_disk(False)

    @contextmanager
    def flood(self, head):
        until_s = time.monotonic() + 1
        thread = threading.Thread(
            target=self.centre.flood, args=[head.name, lambda: time.monotonic() > until_s]
        )
        thread.start()
        yield
        thread.join()

    @contextmanager
    def damage_key(self, head):
        path = self.centre.home.head_folder(head.name) / "settings.json"
        whole = path.read_text()
        path.write_text(whole.replace('"key": "', '"key": "x'))
        yield
        path.write_text(whole)

    @contextmanager
    def restore_card(self, head):
        head.boot(self.images[head])
        yield

    @contextmanager
    def clone_card(self, head):
        twin = LiveHead(self.centre, head.name, head.image())
        self.twins.append(twin)
        self.measuring.append(twin)
        yield

    @contextmanager
    def delete_journal_document(self, head):
        head.boot({name: kept for name, kept in head.image().items() if "journal-" not in name})
        yield

    @contextmanager
    def empty_a_journal_file(self, head):
        yield
        head.switch_off()
        files = head.image()
        head.boot(files | {max(name for name in files if name.endswith(".journal")): b""})

    @contextmanager
    def set_clock_wrong(self, head):
        head.clock.set_utc(int(time.time()) + self.random.choice((-20, 365)) * DAY_S)
        yield

    @contextmanager
    def cut_power(self, head):
        yield
        head.boot()

    # Those that need a head's settings come first, before its key can be damaged.
    FAULTS = (
        *(clone_card, restore_card, delete_journal_document, empty_a_journal_file, cut_power),
        *(set_clock_wrong, flood, damage_key, fill_disk, freeze_broker, kill_broker, kill_serve),
    )

    def run(self, results):
        pairs = list(combinations(self.FAULTS, 2))
        self.random.shuffle(pairs)
        for number, pair in enumerate(pairs):
            victim = self.random.choice(self.heads)
            share = (number + 1) * results // len(pairs) - number * results // len(pairs)
            with ExitStack() as faults:
                for fault in pair:
                    faults.enter_context(fault(self, victim))
                for _, head in zip(range(share), cycle(self.measuring)):
                    head.measure()
                time.sleep(0.3)
            self.settle()
            if self.random.random() < 0.3:
                self.images[victim] = victim.image()
        return len(pairs)

    def settle(self):
        """Until the collector has each result or knows of it: a card that is then destroyed cannot
        take results with it of which no trace exists anywhere.
        """
        twins = [head for head in self.measuring if head not in self.heads]
        self.measuring = list(self.heads)
        for twin in twins:
            [first] = (head for head in self.heads if head.name == twin.name)
            first.switch_off()
            wait_until(lambda: not self.unaccounted([twin]), 300)  # noqa: B023
            twin.switch_off()
            first.connect()
        wait_until(lambda: not self.unaccounted(self.heads), 300)

    def unaccounted(self, heads):
        """The labels of results that are neither stored nor on the list of those that are lost."""
        time.sleep(0.2)
        lost = [gap for gap in self.centre.store.gaps() if gap.lost]
        stored = self.centre.labels()
        return [
            label
            for head in heads
            for label, (sequence, _, boot) in head.made.items()
            if label not in stored
            and not any(
                gap.head == head.name
                and gap.first <= sequence <= gap.last
                and gap.boot in (boot, None)
                for gap in lost
            )
        ]

    def tally(self):
        heads = self.heads + self.twins
        made = {label: entry for head in heads for label, entry in head.made.items()}
        stored = self.centre.stored()
        counts = Counter(label for label, _ in stored)
        off = [r for x, r in stored if abs(r.time.timestamp() - made[x][1]) > TOLERANCE.seconds]
        lost = [gap for gap in self.centre.store.gaps() if gap.lost]
        return {
            "Made": len(made),
            "Stored": len(counts),
            "Not stored, and listed as lost": len(made.keys() - counts)
            - len(self.unaccounted(heads)),
            "Lost in silence": len(self.unaccounted(heads)),
            "Listed as lost": sum(gap.size for gap in lost),
            "Doubled": counts.total() - len(counts),
            "Dated from other evidence, and marked": sum(r.time_is_estimate for _, r in stored),
            "Misdated, and marked": sum(record.time_is_estimate for record in off),
            "Misdated in silence": sum(not record.time_is_estimate for record in off),
        }


def run(data, results=RESULTS, seed=SEED):
    with tempfile.TemporaryDirectory() as folder, ServedCentre(Path(folder), HEADS) as centre:
        soak, started = Soak(centre, seed), time.monotonic()
        pairs = soak.run(results)
        yield f"Each of {pairs} pairs of faults, in {time.monotonic() - started:.0f} s.\n"
        yield "| Results | Count |"
        yield "|---|--:|"
        tally = soak.tally()
        for name, count in tally.items():
            yield f"| {name} | {count:,} |"
        assert not (tally["Lost in silence"] or tally["Doubled"])
