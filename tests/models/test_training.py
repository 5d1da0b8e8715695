from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from milkspec.emulator.readings import as_measured
from milkspec.simulator.appearance import reflectance_of
from milkspec.simulator.milk import Milk
from milkspec_head.errors import MilkspecError
from milkspec_models.learners.catalogue import FEATURE_SETS, REGRESSORS
from milkspec_models.learners.paper import make_estimator
from milkspec_models.model import Inputs, budget
from milkspec_models.model.file import model_id
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.tables.reading import read_dataset
from milkspec_models.training import train
from milkspec_models.validation.metrics import rmse
from tests.calibration import only, planted, simulated_milk, subset
from tests.export.runners import run_packed

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def model():
    return train(only(simulated_milk(200), "fat_pct", "added_water_pct"), unwatered_pct=0)


@pytest.fixture(scope="module")
def unseen():
    return simulated_milk(500, seed=1)


def test_the_reported_error_and_interval_hold_on_new_milk(model, unseen):
    prediction = model.predict(unseen.rows)
    for column, target in enumerate(model.targets):
        labels = unseen.labels[target.name]
        assert rmse(prediction.values[:, column], labels) == pytest.approx(target.rmse, rel=0.25)
        assert target.rmse < 0.55 * target.figures["baseline_rmse"]
        inside = (prediction.low[:, column] <= labels) & (labels <= prediction.high[:, column])
        assert inside.mean() >= 0.85
        assert 0.85 <= target.figures["coverage"] <= 0.96
    assert prediction.low.min() == 0


def test_what_is_not_milk_is_unknown_and_milk_is_not(model, unseen):
    assert np.mean(model.predict(unseen.rows).novelty > 1) <= 0.05
    milk = unseen.rows[0]
    water = as_measured([reflectance_of(Milk.natural(np.random.default_rng(0)).diluted(100))])[0]
    leaf = np.interp(model.inputs.wavelengths_nm, (500, 550, 680, 750), (0.05, 0.15, 0.04, 0.5))
    wild = milk * np.where(np.arange(18) == 7, 1.5, 1)
    prediction = model.predict(np.array([water, leaf, wild, 0 * milk, -milk, 1e9 * milk]))
    assert (prediction.novelty > 1).all()
    assert np.isfinite([prediction.low, prediction.values, prediction.high]).all()


def test_the_model_keeps_what_a_report_needs(model):
    fat, water = model.targets
    held_out = fat.figures["held_out"]
    assert rmse(*np.array([held_out["predicted"], held_out["reference"]])) == pytest.approx(
        fat.rmse
    )
    samples = model.training["held_out"]
    assert len(set(zip(samples["group"], samples["fold"], strict=True))) == 40
    assert any(entry["contamination"] for entry in fat.figures["leaderboard"])
    assert water.figures["false_alarm_rate"] <= 0.1  # a 90 % interval, here for the table's mix
    assert water.figures["detection"][0]["rate"] < water.figures["detection"][-1]["rate"] == 1


@pytest.mark.parametrize("noise", [2e-3, 2e-5])
@pytest.mark.parametrize("features", ["log", "fusion"])
def test_float32_adds_little_to_the_error(noise, features):
    dataset = planted(noise=noise)
    model = train(dataset, learners=["gp", "kernel", "ridge"], features=[features], board="pico")
    rows = planted(12, seed=1, noise=noise).rows
    drift = np.array(run_packed(model, "float32", rows)) - model.program.run(rows)
    assert np.abs(drift[:, :3]).max() < 0.05 * model.targets[0].rmse


@pytest.mark.parametrize("learner", ["kernel", "rf"])
def test_a_model_is_trimmed_to_its_board(learner, monkeypatch):
    monkeypatch.setitem(budget.LIMITS, "pico", budget.Size(11_000, 24_000))
    monkeypatch.setitem(REGRESSORS["rf"].settings, "n_estimators", 60)
    dataset = only(simulated_milk(100), "fat_pct")
    model = train(dataset, learners=[learner], features=["raw"], board="pico")
    assert 0.7 < budget.share_used(model.program, "pico") <= 1
    assert model.targets[0].rmse < model.targets[0].figures["baseline_rmse"]


