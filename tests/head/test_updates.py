import json
import random
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from milkspec.fleet.deployment import deployment_of, send
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.journal import SEGMENT_RECORDS
from milkspec_head.signing import Signer
from milkspec_models.model.file import model_id
from tests.heads import SETTINGS, Bench, Flash, PowerCut, quick_model

OLD, NEW = quick_model(), quick_model(1)
SIGNER = Signer(bytes.fromhex(SETTINGS["key"]))


@pytest.fixture(scope="module")
def files():
    """A head's flash with two models on it, one result short of starting a new segment."""
    bench = Bench().set_up()
    bench.push(quick_model(2))
    bench.push(OLD)
    for _ in range(SEGMENT_RECORDS - 1):
        bench.analyser.measure({})
    bench.settle()
    return bench.flash.files


@pytest.fixture
def bench(files):
    return Bench(Flash(files))


def live(bench):
    return bench.remote.status()["model"]


@pytest.mark.parametrize("form", ["code", "packed"])
def test_push_switches_and_rollback_returns(bench, form):
    assert bench.push(NEW, form) == model_id(NEW) == bench.remote.measure()["model"]
    bench.boot()
    assert bench.remote.roll_back() == model_id(OLD) == bench.remote.measure()["model"]
    assert sum(name.startswith("model-") for name in bench.flash.files) == 4


def test_there_is_no_rollback_from_the_first_model():
    with pytest.raises(MilkspecError, match="no previous model"):
        Bench().set_up().remote.roll_back()


@pytest.mark.parametrize("torn", [0, 0.5, 1])
def test_power_cut_at_every_write(files, torn):
    deployment = deployment_of(NEW, "pico")

    def shift(bench):
        bench.remote.read_white()
        bench.remote.measure(supplier="before")
        send(bench.remote, deployment, 512)
        bench.remote.measure(supplier="after")
        bench.remote.roll_back()
        bench.settle()

    uncut = Bench(Flash(files))
    shift(uncut)
    assert uncut.flash.writes > 12
    for cut_at in range(2, uncut.flash.writes + 1):  # the first is at boot
        bench = Bench(Flash(files))
        bench.flash.cut_at, bench.flash.torn = cut_at, torn
        with pytest.raises(PowerCut):
            shift(bench)
        shown = {result["sequence"]: result for result in bench.pipe.on("latest")}

        bench.boot()
        assert live(bench) in (model_id(OLD), model_id(NEW))
        bench.settle()
        bench.remote.resend(min(shown), max(shown))
        bench.settle()
        kept = {result["sequence"]: result for result in bench.pipe.on("result")}
        assert all(kept[n] | {"signature": 0} == shown[n] | {"signature": 0} for n in shown)
        assert bench.remote.measure()["sequence"] > max(shown)
        assert send(bench.remote, deployment, 512) == model_id(NEW)


def test_other_hosts_chatter_does_not_make_a_repeated_command_measure_twice(bench):
    first = bench.remote.measure(supplier="once")
    repeated = json.loads(bench.sent[-1][1])
    del repeated["signature"]
    for _ in range(10):
        bench.remote.resend(1, 1)
        repeated["ticket"] = bench.remote.ask("status")["ticket"]
    bench.send("command", SIGNER.seal("command", repeated))
    bench.settle()
    assert bench.pipe.on("reply")[-1]["result"] == first


def test_a_reply_lost_to_a_power_cut_does_not_measure_twice(bench):
    first = bench.remote.measure(supplier="once")
    bench.boot()
    bench.pipe.inbound.append(bench.sent[-1])
    bench.settle()
    assert bench.pipe.on("reply")[-1]["result"] == first
    assert bench.analyser.journal.last == first["sequence"]


@pytest.mark.parametrize("seed", range(5))
def test_lost_repeated_and_reordered_messages(bench, seed):
    dice, delayed = random.Random(seed), []

    def mangle(message):
        delayed.extend([message] * dice.choice([0, 1, 1, 2, 3]))
        dice.shuffle(delayed)
        return [delayed.pop() for _ in range(dice.randint(0, len(delayed)))]

    bench.mangle = mangle
    assert send(bench.remote, deployment_of(NEW, "pico"), 100) == model_id(NEW)
    numbers = [bench.remote.measure()["sequence"] for _ in range(12)]
    assert numbers == list(range(SEGMENT_RECORDS, SEGMENT_RECORDS + 12))


