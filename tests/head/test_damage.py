"""A head whose flash rots: it boots, says what it needs, and shows no wrong number."""

import errno
import os

import pytest

from milkspec_head import documents
from milkspec_head.errors import FaultError
from tests.heads import Bench, Flash, flipped, quick_model


@pytest.fixture
def bench():
    bench = Bench().set_up()
    bench.remote.configure(hold=None)
    bench.remote.measure(supplier="earlier")
    bench.settle()
    return bench


def rot(bench, start, end=".json"):
    """Change the document's last digit, which leaves it good JSON, and boot."""
    [name] = [name for name in bench.flash.files if name.startswith(start) and name.endswith(end)]
    content = bench.flash.files[name]
    at = max(content.rfind(digit, 0, -4) for digit in b"0123456789")
    bench.flash.files[name] = flipped(content, at)
    bench.boot()


def test_no_flipped_bit_changes_what_a_document_says():
    flash, document = Flash(), {"counts": [12, 7], "hold": None}
    documents.save(flash, "a", document)
    sound = flash.files["a"]
    for at in range(len(sound)):
        for bit in range(8):
            flash.files["a"] = flipped(sound, at, bit)
            loaded = documents.load(flash, "a", if_damaged={})
            assert not loaded or document.items() <= loaded.items()


def test_a_rotten_white_reference_is_asked_for_again(bench):
    rot(bench, "white")
    with pytest.raises(FaultError, match="white standard first"):
        bench.remote.measure()
    bench.remote.read_white()
    assert bench.remote.measure()["sequence"] == 2


def test_rotten_rules_hold_the_head(bench):
    rot(bench, "rules")
    assert bench.remote.measure()["verdict"] == "send_to_lab"
    assert "send them again" in bench.remote.status()["hold"]


@pytest.mark.parametrize("harm", ["emptied", "deleted", "deleted with the journal's mark"])
@pytest.mark.parametrize("hold", [None, "Drift."])
def test_lost_rules_neither_lift_a_hold_nor_bring_back_the_enrolled_limits(bench, harm, hold):
    strict = {"id": "strict", "targets": {"fat_pct": {"min": 9, "resolution": 2}}}
    bench.remote.configure(limits=strict, hold=hold)
    files = bench.flash.files
    files["rules.json"] = b""
    if harm != "emptied":
        del files["rules.json"]
    if "mark" in harm:
        del files[f"journal-{bench.analyser.journal.id}.json"]
    for _ in range(2):
        bench.boot()
        assert bench.remote.measure()["findings"][0] == "check_failed"
    with pytest.raises(FaultError, match="lost its limits"):
        bench.remote.configure(hold=None)
    assert bench.remote.configure(limits=strict)["hold"]
    assert bench.remote.configure(hold=None)["hold"] is None


def test_a_fault_stays_on_latest_through_a_reboot_until_there_is_a_result(bench):
    bench.pipe.session = 0
    bench.holder.chip.faults.unplugged = True
    with pytest.raises(FaultError):
        bench.head._operate({"action": "measure", "supplier": "later"})
    bench.holder.chip.faults.unplugged = False
    bench.boot()
    bench.remote.read_white()
    assert {notice["fault"] for notice in bench.pipe.on("latest")} == {"no_sensor"}
    bench.remote.measure(supplier="later")
    bench.boot()
    bench.settle()
    assert [result["supplier"] for result in bench.pipe.on("latest")] == ["later"]


@pytest.mark.parametrize(
    ("number", "words"), [(errno.EROFS, "read-only"), (errno.ENOSPC, "full"), (errno.EIO, "failed")]
)
def test_a_card_that_takes_no_writes_boots_and_gives_the_true_cause(bench, number, words):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    bench.flash.append = bench.flash.replace = bench.flash.remove = fail
    bench.boot()
    assert words in bench.remote.status()["fault"]["reason"]
    assert bench.pipe.on("latest")[-1]["sequence"] is None
    with pytest.raises(FaultError, match=f"storage (is )?{words}"):
        bench.remote.measure()


@pytest.mark.parametrize("start", ["models", "model-"])
def test_a_rotten_pointer_or_manifest_is_a_fault_until_the_next_push(bench, start):
    rot(bench, start)
    bench.remote.read_white()
    assert bench.remote.status()["fault"]["code"] == "model_damaged"
    with pytest.raises(FaultError, match="push it again"):
        bench.remote.measure()
    assert bench.push(quick_model()) == bench.remote.measure()["model"]


def test_a_rotten_mark_sends_results_again_as_the_same_results(bench):
    [before] = bench.pipe.on("result")
    rot(bench, "journal-")
    bench.settle()
    [again] = bench.pipe.on("result")
    assert again | {"signature": 0} == before | {"signature": 0}


def test_a_model_that_cannot_be_read_does_not_leave_the_last_farmers_numbers(bench):
    bench.flash.unreadable.add(bench.analyser.slots.live.file)
    with pytest.raises(FaultError, match="storage failed"):
        bench.remote.measure(supplier="later")
    assert set(bench.pipe.on("latest")[-1]["values"].values()) == {None}
    bench.boot()
    assert bench.remote.status()["fault"]["code"] == "model_damaged"


def test_a_reference_with_a_dark_band_is_not_kept(bench):
    sensor, white = bench.holder.sensor, bench.analyser.white
    reading = sensor.measure(white.measurement["exposure"])
    counts = iter([(1, 1, 1), (1, 1, 0.9)])

    def measure(_):
        band = zip(next(counts), reading["lit"], strict=True)
        return reading | {"lit": [[reading["dark"][0] + n, *frame[1:]] for n, frame in band]}

    sensor.measure = measure
    white.read(sensor, reading["exposure"], set_up=True)
    with pytest.raises(FaultError, match="dark in some band"):
        white.read(sensor, reading["exposure"], set_up=False)