def test_the_same_table_gives_the_same_model_and_progress_reaches_the_end():
    shares = []
    assert model_id(train(planted(40), progress=shares.append)) == model_id(train(planted(40)))
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_no_held_out_prediction_depends_on_its_own_folds_labels():
    dataset = planted(60)
    first = train(dataset)
    own = np.array(first.training["held_out"]["fold"]) == 0
    second = train(replace(dataset, labels={"fat": dataset.labels["fat"] + 3 * own}))
    before, after = (
        np.array(model.targets[0].figures["held_out"]["predicted"]) for model in (first, second)
    )
    assert (before[own] == after[own]).all()
    assert (before[~own] != after[~own]).any()


def test_no_held_out_interval_is_set_by_its_own_error():
    dataset = planted(30)
    dataset.labels["fat"][:4] += 5
    (fat,) = train(dataset, learners=["ridge"]).targets
    assert max(fat.figures["held_out"]["high"][:4]) < dataset.labels["fat"][:4].min()


def test_a_few_groups_give_a_warning_and_no_quantitative_grade():
    model = train(replace(planted(), groups=tuple("abcd") * 20), learners=["ridge"])
    assert model.targets[0].figures["rpd"] > 10
    assert model.targets[0].grade == "screening"
    assert "only 4 groups" in model.training["warnings"][0]


@pytest.mark.parametrize("flash_bytes", [500_000, 9_000])
def test_the_figures_are_of_as_many_trees_as_ship(flash_bytes, monkeypatch):
    def trees(program):
        return sum(len(getattr(step.stage, "roots", ())) for step in program.steps)

    monkeypatch.setitem(
        budget.LIMITS, "esp32", replace(budget.LIMITS["esp32"], flash_bytes=flash_bytes)
    )
    dataset = planted(40, wavelengths_nm=(500, 600))
    dataset = replace(dataset, labels={"level": dataset.rows[:, 0]})
    model = train(dataset, learners=["xgb"], features=["raw"], board="esp32")
    programs = [fold.estimator.calibrations_[0].program for fold in model.fitted_folds]
    shipped = trees(model.program)
    assert (shipped == 600) == (flash_bytes == 500_000)
    assert all(0.8 * shipped <= trees(program) <= shipped for program in programs)
    folds = np.array(model.training["held_out"]["fold"])
    answers = np.choose(folds, [program.run(dataset.rows)[:, 0] for program in programs])
    assert rmse(answers, dataset.labels["level"]) == pytest.approx(model.targets[0].rmse)


def test_shuffled_labels_are_unusable():
    dataset = planted()
    assert train(replace(dataset, rows=dataset.rows[::-1])).targets[0].grade == "unusable"


def test_repeats_without_a_group_column_do_not_flatter():
    random = np.random.default_rng(1)
    milks = planted(30, noise=0.05)
    repeated = subset(replace(milks, labels={"noise": random.normal(size=30)}), np.arange(120) % 30)
    rows = repeated.rows * random.normal(1, 0.002, repeated.rows.shape)
    model = train(replace(repeated, rows=rows, groups=None), learners=["kernel", "knn"])
    assert model.targets[0].grade == "unusable"
    assert "120 near-identical rows" in model.training["warnings"][0]


def test_wild_spectra_and_gaps_cost_little():
    dataset, fresh = planted(120), planted(100, seed=1)
    rows = dataset.rows.copy()
    rows[[3, 50, 90], [2, 9, 15]] *= 4
    rows[10:20, 5] = np.nan
    errors = [
        rmse(train(table).predict(fresh.rows).values[:, 0], fresh.labels["fat"])
        for table in (dataset, replace(dataset, rows=rows))
    ]
    assert errors[1] < 2 * errors[0] < 0.1