def test_a_push_goes_on_after_a_reboot(bench):
    reboots = iter([False, True])
    deployment = deployment_of(NEW, "pico")
    send(bench.remote, deployment, 256, lambda _: next(reboots, False) and bench.boot())
    assert live(bench) == model_id(NEW)


def test_replayed_forged_retained_and_oversized_messages_change_nothing(bench):
    bench.push(NEW)
    bench.remote.measure()
    bench.remote.roll_back()
    recorded = list(bench.sent)
    for _ in range(10):
        ticket = bench.remote.ask("status")["ticket"]
    bench.settle()
    before = dict(bench.flash.files)
    command = {"schema": 1, "id": "x", "action": "measure", "ticket": ticket}
    bench.pipe.inbound.extend([
        *recorded,
        ("command", Signer(bytes(32)).seal("command", command), False),
        ("command", SIGNER.seal("command", command), True),
        ("command", SIGNER.seal("command", command | {"padding": " " * 5000}), False),
        ("model/commit", SIGNER.seal("command", command), False),
    ])  # fmt: skip
    bench.settle()
    assert bench.remote.status()["refused"] == 4
    bench.boot()
    bench.pipe.inbound.extend(recorded)
    bench.settle()
    assert bench.flash.files == before


def test_code_that_is_not_the_signed_code_never_runs(bench, tmp_path):
    genuine = deployment_of(NEW, "pi", "code")
    swapped = f"open({str(tmp_path / 'ran')!r}, 'w')".encode().ljust(len(genuine.content))
    with pytest.raises(MilkspecError):
        send(bench.remote, replace(genuine, content=swapped), 1024)
    assert not (tmp_path / "ran").exists()
    assert live(bench) == model_id(OLD)


def test_a_model_that_misses_its_known_answers_is_refused_and_rollback_survives(bench):
    wrong = deployment_of(NEW, "pico")
    wrong.manifest["known_answers"][1][1][0] += 1
    with pytest.raises(FaultError, match="different answers"):
        send(bench.remote, wrong, 1024)
    assert live(bench) == model_id(OLD)
    assert bench.remote.roll_back() == model_id(quick_model(2))


def test_a_model_damaged_on_flash_is_a_fault_until_pushed_again(bench):
    name = bench.analyser.slots.live.file
    bench.flash.files[name] = bench.flash.files[name][:-1] + b"?"
    bench.boot()
    with pytest.raises(FaultError, match="damaged"):
        bench.remote.measure()
    bench.push(OLD)
    assert bench.remote.measure()["model"] == model_id(OLD)


def test_a_model_may_not_take_the_journals_flash(bench):
    bench.flash.capacity_bytes = 100_000
    with pytest.raises(FaultError, match="too large for the flash"):
        bench.push(NEW)
    assert bench.remote.measure()["model"] == model_id(OLD)


def test_a_disk_that_fills_during_a_push_leaves_the_old_model(bench):
    def fill(_):
        bench.flash.capacity_bytes -= bench.flash.free_bytes()

    with pytest.raises(FaultError, match="storage is full"):
        send(bench.remote, deployment_of(NEW, "pico"), 256, fill)
    bench.boot()
    assert live(bench) == model_id(OLD)


ACTIONS = [
    "measure",
    "offer",
    "chunk",
    "commit",
    "rollback",
    "configure",
    "resend",
    "reference",
    "?",
]
FIELDS = ["manifest", "data", "offset", "model", "limits", "adjustment", "hold", "first", "last"]
FIELDS += ["kind", "expected", "supplier", "litres", "retest_of", "sample_id", "set_up"]
KEYS = st.sampled_from(
    ["id", "targets", "inputs", "model", "bands", "fat_pct", "min", "resolution"]
)
junk = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.just("check"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@given(action=st.sampled_from(ACTIONS), fields=st.dictionaries(st.sampled_from(FIELDS), junk))
@example(action="resend", fields={"first": 1, "last": float("inf")})
def test_signed_nonsense_leaves_a_working_head(files, action, fields):
    bench = Bench(Flash(files))
    with suppress(MilkspecError):
        bench.remote.ask(action, **fields)
    bench.settle()
    assert bench.remote.measure()["model"] == model_id(OLD)
