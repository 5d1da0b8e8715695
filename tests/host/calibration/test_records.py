"""From lab files and records to a training table, a comparison and a list for the lab."""

import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from sqlalchemy import update

from milkspec.calibration.comparison import compare_models
from milkspec.calibration.lab_files import import_lab_file, read_lab_file
from milkspec.calibration.lab_values import keep_lab_values, lab_values
from milkspec.calibration.measuring import keep_status, tubes_to_read
from milkspec.calibration.readings import known_readings
from milkspec.calibration.suggestions import suggestions
from milkspec.calibration.training_table import training_table
from milkspec.fleet.results import parse_result
from milkspec.output.csv_file import write_csv
from milkspec.records.heads import Report
from milkspec.records.record import Arrival, now
from milkspec.records.schema import results
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.reading import read_dataset
from milkspec_models.training import train
from tests.centre import Station
from tests.heads import quick_model


@pytest.fixture
def take_in(store, tmp_path):
    def run(text, replace=False):
        (tmp_path / "lab.csv").write_text(text)
        file = read_lab_file(tmp_path / "lab.csv")
        return import_lab_file(store, file, replace), " ".join(file.notes)

    return run


def move(store, sequence, days):
    with store.writing() as connection:
        moved = now() + timedelta(days=days)
        connection.execute(update(results).filter_by(sequence=sequence).values(time=moved))


def labels(store):
    return {r.record.sequence: r.labels["fat_pct"] for r in known_readings(store)}


def test_labels_are_matched_as_people_write_them_and_none_is_lost(desk, store, take_in):
    for name in ("007", "S1"):
        desk.read(name)
    desk.read("unlabelled", sample_id=None)
    desk.read("unlabelled", sample_id=None, retest_of=3)
    imported, notes = take_in("Sample,Fat\n7,3.1\ns1,3.2\nDesk #3,3.3\nlate,3.4\n,3.5\nspilt,n/a")
    assert imported.unmatched == ["late"] and "line 6" in notes and "'spilt'" in notes
    desk.read("late")
    assert labels(store) == {1: 3.1, 2: 3.2, 4: 3.3, 5: 3.4}


def test_a_contradiction_stores_nothing_until_it_is_meant(store, take_in):
    assert take_in("id,fat\na,3.1")[0].stored == 1
    assert take_in("id,fat\na,3.10")[0].stored == 0
    with pytest.raises(MilkspecError, match=r"fat_pct of 'a' from 3\.1 to 3\.7"):
        take_in("id,fat\nb,4\na,3.7")
    assert lab_values(store) == {"a": {"fat_pct": 3.1}}
    take_in("id,fat,snf\nb,4,\na,3.7,8.5", replace=True)
    assert lab_values(store) == {"b": {"fat_pct": 4}, "a": {"fat_pct": 3.7, "snf_pct": 8.5}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("farm,can,fat\na,b,3", "no sample IDs"),
        ("id,urea\na,3", "targets="),
        ("id,fat\na,3\na,4", "both"),
    ],
)
def test_a_file_that_cannot_be_placed_is_refused(take_in, text, words):
    with pytest.raises(MilkspecError, match=words):
        take_in(text)


def test_a_lab_value_never_labels_another_milk_with_the_same_id(desk, store, take_in):
    desk.read("weekly")
    desk.bench.clock.sleep_us(3600 * 10**6)  # too late to be its retest
    desk.read("weekly"), desk.read("next month"), desk.read("sound")
    desk.read("shared", supplier="1"), desk.read("shared", supplier="2")
    move(store, 1, days=-7)
    move(store, 3, days=30)
    imported, _ = take_in("id,fat\nweekly,3\nnext month,3\nsound,3\nshared,3")
    assert sorted(imported.reused) == ["shared", "weekly"]
    assert labels(store) == {4: 3}
    assert "several milks" in training_table(store).notes[0]
    with pytest.raises(MilkspecError, match="new ID"):
        tubes_to_read(store, "desk", ["weekly"], again=True)