def test_a_slipped_decimal_point_is_named_and_counted_but_not_learnt():
    dataset, fresh = planted(), planted(100, seed=1)
    dataset.labels["fat"][17] *= 10
    model = train(dataset, learners=["gp", "pls"])
    assert rmse(model.predict(fresh.rows).values[:, 0], fresh.labels["fat"]) < 0.05
    assert model.targets[0].figures["doubtful"] == ["s17"]
    assert "s17" in model.training["warnings"][0]
    assert model.targets[0].rmse > 3
    assert model.targets[0].figures["range"][1] == np.delete(dataset.labels["fat"], 17).max()


def test_the_papers_trees_win_where_they_are_best(monkeypatch):
    for key in ("rf", "ada", "xgb"):
        monkeypatch.setitem(REGRESSORS[key].settings, "n_estimators", 100 if key == "xgb" else 30)
    rows = np.random.default_rng(0).normal(size=(80, 6))
    named = replace(planted(), inputs=Inputs("unstated", (), tuple("abcdef")), rows=rows)
    (target,) = train(replace(named, labels={"step": 1.0 * (rows[:, 2] > 0)})).targets
    assert target.figures["leaderboard"][0]["learner"] in ("rf", "gb", "ada", "xgb")
    assert target.rmse < 0.25


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: train(planted(), learners=["svm"]), "no learner 'svm'"),
        (lambda: train(planted(), board="Pico"), "choose from pi, pico"),
        (lambda: train(planted(), features=["snv"]), "choose from raw"),
        (lambda: train(replace(planted(), groups=("a", "b") * 40)), "too few groups"),
        (lambda: train(replace(planted(), labels={"fat": np.ones(80)})), "the same in every"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(MilkspecError, match=message):
        mistake()


@st.composite
def awkward_tables(draw):
    samples, bands = draw(st.integers(10, 30)), draw(st.sampled_from([1, 2, 5, 60]))
    dataset = planted(
        samples, draw(st.integers(0, 9)), tuple(np.linspace(400, 950, bands).tolist())
    )
    rows = (dataset.rows - draw(st.sampled_from([0, 0.4]))) * draw(st.sampled_from([1e-4, 1, 1e6]))
    fat = dataset.labels["fat"] * draw(st.sampled_from([1e-5, -1, 1e6]))
    if draw(st.booleans()):
        rows[1:, 0] = draw(st.sampled_from([0, 7, rows[0, 0]]))
    if draw(st.booleans()) and bands > 2:
        rows[2:, 1] = np.nan
    if draw(st.booleans()):
        fat[1:] = 0
    sparse = np.where(np.arange(samples) % 4 == 1, np.nan, fat)
    return replace(
        dataset,
        rows=rows,
        labels={"fat": fat, "added_water_pct": sparse},
        groups=draw(st.sampled_from([None, dataset.groups])),
        replicates=draw(st.sampled_from([(), tuple(np.array([row, row]) for row in rows)])),
    )


@settings(max_examples=20)
@given(
    awkward_tables(),
    st.sampled_from(["gp-wide", "kernel", "pls", "knn"]),
    st.sampled_from(FEATURE_SETS),
)
def test_any_table_gives_finite_ordered_answers(dataset, learner, features):
    model = train(dataset, learners=[learner], features=[features])
    prediction = model.predict(model.examples)
    assert (prediction.low <= prediction.values).all()
    assert (prediction.values <= prediction.high).all()
    assert np.isfinite(prediction.novelty).all()
    assert model_id(model)  # which refuses a figure that is not a number


def test_real_milk_is_calibrated_better_than_by_the_papers_best(real_data):
    """Which on this file is gradient boosting on derived features."""
    dataset = read_dataset(real_data / "milk_reflectance.csv", targets=["fat_pct"])
    model = train(dataset)
    x = feature_program("derived", dataset.X, dataset.inputs.wavelengths_nm).run(dataset.X)
    same_folds = PredefinedSplit(model.training["held_out"]["fold"])
    papers = cross_val_predict(make_estimator("gb"), x, dataset.y, cv=same_folds)
    assert model.targets[0].rmse < 0.9 * rmse(papers, dataset.y)
