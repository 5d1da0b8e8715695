"""A can keeps its identity, and each command measures it once, now or never."""

import json
import time
from datetime import datetime
from types import SimpleNamespace

import pytest

from milkspec.fleet import remote
from milkspec_head.errors import FaultError
from milkspec_head.rules import MAX_LAB_SAMPLES
from tests.head.test_measuring import RICH, measure
from tests.head.test_panel import WILD, Operator
from tests.heads import LIMITS, Bench, Flash, PowerCut

SECOND_US = 1_000_000


@pytest.fixture
def bench():
    return Bench().set_up()


def offered(bench):
    return [offer["sequence"] for offer in bench.remote.status()["open_retests"]]


def test_a_retest_is_never_guessed(bench):
    first, second = (measure(bench, WILD, supplier="K1", litres=10) for _ in range(2))
    assert second["retest_of"] is None and second["delivery"] != first["delivery"]


def test_a_retest_takes_over_the_can_however_many_were_served_since(bench):
    first = measure(bench, WILD, supplier="K1", litres=40, milk="Cow", delivery="can-1")
    for number in range(25):
        measure(bench, RICH, supplier=str(number))
    bench.boot()
    assert offered(bench) == [1]
    retest = measure(bench, RICH, supplier="k01", retest_of=1)
    for key in ("delivery", "supplier", "litres", "milk"):
        assert retest[key] == first[key]
    assert offered(bench) == []
    assert measure(bench, RICH, retest_of=retest["sequence"])["first_verdict"] == "retest"


def test_an_offer_lapses_for_good(bench):
    measure(bench, WILD, supplier="K1")
    bench.clock.sleep_us(3601 * SECOND_US)
    assert offered(bench) == []
    bench.boot()
    assert offered(bench) == []


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"retest_of": 1, "supplier": "K2"}, "for supplier K1"),
        ({"retest_of": 1, "litres": 6}, "for 10 L"),
        ({"retest_of": 1, "milk": "buffalo"}, "for cow milk"),
        ({"retest_of": 1, "kind": "calibration"}, "Only a delivery"),
        ({"retest_of": 2}, "is a calibration"),
        ({"retest_of": 3}, "no result 3"),
    ],
)
def test_a_retest_of_something_else_is_refused(bench, details, words):
    measure(bench, RICH, supplier="K1", litres=10, milk="cow")
    measure(bench, RICH, kind="calibration")
    with pytest.raises(FaultError, match=words):
        bench.remote.measure(**details)
    assert bench.analyser.journal.last == 2


def test_each_kind_of_milk_has_its_limits_and_needs_a_model_that_learnt_it(bench):
    kinds = {"cow": LIMITS["targets"], "buffalo": {"fat_pct": {"min": 9, "resolution": 2}}}
    bench.remote.configure(limits=LIMITS | {"kinds": kinds, "milk": "cow"})
    assert measure(bench, RICH)["verdict"] == "pass"
    unlearnt = measure(bench, RICH, milk="buffalo")
    assert (unlearnt["verdict"], unlearnt["findings"]) == ("send_to_lab", ["not_learnt"])
    assert set(unlearnt["values"].values()) == {None}
    bench.analyser.slots.live.inputs["milks"] = ["buffalo"]
    assert measure(bench, RICH, milk="buffalo")["findings"] == ["low:fat_pct"]
    assert "milk_not_learnt" in measure(bench, RICH)["flags"]
    with pytest.raises(FaultError, match="no limits for mixed milk: use cow, buffalo"):
        bench.remote.measure(milk="mixed")


def test_the_list_of_wanted_lab_samples_is_bounded(bench):
    suppliers = [f"F{number}" for number in range(MAX_LAB_SAMPLES + 1)]
    with pytest.raises(FaultError, match="cannot use"):
        bench.remote.configure(lab_samples={"id": "w", "suppliers": suppliers})
    bench.remote.configure(lab_samples={"id": "w", "suppliers": suppliers[1:]})
    assert "lab_sample_wanted" in bench.remote.measure(supplier="f0100")["flags"]
    assert "lab_sample_wanted" not in bench.remote.measure(supplier="F0")["flags"]
    assert bench.remote.configure(lab_samples=None)["lab_samples"] is None


def with_ticket(bench, happen):
    """`happen` comes between the host and the head, for the first command that could measure."""

    def mangle(message):
        if not json.loads(message[1])["ticket"]:
            return [message]
        bench.mangle = lambda message: [message]
        return happen(message)

    bench.mangle = mangle


