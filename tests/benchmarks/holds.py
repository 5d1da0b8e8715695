"""How often a sound head is put on hold, and how soon one that has drifted is.

A real head on the emulated chip reads a check sample each morning, and once a week 80 honest
deliveries. `suggest` picks from those, an exact lab analyses them, and the real rules decide.
The check sample is one herd's milk, with a new batch every four weeks. A drift shifts every fat
reading by 2 SEP from a random day, and counts as held in time if the hold comes within 14 days.
"""

import json
import tempfile
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import numpy as np

from milkspec.calibration.lab_values import keep_lab_values
from milkspec.calibration.suggestions import suggestions
from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.quality.enforcement import enforce_rules
from milkspec.quality.holds import clear_hold
from milkspec.records.record import Arrival, now
from milkspec.records.store import Store
from milkspec.simulator.appearance import placed, reflectance_of
from milkspec.simulator.herds import Herd, shift_of
from milkspec_head.ports.calendar import format_utc
from milkspec_models.training import train
from tests.centre import Station

SEEDS = range(100, 105)  # the rule was tuned on seeds below 100
SUPPLIERS = 40
BATCH_DAYS = 28  # for which one batch of check sample lasts
DRIFT_SEP = 2
DRIFT_DAYS = 14
DRIFTS_PER_HEAD = 6


class Centre:
    """One head's days, which end before today."""

    def __init__(self, home, store, model, seed, checks=True):
        self.desk = Station(home, store, "desk", model, holder=DairyHolder(home, "desk", seed=seed))
        self.seed, self.checks = seed, checks
        self.hand = np.random.default_rng([seed, 1])
        self.day, self.unstored = 0, []
        midnight = now().astimezone().replace(hour=0, minute=0, second=0)
        self.first_day = midnight - timedelta(days=365)

    def work_a_day(self):
        """Return why the head went on hold, if it did. The hold is then cleared."""
        desk, date = self.desk, self.first_day + timedelta(days=self.day)
        self.day += 1
        if self.checks:
            self._start_shift(date + timedelta(hours=5))
            batch = f"batch-{self.day // BATCH_DAYS}"
            made = date - timedelta(days=self.day % BATCH_DAYS)
            milk = Herd(batch, self.seed).milk(shift_of(made))
            self._read(batch, milk, kind="check", expected=asdict(milk.composition))
        if self.day % 7 == 0:
            self._send_to_lab(date)
        self._store()
        if why := enforce_rules(desk.home, desk.store, desk.remote):
            clear_hold(desk.store, desk.remote, "the benchmark", "to go on")
        return why

    def drift(self, target, amount):
        """Shift the head's readings in a way that the host cannot know of."""
        lines = {"id": None, "model": self.desk.bench.analyser.slots.live_id}
        self.desk.bench.analyser.rules._stored["adjustment"] = lines | {
            "targets": {target: [1, amount]}
        }

    def _send_to_lab(self, date):
        milks = {}
        for time in (date + timedelta(hours=6), date + timedelta(hours=17)):
            self._start_shift(time)
            for supplier in map(str, range(SUPPLIERS)):
                label = f"{time:%j-%H}-{supplier}"
                milks[label] = milk = Herd(supplier, self.seed).milk(shift_of(time))
                first = self._read(label, milk, supplier=supplier)
                if first["verdict"] == "retest":
                    self._read(label, milk, supplier=supplier, retest_of=first["sequence"])
        self._store()
        sent = suggestions(self.desk.store, hours=(now() - date) / timedelta(hours=1))
        found = {each.label: asdict(milks[each.label].composition) for each in sent}
        keep_lab_values(self.desk.store, found, "the benchmark")

    def _start_shift(self, time):
        self.desk.bench.clock.utc = lambda: format_utc(int(time.timestamp()))
        self.desk.bench.analyser.read_white()

    def _read(self, label, milk, **details):
        self.desk.bench.holder.tubes.append(placed(reflectance_of(milk), self.hand))
        self.unstored.append(result := self.desk.remote.measure(sample_id=label, **details))
        return result

    def _store(self):
        results, self.unstored = self.unstored, []
        self.desk.store.add([Arrival(each, json.dumps(each).encode(), True) for each in results])


@contextmanager
def centre_of(model, seed, checks=True):
    with tempfile.TemporaryDirectory() as folder, Store(home := Home(Path(folder))) as store:
        yield Centre(home, store, model, seed, checks)


def holds_in_a_year(model, seed):
    with centre_of(model, seed) as centre:
        return [why for _ in range(364) if (why := centre.work_a_day())]


def fat_of(model):
    return next(target for target in head_targets(model) if target["name"] == "fat_pct")


def days_to_hold(model, seed, checks):
    """For each of a few drifts, up and down by turns. None if two weeks did not show it."""
    sep = fat_of(model)["sep"]
    found = []
    with centre_of(model, seed, checks) as centre:
        for trial in range(DRIFTS_PER_HEAD):
            for _ in range(centre.hand.integers(7, 21)):
                centre.work_a_day()
            centre.drift("fat_pct", (-1) ** trial * DRIFT_SEP * sep)
            days = (day + 1 for day in range(DRIFT_DAYS) if centre.work_a_day())
            found.append(next(days, None))
            centre.drift("fat_pct", 0)
            if found[-1] is None:  # start the next trial afresh, as after a hold
                centre.desk.remote.configure(hold="missed")
                clear_hold(centre.desk.store, centre.desk.remote, "the benchmark", "to go on")
    return found


def run(data):
    models = {seed: train(simulated_calibration(seed), board="pico") for seed in SEEDS}
    watched = sum(not fat_of(model).get("range_only") for model in models.values())
    yield f"{len(models)} heads, each with a model of the default plan; {watched} measure fat."
    seps = [fat_of(model)["sep"] for model in models.values()]
    yield f"Their SEP of fat is from {min(seps):.2f} to {max(seps):.2f}.\n"
    yield "| Simulated | Measured |"
    yield "|---|---|"
    holds = [len(holds_in_a_year(model, seed)) for seed, model in models.items()]
    found = f"{np.mean(holds):.1f} (at worst {max(holds)})"
    yield f"| Holds of a sound head in a year | {found} |"
    for title, checks in (("Checks and the lab", True), ("The lab alone", False)):
        days = [day for seed, model in models.items() for day in days_to_hold(model, seed, checks)]
        caught = [day for day in days if day]
        found = f"{len(caught)} of {len(days)}, after a median of {np.median(caught):.0f} days"
        yield f"| {title}: a drift in fat is held in time | {found} |"
