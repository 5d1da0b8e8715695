"""A centre's first year, through the commands, on emulated heads and a real broker."""

import csv
import io
import json
import re
from contextlib import ExitStack

import pytest

from milkspec.calibration.plan import planned_mixes
from milkspec.cli import main
from milkspec.connection import Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.emulator.optics import Optics
from milkspec.fleet.remote import reach
from milkspec.quality.enforcement import rules_enforced
from milkspec.quality.holds import hold_log
from milkspec.records.collector import Collector
from milkspec.simulator.appearance import reflectance_of
from milkspec.simulator.bottles import milk_with
from milkspec_models.model.file import load_model, save_model
from tests.centre import Dairy
from tests.heads import quick_model
from tests.support import wait_until

TEA = [0.05 + 0.02 * band for band in range(18)]
SIGNED = ("--who", "görevli", "--why", "a reason")


@pytest.fixture
def milkspec(capsys, home, monkeypatch, tmp_path):
    monkeypatch.setenv("MILKSPEC_HOME", str(home.path))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        returned, printed = main([str(argument) for argument in arguments]), capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


@pytest.fixture
def start_head(milkspec, home, mosquitto):
    with ExitStack() as running:

        def start(name, optics=None):
            milkspec("enrol", name, "--broker", mosquitto.url)
            holder = Holder(optics=optics)
            running.enter_context(cpython_head(home, name, holder))
            return holder

        yield start


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_from_no_model_to_two_heads_under_control(milkspec, start_head, store, tmp_path):
    dairy, desk = Dairy(), start_head("desk")

    assert len(rows(milkspec("plan", "--milks", 12, "--mixes", 6, "--cans", 4).out)) == 88
    plan = planned_mixes(store)
    for mix in plan:
        dairy.pour(mix)
        desk.tubes.append(dairy.tube(mix.sample_id))
    first_day = milkspec("scan", typed="\n" * 12 + "q\n")
    assert plan[1].recipe in first_day.err
    assert "Stored 10 readings. 78 left" in first_day.err
    rest = milkspec("scan", typed="\n" * 110).err
    assert "Stored 78 readings" in rest and rest.count("Put the white standard in") == 19
    assert "has read all" in milkspec("scan").err
    assert "No reading has lab values" in milkspec("table", status=1).err

    bottles = [row["sample_id"] for row in rows(milkspec("suggest").out)]
    assert set(bottles) == {name for mix in plan for name in mix.bottles}
    imported = milkspec("lab", dairy.lab_report(tmp_path / "lab.csv", [*bottles, "X9"]))
    assert f"Matched {len(bottles)} of" in imported.out and "'X9'" in imported.err
    for row in rows(milkspec("plan").out)[:84]:
        assert float(row["fat_pct"]) == pytest.approx(
            dairy.values(row["sample_id"])["fat_pct"], abs=0.01
        )

    assert "88 simulated samples" in milkspec("table", "--out", "milk.csv").err
    quick = ("--learner", "ridge", "--features", "log", "--target", "fat_pct")
    milkspec("train", "milk.csv", "--out", "first.model", *quick)
    first = load_model(tmp_path / "first.model")
    assert first.simulated and first.inputs.holder and first.training["groups"] == 12
    milkspec("push", "first.model", "--head", "desk")

    # A check passes; two tubes of something else hold the head until somebody signs for it.
    desk.tubes.extend([dairy.tube("uht"), TEA, TEA, dairy.tube("uht")])
    fat = f"Fat={dairy.values('uht')['fat_pct']:.2f}".replace(".", ",")
    assert "passes" in milkspec("check", "uht", "--value", fat).out
    assert "could not test" in milkspec("check", "uht", status=1).err
    assert "on hold" in milkspec("check", "uht", status=1).err
    assert "check_failed" in milkspec("measure").out
    assert "--who" in milkspec("clear-hold", status=1).err
    milkspec("clear-hold", *SIGNED)

    # The lab finds the head low on deliveries, which holds it; an adjustment mends that.
    deliveries = [f"d{number}" for number in range(20)]
    desk.tubes.extend(dairy.tube(name) for name in deliveries)
    milkspec("scan", *deliveries, typed="\n" * 27)
    assert len(rows(milkspec("suggest", "--count", 4).out)) == 4
    report = dairy.lab_report(tmp_path / "week.csv", deliveries, fat_error_pct=1.5)
    assert "desk is on hold" in milkspec("lab", report).out
    assert "BROKEN" in milkspec("quality").out
    assert "Nothing has changed" in milkspec("adjust").out
    assert "has adjustment" in milkspec("adjust", *SIGNED).out
    assert "Nothing is significant" in milkspec("adjust", *SIGNED).out
    milkspec("clear-hold", *SIGNED)
    milkspec("adjust", "--remove", *SIGNED)
    assert json.loads(milkspec("status").out)["adjustment"] is None
    log = milkspec("quality").out
    assert "BROKEN" not in log and log.count("by görevli: a reason") == 4
    assert len(rows(milkspec("quality", "--csv").out)) > 15

    # That was the lab's mistake. A model that has learnt it is no better on the true values.
    milkspec("table", "--out", "more.csv")
    milkspec("train", "more.csv", "--out", "second.model", *quick)
    report = dairy.lab_report(report, deliveries)
    assert "--replace" in milkspec("lab", report, status=1).err
    milkspec("lab", report, "--replace")
    compared = milkspec("compare", "second.model").out
    assert "20 simulated samples that are new" in compared and "better" not in compared

    annex = start_head("annex", Optics.of_head(1))
    assert milkspec("push", "first.model", "--all").out.count("is live") == 2
    assert (
        "needs 8 or more" in milkspec("transfer", "--from", "desk", "--head", "annex", status=1).err
    )
    shared = [f"t{number}" for number in range(10)]
    for name, holder in (("desk", desk), ("annex", annex)):
        holder.tubes.extend(dairy.tube(sample) for sample in shared for _ in range(3))
        milkspec("scan", *shared, "--readings", 3, "--head", name, typed="\n" * 40)
    annex.tubes.append(dairy.tube("uht"))
    moved = milkspec("transfer", "--from", "desk", "--head", "annex", *SIGNED).out
    sep, before, after = map(float, re.search(r"fat_pct +(\S+) +(\S+) +(\S+)", moved).groups())
    assert after < min(before, sep)
    assert "passes" in milkspec("check", "uht", "--head", "annex").out
    assert {row["outcome"] for row in rows(milkspec("audit").out)} == {"agrees"}


