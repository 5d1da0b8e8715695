"""Five weeks of shifts in seconds, on an emulated head that is offline with its clock set back."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

from milkspec.alerts.screening import screen_deliveries
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.on_cpython import emulated_data
from milkspec.fleet.home import Home
from milkspec.records.schema import deliveries
from milkspec.records.shifts import Shifts
from milkspec.records.store import Store
from milkspec.simulator.bottles import milk_with
from milkspec_head.analyser import Analyser
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CHECK
from milkspec_head.ports.calendar import format_utc
from milkspec_head.ports.folder import Folder
from milkspec_head.ports.linux import SystemClock
from milkspec_head.verdict import RETEST

LastResult = tuple[str, str, int]  # its head, journal and number

_TURN = timedelta(minutes=4)
_BACKLOG_S = 180
_CHECK_VALUES = {name: round(x, 4) for name, x in asdict(milk_with({}).composition).items()}


class _SetBackClock(SystemClock):
    moment: datetime

    def utc(self) -> str:
        return format_utc(int(self.moment.timestamp()))


def measure_past(home: Home, name: str, ids: Sequence[str]) -> LastResult:
    """Serve these suppliers in each shift not yet worked. The results wait in the journal."""
    holder, clock = DairyHolder(home, name), _SetBackClock()
    storage, suppliers = Folder(str(emulated_data(home, name))), holder.suppliers
    analyser = Analyser(home.settings_of(name), holder.sensor, clock, storage, holder.place)
    journal = analyser.journal
    # The host disbelieves a date from before the previous boot, so this boot names none.
    journal.origin[-1] = None
    for clock.moment in suppliers.begin_past():
        analyser.read_white()
        if clock.moment.hour < 12:
            analyser.measure({"kind": CHECK, "sample_id": "check-milk", "expected": _CHECK_VALUES})
        for supplier in ids:
            clock.moment += _TURN
            delivery = {"supplier": supplier, "litres": suppliers.litres(supplier, clock.moment)}
            if analyser.measure(delivery)["verdict"] == RETEST:
                clock.moment += _TURN
                analyser.measure({"retest_of": journal.last, "supplier": supplier})
        suppliers.note_worked(clock.moment)
    return name, journal.id, journal.last


def screen_past(home: Home, store: Store, shifts: Shifts, last: LastResult) -> None:
    """Wait until the head, now online again, has sent its past, and then screen the suppliers."""
    head, deadline = last[0], time.monotonic() + _BACKLOG_S
    while not store.find(*last):
        if time.monotonic() > deadline:
            raise MilkspecError(f"The deliveries are still waiting on {head}: check the broker.")
        time.sleep(0.1)
    # The past arrives all at once, which would mark every shift as changed after it closed.
    untouched = deliveries.update().where(deliveries.c.head == head, ~deliveries.c.corrected)
    with store.writing() as connection:
        connection.execute(untouched.values(changed=deliveries.c.time))
    screen_deliveries(home, store, shifts)
