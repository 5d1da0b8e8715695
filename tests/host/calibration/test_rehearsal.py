from datetime import datetime, timedelta

import numpy as np
import pytest

from milkspec.calibration.measuring import measure_and_keep
from milkspec.calibration.plan import extend_plan
from milkspec.calibration.scanning import Scanner
from milkspec.calibration.suggestions import suggestions
from milkspec.cli.options.records import StoreOptions
from milkspec.cli.simulation.lab import simulate_lab
from milkspec.emulated_head.dairy import DairyHolder, poured_milks
from milkspec.emulated_head.lab import LAB_HEADER, simulated_lab_results
from milkspec.emulated_head.suppliers import WATERED, Suppliers
from milkspec_head.errors import MilkspecError
from tests.centre import Station
from tests.heads import quick_model
from tests.records import arrival


def lab_values_of(rows):
    return {
        label: {name: x for name, x in zip(LAB_HEADER[2:], values, strict=True) if x != ""}
        for label, _, *values in rows
    }


@pytest.fixture
def emulated(home, store):
    return Station(home, store, "desk", quick_model(), holder=DairyHolder(home, "desk", seed=1))


def test_the_labs_values_give_the_labels_of_what_was_poured(home, store, emulated):
    plan = extend_plan(store, 2)
    lab = lab_values_of(simulated_lab_results(home, store))
    for mix in (mix for mix in plan[:10] if mix.labels(lab)):
        emulated.remote.read_white()
        sequence = Scanner(home, store, emulated.remote).read(mix.sample_id)
        poured = poured_milks(home, "desk")[emulated.remote.status()["journal"], sequence]
        assert mix.labels(lab) == pytest.approx(vars(poured.composition), abs=0.01)
    assert len(poured_milks(home, "desk")) > 2


def test_a_retest_sees_the_same_milk_and_the_lab_analyses_what_is_suggested(home, store, emulated):
    def measure(**details):
        return measure_and_keep(home, store, emulated.remote, **details)

    first = measure(sample_id=None)
    emulated.bench.holder = DairyHolder(home, "desk")  # as after a restart
    emulated.bench.boot()
    emulated.remote.read_white()
    measure(retest_of=first["sequence"])
    for supplier in ("17", "18"):
        measure(supplier=supplier)
    tested, retested, *others = poured_milks(home, "desk").values()
    assert tested == retested and tested not in others

    sent = suggestions(store)
    found = lab_values_of(simulated_lab_results(home, store, sent))
    assert list(found) == [each.label for each in sent] and len(found) == 3
    assert found["desk#3"]["fat_pct"] == pytest.approx(others[0].composition.fat_pct, abs=0.001)


def test_the_suppliers_past_is_the_same_at_any_date_and_hour(home):
    def past(now):
        suppliers = Suppliers(home, f"head-{now:%y%m%d%H}", now)
        times = suppliers.begin_past()
        assert len(times) == 70 and timedelta(hours=1) < now - times[-1] < timedelta(hours=23)
        return [(suppliers.can(WATERED, time), suppliers.litres("17", time)) for time in times]

    moments = ("2027-01-01 00:00", "2027-07-15 11:59", "2028-02-29 12:00", "2031-10-26 23:59")
    first, *others = (past(datetime.fromisoformat(moment)) for moment in moments)
    assert all(other == first for other in others)
    water = [milk.composition.added_water_pct for milk, _ in first]
    assert water == pytest.approx([0] * 42 + [15] * 28)


def test_the_white_standard_never_stands_the_same_way_twice(emulated):
    assert np.mean([emulated.remote.read_white() for _ in range(5)]) > 1.5


def test_simulated_lab_values_never_meet_real_milk(home, store, desk, monkeypatch):
    extend_plan(store, 1)
    simulate_lab(options=StoreOptions(home=home.path))
    real = desk.remote.status() | {"simulated": False}
    monkeypatch.setattr(desk.remote, "status", lambda: real)
    with pytest.raises(MilkspecError, match="would label real milk"):
        Scanner(home, store, desk.remote).read("M01")
    store.add([arrival()])
    with pytest.raises(MilkspecError, match="readings of real milk"):
        simulate_lab(options=StoreOptions(home=home.path))