def test_scanning_skips_repeats_and_waits_out_faults(milkspec, start_head, store):
    holder = start_head("desk")
    milkspec("plan", "--milks", 1, "--mixes", 2, "--cans", 0)
    milkspec("status")
    holder.chip.converter.temperature_c += 8
    # A drifted reading, the white standard, the same tube, a barcode, a skip, the last tube.
    printed = milkspec("scan", "m01", typed="\n\n\nS001\ns\n\n")
    assert "white standard" in printed.err and "1 left" in printed.err
    assert [line.split(":")[0] for line in printed.out.splitlines()] == ["M01", "M01-2"]
    assert "Stored 0 readings" in milkspec("scan", typed="Stop\n\n\n\n").err
    assert milkspec("scan", typed="\n\n\n").out.startswith("M01-1: stored")
    assert milkspec("scan", "M01", "--again", typed="\n\n\n").out.count("stored") == 1

    holder.tubes.append([50.0] * 18)
    printed = milkspec("scan", "glare", typed="\n\n\n")
    assert printed.err.count("glare: stir") == 2 and "Stored 1 reading." in printed.err


def test_rules_are_applied_as_checks_reach_a_collector(milkspec, start_head, home, store):
    holder, milk = start_head("desk"), milk_with({})
    save_model(quick_model(), home.path / "model")
    milkspec("push", home.path / "model")
    holder.tubes.extend([reflectance_of(milk)] * 4 + [reflectance_of(milk.with_fat(2.0))] * 5)
    with (
        Connection(home.broker()) as connection,
        Collector(home, store, connection) as collector,
        rules_enforced(home, store, connection) as hear,
        reach(home, connection, "desk") as head,
    ):
        collector.subscribe(hear)
        fat_pct = head.measure()["values"]["fat_pct"] - 0.5
        for _ in range(8):
            checked = head.measure(kind="check", sample_id="uht", expected={"fat_pct": fat_pct})
            assert checked["findings"] == []
        assert "keeps reading" in wait_until(lambda: hold_log(store, "desk"))[0].why
        assert "keeps reading" in head.status()["hold"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "--milks", "0"], "1 to 500 milks"),
        (["plan", "--most-water", "nan"], "percent of water"),
        (["scan"], "no plan"),
        (["scan", "--again"], "Name the samples"),
        (["scan", "x" * 41], "printable characters"),
        (["lab", "absent.csv"], "absent.csv"),
        (["suggest", "--hours", "-1"], "hours"),
        (["check", "uht"], "has no known values"),
        (["check", "uht", "--value", "fat"], "as in fat=3.62"),
        (["check", "uht", "--value", "fat=much"], "not a number"),
        (["check", "uht", "--value", "fat=350"], "0 to 100"),
        (["adjust", "--why", "drift"], "--who"),
        (["clear-hold", "--who", " ", "--why", "x"], "both go in the log"),
        (["quality", "--head", "other"], "No head 'other'"),
    ],
)
def test_mistakes_get_one_sentence(milkspec, arguments, words):
    milkspec("enrol", "desk")
    message = milkspec(*arguments, status=1).err
    assert words in message and message.count("\n") == 1
