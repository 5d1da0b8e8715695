"""The supplier screen on a centre's records, whatever order they come in."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from milkspec.alerts import checkpoints, screening
from milkspec.alerts.screening import screen_deliveries, settle_alerts
from milkspec.calibration.lab_values import bottle_of, keep_lab_values
from milkspec.calibration.suggestions import suggestions
from milkspec.fleet.home import Home
from milkspec.records.corrections import Amendment, correct_delivery
from milkspec.records.record import now
from milkspec.records.register import merge_suppliers
from milkspec.records.schema import screen_checkpoints
from milkspec.records.selection import Selection
from milkspec.records.standings import alerts_of, screen_history, standings_of
from milkspec.records.store import Store
from milkspec.records.suppliers import spellings_of
from tests.intake import DAYS, WATERED_FROM, WATERER, keep_model, season_results, trained_model
from tests.records import PostgreSQL, arrival
from tests.support import stay_in_one_shift

LAST = 2 * DAYS - 1


class Centre:
    def __init__(self, folder, url=None):
        self.home = Home(folder)
        self.store = Store(self.home, url)
        self.model = keep_model(self.home, trained_model())

    def receive(self, shifts=range(2 * DAYS), model=None, **details):
        self.store.add(season_results(model or self.model, shifts, **details))
        return self.screen()

    def screen(self):
        screen_deliveries(self.home, self.store)
        return [(each.supplier, each.alert) for each in alerts_of(self.store)]

    def evidence(self):
        return {each.supplier: round(each.evidence, 1) for each in standings_of(self.store)}

    def delivery(self, supplier=WATERER, back=0):
        return self.store.deliveries(Selection(supplier=supplier), back + 1)[back]

    def analyse(self, values, back=0, **options):
        test = self.delivery(back=back).test
        bottle = bottle_of(test)
        keep_lab_values(self.store, {bottle: values}, "", record_ids={bottle: test.id}, **options)
        return settle_alerts(self.home, self.store)


@pytest.fixture
def centre(tmp_path):
    centre = Centre(tmp_path)
    with centre.store:
        yield centre


@pytest.fixture(scope="module")
def in_order(tmp_path_factory):
    """The evidence when all of the season is screened at once."""
    centre = Centre(tmp_path_factory.mktemp("in-order"))
    with centre.store:
        centre.receive()
        return centre.evidence()


def test_watering_raises_an_alert_that_asks_for_the_newest_can(centre):
    assert centre.receive(range(WATERED_FROM)) == []
    assert centre.receive(range(WATERED_FROM, 2 * DAYS)) == [(WATERER, "water")]
    (alert,) = alerts_of(centre.store)
    assert alert.wants_sample and 15 < alert.change_pct < 35 and "looked thinner" in alert.reason
    assert standings_of(centre.store)[0] == alert

    points = screen_history(centre.store, Selection(supplier="s4", source="real"))
    alerted = [point.time for point in points if point.alert]
    assert len(points) == 2 * DAYS and alerted[0] == alert.since
    noted = centre.store.records(Selection(departed=True))
    assert sorted(record.time for record in noted) == alerted
    (sample,) = suggestions(centre.store, count=0, hours=72)
    assert sample.record == centre.delivery().test and alert.reason in sample.why


def test_a_late_backlog_in_small_transactions_gives_the_same_evidence(
    centre, in_order, monkeypatch
):
    monkeypatch.setattr(screening, "_MAX_CANS_PER_BATCH", 100)
    for shifts in (range(40, 2 * DAYS), range(30), range(35, 40), range(30, 35)):
        centre.receive(shifts)
    assert centre.evidence() == pytest.approx(in_order, abs=0.11)
    assert centre.screen() == [(WATERER, "water")]


def test_postgresql_gives_the_same_evidence_and_takes_a_lab_result(tmp_path, in_order):
    with PostgreSQL() as server:
        centre = Centre(tmp_path, server.new_database())
        with centre.store:
            centre.receive()
            assert centre.evidence() == in_order
            assert centre.analyse({"added_water_pct": 0.0}) and centre.screen() == []


@pytest.mark.parametrize(
    ("values", "outcome"),
    [
        ({"added_water_pct": 24.0, "snf_pct": 9.0}, "confirmed"),
        ({"freezing_point_c": -0.41}, "confirmed"),
        ({"snf_pct": 8.9}, "cleared"),
        ({"fat_pct": 2.0}, None),
    ],
)
def test_a_lab_result_that_comes_days_later_settles_the_alert(centre, values, outcome):
    centre.receive()
    said = centre.analyse(values, back=3)
    (standing,) = standings_of(centre.store, WATERER)
    assert (standing.outcome, standing.wants_sample) == (outcome, outcome is None)
    assert bool(standing.alert) == (outcome != "cleared")
    assert [f"{WATERER} is {outcome}" in sentence for sentence in said] == [True] * bool(outcome)
    assert bool(suggestions(centre.store, count=0, hours=72)) == (outcome is None)


def test_a_corrected_lab_value_takes_back_what_the_wrong_one_did(centre):
    centre.receive()
    centre.analyse({"added_water_pct": 2.5}, back=3)
    assert centre.screen() == []
    centre.analyse({"added_water_pct": 25.0}, back=3, replace=True)
    assert [each.outcome for each in alerts_of(centre.store)] == ["confirmed"]


def test_an_alert_that_rested_on_mistyped_ids_goes_with_their_correction(centre):
    centre.receive()
    for delivery in centre.store.deliveries(Selection(supplier=WATERER), 2 * DAYS - WATERED_FROM):
        correct_delivery(centre.store, delivery.test, Amendment(supplier="N9"), "A", "a slip")
    assert centre.screen() == [] and centre.store.records(Selection(departed=True)) == []


def test_merged_ids_share_one_history(centre):
    def new_card(shift, supplier):
        return {"supplier": "N9"} if supplier == WATERER and shift >= WATERED_FROM else {}

    assert centre.receive(change=new_card) == []
    merge_suppliers(centre.store, "N9", WATERER, "A", "a new card")
    assert centre.screen() == [(WATERER, "water")]
    assert spellings_of(centre.store, [WATERER]) == [WATERER, "N9"]


def test_it_goes_on_through_a_new_model_a_lost_state_and_unknown_samples(centre):
    def unknown(shift, supplier):
        is_unknown = supplier == WATERER and shift >= WATERED_FROM
        return {"flags": ["unknown_sample"]} if is_unknown else {}

    centre.receive(range(WATERED_FROM))
    with centre.store.writing() as connection:
        has_state = screen_checkpoints.c.state.is_not(None)
        connection.execute(update(screen_checkpoints).where(has_state).values(state=b"damaged"))
    newer = keep_model(centre.home, trained_model(1))
    assert centre.receive(range(WATERED_FROM, 2 * DAYS), newer, change=unknown) == [
        (WATERER, "water")
    ]


def test_heads_sources_and_kinds_of_milk_are_kept_apart(centre):
    centre.receive(range(WATERED_FROM))
    watered = range(WATERED_FROM, 2 * DAYS)
    assert centre.receive(watered, head="gate") == []
    assert centre.receive(watered, journal="rehearsal", flags=["simulated"]) == []
    assert centre.receive(watered, verified=False) == []
    assert centre.receive(watered, milk="goat") == []
    assert {(each.head, each.source) for each in standings_of(centre.store)} == {
        ("desk", "real"),
        ("gate", "real"),
        ("desk", "simulated"),
    }


def test_an_open_shift_waits_for_a_pause_in_the_queue(centre, monkeypatch):
    centre.receive(range(2))
    stay_in_one_shift()
    centre.store.add([arrival(9000, time=now(), supplier="late", model=centre.model)])
    assert not centre.screen() and "late" not in centre.evidence()
    monkeypatch.setattr(screening, "now", lambda: now() + timedelta(minutes=6))
    assert not centre.screen() and "late" in centre.evidence()
    assert checkpoints.drop_outdated(centre.store) == []


def test_a_lab_result_settles_an_alert_while_the_queue_goes_on(centre):
    assert centre.receive() == [(WATERER, "water")]
    centre.store.add([arrival(9000, time=now(), supplier=WATERER, model=centre.model)])
    (sentence,) = centre.analyse({"added_water_pct": 25.0})
    assert "is confirmed" in sentence


def test_few_checkpoints_are_kept_and_one_is_always_two_months_old():
    for newest in range(1, 1000):
        kept = [number for number in range(newest + 1) if checkpoints.is_kept(number, newest)]
        assert len(kept) <= 15 and kept[-1] == newest and kept[0] <= max(newest - 128, 0)
