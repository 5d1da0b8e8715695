import pytest

from milkspec.calibration.plan import extend_plan
from milkspec.calibration.rehearsal import LAB_HEADER, lab_results, milk_labelled
from milkspec.calibration.scanning import Scanner
from milkspec.commands.records_options import StoreOptions
from milkspec.commands.simulate_lab import simulate_lab
from milkspec_head.errors import MilkspecError
from tests.records import arrival


def test_the_labs_values_give_the_labels_of_what_was_poured(store):
    plan = extend_plan(store, 2)
    lab = {
        label: {name: x for name, x in zip(LAB_HEADER[2:], values, strict=True) if x != ""}
        for label, _, *values in lab_results(plan)
    }
    for mix in plan:
        poured = vars(milk_labelled(mix.sample_id, plan).composition)
        assert mix.labels(lab) == pytest.approx(poured, abs=0.01)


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