def test_simulated_and_real_readings_never_share_a_table(desk, home, store):
    simulated = desk.read_and_analyse("emulated", 0)
    assert training_table(store).simulated
    real = simulated | {"head": "real", "flags": [], "sample_id": "real"}
    payload = json.dumps(real).encode()
    store.add([Arrival(parse_result("real", payload, None), payload, verified=True)])
    keep_lab_values(store, {"real": {"fat_pct": 3.5}}, "")
    table = training_table(store)
    assert [(row[0], row[4]) for row in table.rows] == [("real@real", "false")]
    assert "Left out 1 simulated" in table.notes[0]
    assert [row[4] for row in training_table(store, simulated=True).rows] == ["true"]

    # A real sensor that runs the demo's model flags its results, but its spectra are real.
    status = keep_status(store, desk.remote) | {"simulated": False}
    store.add(reports=[Report("desk", True, status)])
    assert len(training_table(store).rows) == 2


def test_a_model_that_memorised_the_samples_gets_no_credit_for_it(desk, store, tmp_path):
    for name in (f"=d{number}" for number in range(40)):
        desk.read(name)
        keep_lab_values(store, {name: {"fat_pct": desk.dairy.random.normal(3.6, 1)}}, "")
    table = training_table(store)
    with (tmp_path / "table.csv").open("w") as file:
        write_csv(table.header, table.rows, file)
    dataset = read_dataset(tmp_path / "table.csv")
    parrot = train(dataset, learners=["knn"], features=["raw"])
    parrot = replace(parrot, targets=(replace(parrot.targets[0], grade="screening"),))

    found = compare_models(quick_model(), {}, parrot, known_readings(store))
    fat, *others = found.targets
    remembered = parrot.predict(dataset.rows).values[:, 0] - dataset.labels["fat_pct"]
    assert remembered.std() < 0.9 * fat.candidate_rmse
    assert fat.candidate_rmse == pytest.approx(parrot.targets[0].rmse, rel=0.05)
    assert fat.outcome == "no clear difference" and {t.outcome for t in others} == {"lost"}

    # With no word of what was held out, its own samples cannot test it at all.
    ids = {"held_out": {"sample_id": [f"=d{number}" for number in range(40)]}}
    with pytest.raises(MilkspecError, match="has read 0"):
        compare_models(quick_model(), {}, replace(parrot, training=ids), known_readings(store))


def test_a_biased_live_model_loses_to_a_sound_candidate(desk, store):
    for number in range(20):
        desk.read_and_analyse(f"d{number}", 0.1 * (-1) ** number)
    biased = {"targets": {"fat_pct": [1, 0.8]}}
    fat = compare_models(quick_model(), biased, quick_model(), known_readings(store)).targets[0]
    assert (fat.outcome, fat.samples) == ("better", 20)
    assert (fat.live_rmse, fat.candidate_rmse) == pytest.approx((0.806, 0.1), abs=0.01)


def test_suggestions_are_the_doubtful_the_new_and_a_steady_draw(home, store):
    head = Station(home, store, "desk")
    for number in range(12):
        head.read(f"d{number}")
    odd = head.dairy.tube("d0") * np.linspace(0.8, 1.1, 18)
    head.read("odd", odd, sample_id=None)
    head.read("yesterday's"), head.read("analysed")
    move(store, 14, days=-2)
    keep_lab_values(store, {"analysed": {"fat_pct": 3}}, "")
    chosen = suggestions(store, count=4)
    assert len(chosen) == 4 and chosen == suggestions(store, count=4)
    assert "desk#13" in [each.label for each in chosen]
    assert len(suggestions(store, count=99)) == 13

    judge = Station(home, store, "judge", quick_model())
    judge.read("ink", np.full(18, 0.03))
    assert [(each.label, each.why[:6]) for each in suggestions(store, 0)] == [("ink", "Unlike")]