@pytest.mark.parametrize("is_stored", [False, True])
def test_after_a_power_cut_the_host_learns_the_truth_and_measures_nothing(bench, is_stored):
    def cut(message):
        bench.flash.cut_at, bench.flash.torn = bench.flash.writes + 1, int(is_stored)
        bench.pipe.inbound.append(message)
        with pytest.raises(PowerCut):
            bench.head.step()
        bench.boot()
        for _ in range(12):
            bench.analyser.measure({"supplier": "at the panel"})
        return []

    with_ticket(bench, cut)
    if is_stored:
        assert bench.remote.measure(supplier="X")["sequence"] == 1
    else:
        with pytest.raises(FaultError, match="No result for X: measure again"):
            bench.remote.measure(supplier="X")
    suppliers = [record["supplier"] for record in bench.analyser.journal.read(1, 99)]
    assert suppliers == ["X"] * is_stored + ["at the panel"] * 12


def test_a_command_that_was_held_up_has_expired(bench):
    held = []
    with_ticket(
        bench, lambda message: held.append(message) or bench.clock.sleep_us(7 * SECOND_US) or []
    )
    with pytest.raises(FaultError) as caught:
        bench.remote.measure(supplier="X")
    bench.pipe.inbound.extend(held)
    bench.settle()
    assert (caught.value.code, bench.analyser.journal.last) == ("not_measured", 0)


def test_a_command_does_not_follow_a_farmer_who_was_served_at_the_head(monkeypatch):
    operator = Operator(has_button=False)
    bench, now = operator.bench, [0]
    bench.pipe.session = 2
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: now[0], time=time.time))

    def serve_another(message):
        operator.type("Y\n")
        now[0] += 1.5
        return [message]

    with_ticket(bench, serve_another)
    with pytest.raises(FaultError, match="No result for X"):
        bench.remote.measure(supplier="X")
    assert bench.analyser.journal.last == 1


def test_a_head_that_falls_silent_leaves_the_outcome_unknown(bench):
    bench.remote = remote.RemoteHead(bench.settings, bench, answer_s=0.2)

    def cut_the_network(message):
        bench.pipe.session = 0
        return [message]

    with_ticket(bench, cut_the_network)
    with pytest.raises(FaultError, match="may have stored a result for X") as caught:
        bench.remote.measure(supplier="X", work_s=0)
    assert (caught.value.code, bench.analyser.journal.last) == ("outcome_unknown", 1)


def test_a_copy_of_the_flash_gives_no_result_the_identity_of_another(bench):
    first = bench.remote.measure()
    image = dict(bench.flash.files)
    lost = bench.remote.measure()
    restored = Bench(Flash(image)).remote.measure()
    assert (restored["journal"], restored["sequence"]) == (lost["journal"], lost["sequence"])
    assert restored["boot"] != lost["boot"] and restored["delivery"] != lost["delivery"]
    assert (restored["boot_first"], restored["previous_boot"]) == (2, first["boot"])


def test_a_journal_keeps_its_id_without_its_mark_and_its_numbers_without_its_records(bench):
    first = bench.remote.measure()
    del bench.flash.files[f"journal-{first['journal']}.json"]
    bench.boot()
    bench.settle()
    assert first.items() <= bench.pipe.on("result")[0].items()
    bench.analyser.measure({})
    del bench.flash.files["000000001.journal"]
    bench.boot()
    assert bench.remote.measure()["sequence"] == 3


def test_a_wrong_date_is_published_and_the_next_command_corrects_it(bench):
    bench.boot()
    bench.clock.set_utc(int(time.time()) - 365 * 86_400)
    bench.settle()
    bench.remote.status()
    bench.settle()
    for dated in (bench.pipe.on("status")[-1], bench.remote.measure()):
        assert datetime.fromisoformat(dated["time"]).timestamp() == pytest.approx(
            time.time(), abs=60
        )


def test_an_idle_head_does_not_rebuild_its_status_on_every_turn(bench, monkeypatch):
    bench.settle()
    built, state = [], bench.head._state
    monkeypatch.setattr(bench.head, "_state", lambda: built.append(1) or state())
    for _ in range(1000):
        bench.clock.sleep_us(5000)
        bench.head.step()
    assert len(built) == 2
