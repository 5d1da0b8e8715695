"""Simulates weeks of shifts in seconds, on an offline head whose clock is set back."""

import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import product

from milkspec.demo.suppliers import CHECK_VALUES, PAST, Suppliers
from milkspec.emulated_head.dairy import DairyHolder
from milkspec.emulated_head.on_cpython import emulated_data
from milkspec.fleet.home import Home
from milkspec.simulator.herds import Herd, shift_of
from milkspec_head.analyser import Analyser
from milkspec_head.messages import CHECK
from milkspec_head.ports.calendar import format_utc
from milkspec_head.ports.folder import Folder
from milkspec_head.ports.linux import SystemClock
from milkspec_head.verdict import RETEST

_MORNING, _EVENING = timedelta(hours=6), timedelta(hours=17)
_TURN = timedelta(minutes=4)
_SHIFT_S = 3600


class _SetBackClock(SystemClock):
    moment: datetime

    def utc(self) -> str:
        return format_utc(int(self.moment.timestamp()))


def measure_past(home: Home, name: str, suppliers: Sequence[str]) -> None:
    """Work each shift since the head's last result. The results wait in its journal."""
    holder = DairyHolder(home, name, Suppliers(home).can, seed=date.today().toordinal())
    clock, storage = _SetBackClock(), Folder(str(emulated_data(home, name)))
    analyser = Analyser(home.settings_of(name), holder.sensor, clock, storage, holder.place)
    newest = analyser.journal.newest
    since_s = datetime.fromisoformat(newest["time"]).timestamp() if newest else 0
    today = datetime.fromordinal(date.today().toordinal())
    for days_ago, hour in product(range(PAST.days, -1, -1), (_MORNING, _EVENING)):
        clock.moment = today - timedelta(days=days_ago) + hour
        if not since_s < clock.moment.timestamp() < time.time() - _SHIFT_S:
            continue
        analyser.read_white()
        if hour == _MORNING:
            analyser.measure({"kind": CHECK, "sample_id": "check-milk", "expected": CHECK_VALUES})
        for supplier in suppliers:
            delivery = {
                "supplier": supplier,
                "litres": Herd(supplier).litres(shift_of(clock.moment)),
            }
            clock.moment += _TURN
            if analyser.measure(delivery)["verdict"] == RETEST:
                clock.moment += _TURN
                analyser.measure({"retest_of": analyser.journal.last, "supplier": supplier})
