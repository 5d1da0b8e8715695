import gc
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from sklearn.ensemble import AdaBoostRegressor, IsolationForest, RandomForestRegressor

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.dataset import Dataset
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.ensembles import AdaBoost, RandomForest
from milkspec_models.model import Inputs
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.isolation_forest import is_outlier, isolation_scores
from milkspec_models.study import runner as runner_module
from milkspec_models.study.band_selection import submit_fewer_bands
from milkspec_models.study.design import Design
from milkspec_models.study.experiment import Experiment
from milkspec_models.study.importance import refit
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner
from milkspec_models.training import train
from milkspec_models.validation.cross_predict import fit_clone
from milkspec_models.validation.splits import find_grouping
from tests.plain_study import TABLE_4, plain_scores, screened, splits

KNN = {"features": ["raw"], "learners": ["knn"], "contaminations": [0], "compare": False}


def milks(samples=30, groups=6, wavelengths_nm=WAVELENGTHS_NM):
    """Fat is the difference of the second and the last but two bands, under a shared level."""
    random = np.random.default_rng(1)
    rows = random.normal(size=(samples, len(wavelengths_nm))) + random.normal(20, 2, (samples, 1))
    fat = 8 + rows[:, 1] - rows[:, -3] + random.normal(0, 0.05, samples)
    return Dataset(
        Inputs("reflectance", tuple(map(float, wavelengths_nm))),
        tuple(f"s{number}" for number in range(samples)),
        rows,
        {"fat_pct": fat},
        tuple(f"farm {number % groups}" for number in range(samples)),
    )


def study(dataset, validation="5", folder=None, stages=None, progress=None, **choices):
    def watch(stage):
        ([] if stages is None else stages).append(stage)
        return nullcontext(progress or (lambda share: None))

    return run_study(dataset, Design(validation, **KNN | choices), Runner(folder, 1, watch))


def feature_matrix(dataset, name):
    return feature_program(name, dataset.rows, dataset.inputs.wavelengths_nm).run(dataset.rows)


def assert_same(row, expected):
    assert row.figures == pytest.approx(expected, rel=1e-9), row.candidate


def test_every_learner_of_the_paper_scores_as_in_a_plain_loop():
    dataset = milks(40, groups=2, wavelengths_nm=WAVELENGTHS_NM[:5])
    x, y = dataset.rows, dataset.labels["fat_pct"]
    (found,) = study(dataset, "group", learners=[], contaminations=[0.1]).targets
    folds = list(screened(x, splits("group", x, dataset.groups), 0.1))
    assert {row.candidate.learner for row in found.grid} == set(TABLE_4)
    for row in found.grid:
        assert_same(row, plain_scores(x, y, row.candidate.learner, folds))


def test_gaps_zeros_and_missing_labels_score_as_in_a_plain_loop():
    dataset = milks(groups=2, samples=40)
    dataset.rows[[3, 8, 9], [0, 4, 4]] = np.nan
    dataset.labels["fat_pct"][[5, 6, 7]] = np.nan, 0, 0
    known = np.arange(40) != 5
    x, y = feature_matrix(dataset, "fusion")[known], dataset.labels["fat_pct"][known]
    choices = {"features": ["fusion"], "learners": ["gb", "knn"], "contaminations": [0.1]}
    (found,) = study(dataset, "group", **choices).targets
    folds = list(screened(x, splits("group", x, np.array(dataset.groups)[known]), 0.1))
    for row in found.grid:
        assert_same(row, plain_scores(x, y, row.candidate.learner, folds))
    assert "s5" not in found.sample_ids
    assert found.reference.tolist() == y.tolist()


def test_leave_one_out_comes_with_five_folds_beside_it():
    dataset = milks()
    (found,) = study(dataset, "loo", features=[]).targets
    assert len(found.leaderboard) == len(found.five_fold) == 3
    for cv, rows in (("loo", found.leaderboard), ("5", found.five_fold)):
        for row in rows:
            x = feature_matrix(dataset, row.candidate.features)
            assert_same(row, plain_scores(x, dataset.labels["fat_pct"], "knn", splits(cv, x)))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([8, 60, 300]), st.integers(1, 20), st.integers(0, 3))
def test_the_shortcuts_equal_scikit_learn_to_the_last_bit(seed, samples, features, digits):
    random = np.random.default_rng(seed)
    x, new_x = random.normal(size=(2, samples, features)).round(digits)  # with ties
    y = (x[:, 0] + random.normal(size=samples) * (seed % 2)).round(digits)
    forest = {"n_estimators": 8, "max_features": (1.0, 0.4)[seed % 2], "random_state": seed}
    booster = {"n_estimators": 15, "learning_rate": 0.05 + seed % 3, "random_state": seed}
    for pair in (
        (RandomForest(**forest), RandomForestRegressor(**forest)),
        (AdaBoost(**booster), AdaBoostRegressor(**booster)),
    ):
        ours, theirs = (estimator.fit(x, y).predict(new_x).tolist() for estimator in pair)
        assert ours == theirs
    screen = IsolationForest(n_estimators=12, contamination=0.07, random_state=42).fit(x)
    assert isolation_scores(x, 12).tolist() == screen.score_samples(x).tolist()
    assert is_outlier(isolation_scores(x, 12), 0.07).tolist() == (screen.predict(x) < 0).tolist()


@pytest.fixture(scope="module")
def wild():
    dataset = milks(groups=3, samples=24)
    dataset.rows[4] *= 3
    dataset.labels["added_water_pct"] = np.maximum(dataset.rows[:, 0] - 20, 0)
    stages, shares = [], []
    choices = {"contaminations": [0, 0.03, 0.05, 0.1], "compare": True}
    found = study(dataset, "group", None, stages, shares.append, **choices)
    return dataset, found, stages, shares


def test_targets_share_screens_and_equal_subsets_share_fits(wild):
    _, _, stages, shares = wild
    # Of 16 samples, 3 % and 5 % both drop one.
    screens, fits, training = 3, 2 * 3 * 3, 3
    assert [stage.fits for stage in stages] == [screens, fits + training]
    assert shares[0] < shares[-1] == 1


def test_the_least_mape_wins_and_the_wild_spectrum_is_named(wild):
    for found in wild[1].targets:
        mapes = [row.figures["mape"] for row in found.grid]
        assert mapes == sorted(mapes) and found.leaderboard == [found.grid[0]]
        rows = {row.candidate.contamination: row for row in found.grid}
        assert not rows[0].removed.any()
        assert "s4" in replace(found, grid=[rows[0.03]]).outliers
        assert rows[0.03].removed[4] == 1


def test_a_refit_is_the_model_that_predicted_its_fold(wild):
    dataset, found = wild[0], wild[1].targets[0]
    row = next(row for row in found.grid if row.candidate.contamination == 0.1)
    experiment = Experiment(dataset, find_grouping(dataset).groups, found.name, found.folds)
    train, test = experiment.splits[0]
    again = refit(experiment, row.candidate, train).run(dataset.rows[test])
    assert again[:, 0] == pytest.approx(row.predicted[test])


def test_train_is_scored_on_the_winners_grouped_folds(wild):
    model = train(wild[0])
    for found, target in zip(wild[1].targets, model.targets, strict=True):
        assert found.train["rmse"] == pytest.approx(target.rmse)
        # Three groups make the same three folds either way.
        assert found.grouped.figures == found.winner.figures


def test_random_folds_flatter_repeats_and_grouped_folds_show_it():
    dataset, random = milks(40, 10, WAVELENGTHS_NM[:4]), np.random.default_rng(0)
    dataset.rows[:] = np.tile(dataset.rows[:10], (4, 1)) + random.normal(0, 0.01, (40, 4))
    dataset.labels["fat_pct"][:] = np.tile(random.uniform(2, 6, 10), 4)
    (found,) = study(dataset, compare=True).targets
    assert found.winner.figures["r2"] > 0.9 and found.grouped.figures["r2"] < 0.2


def test_an_interrupted_study_resumes_and_a_changed_one_starts_again(tmp_path, monkeypatch):
    def cached(dataset, **choices):
        stages = []
        found = study(dataset, "group", tmp_path, stages, **choices).targets[0]
        assert found.winner.figures == study(dataset, "group", **choices).targets[0].winner.figures
        return stages[0].cached

    def interrupt(share):
        if share > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(milks(), "group", tmp_path, progress=interrupt)
    assert [cached(milks()), cached(milks())] == [3, 6]
    assert cached(milks(), learners=["knn", "ridge"]) == 6

    band, label = milks(), milks()
    band.rows[17, 9] += 1e-9
    label.labels["fat_pct"][17] += 1e-9
    assert [cached(band), cached(label), cached(milks(groups=5))] == [0, 0, 0]
    monkeypatch.setattr(runner_module, "software_digest", lambda: "another release")
    assert cached(milks()) == 0


def test_fits_that_a_power_cut_damaged_are_made_again(tmp_path):
    whole = study(milks(), folder=tmp_path).targets[0].winner.figures
    for file in list(tmp_path.rglob("output.pkl"))[:2]:
        file.write_bytes(b"")
    stages = []
    assert study(milks(), folder=tmp_path, stages=stages).targets[0].winner.figures == whole
    assert stages[0].cached == 3


# Trees, and filters that slide along a spectrum, need far more samples for this.
@pytest.mark.parametrize(
    "learner",
    ["gp", "ols", "ridge", "pls", "svr", "brann", "brann-stack", "pls-select", "svr-select"],
)
def test_the_further_learners_find_a_difference_of_bands(learner):
    dataset = milks(80, wavelengths_nm=WAVELENGTHS_NM[:5])
    data, y = dataset.training_data(np.arange(80) % 2, "fat_pct"), dataset.y
    predicted = fit_clone(REGRESSORS[learner].make(), data[np.arange(60)]).predict(data.X[60:])
    assert np.std(predicted - y[60:]) < 0.25 * y.std()


@pytest.mark.parametrize("learner", ["pls", "svr", "pls-select", "xgb-stop"])
def test_a_learner_tunes_itself_though_one_group_has_all_but_one_sample(learner):
    data = milks(12, wavelengths_nm=WAVELENGTHS_NM[:3]).training_data(
        np.arange(12) // 11, "fat_pct"
    )
    assert np.ptp(fit_clone(REGRESSORS[learner].make(), data).predict(data.X)) > 0


def test_a_table_of_named_features_has_only_the_raw_set():
    dataset = milks(wavelengths_nm=WAVELENGTHS_NM[:3])
    dataset = replace(dataset, inputs=Inputs("unstated", (), ("R", "G", "B")))
    (found,) = study(dataset, features=[]).targets
    assert [row.candidate.features for row in found.grid] == ["raw"]
    with pytest.raises(MilkspecError, match="two bands or more"):
        study(dataset, features=["fusion"])


def test_one_group_leaves_out_the_comparison_and_says_so():
    found = study(milks(groups=1), compare=True, bands=True)
    assert (
        found.targets[0].grouped is found.targets[0].train is found.targets[0].fewer_bands is None
    )
    assert "Nothing was tested on unseen groups" in found.notes[0]


@pytest.mark.parametrize(
    ("dataset", "choices", "message"),
    [
        (milks(), {"learners": ["forest"]}, "choose from gp, "),
        (milks(), {"features": ["log"]}, "choose from raw, derived, fusion"),
        (milks(), {"contaminations": [5]}, "from 0 to 0.5"),
        (milks(), {"contaminations": [float("nan")]}, "from 0 to 0.5"),
        (milks(8), {}, "leaves 6 samples"),
        (milks(12), {"contaminations": [0.5]}, "samples to train on"),
        (milks(2001), {"validation": "loo"}, "limit is 2,000"),
        (replace(milks(), groups=None), {"validation": "group"}, "name their column with group="),
        (replace(milks(), labels={"fat_pct": np.ones(30)}), {}, "same in every sample"),
    ],
)
def test_mistakes_are_refused_before_any_work(dataset, choices, message):
    stages = []
    with pytest.raises(MilkspecError, match=message):
        study(dataset, stages=stages, **choices)
    assert not stages


def test_ctrl_c_while_a_result_is_being_kept_stops_the_workers_without_a_warning(recwarn):
    def press_ctrl_c(share):
        raise KeyboardInterrupt

    runner = Runner(n_jobs=2, watch=lambda batch: nullcontext(press_ctrl_c))
    for number in range(20):
        runner.submit(time.sleep, 0.05 + number / 1000)
    with parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
        runner.run("Counting")
    gc.collect()  # joblib warns when its generator is dropped
    assert not [warning for warning in recwarn if "task" in str(warning.message)]


def fewer_bands(dataset):
    runner = Runner(n_jobs=1)
    pending = submit_fewer_bands(dataset, find_grouping(dataset).groups, runner)
    runner.run("Trying bands")
    return pending["fat_pct"]()


def test_the_planted_bands_and_their_real_dies_are_found():
    found = fewer_bands(milks(60, groups=3))
    one, two, *_, every = found.counts
    assert two.wavelengths_nm == (435, 860) and every.bands == 18
    assert two.rmse < 0.2 * found.baseline_rmse < 0.4 * one.rmse
    dies = {die.die: die for die in found.dies}
    assert dies["AS72652"].wavelengths_nm == (560, 585, 645, 705, 900, 940)
    assert dies["AS72652"].rmse_without < 0.2 * found.baseline_rmse
    assert min(dies[die].rmse_without for die in ("AS72651", "AS72653")) > 0.5 * found.baseline_rmse
    assert min(die.rmse_alone for die in found.dies) > 0.5 * found.baseline_rmse


def test_bands_chosen_inside_the_folds_find_nothing_in_noise():
    dataset = milks(24, groups=3, wavelengths_nm=range(400, 1000, 50))
    dataset.labels["fat_pct"][:] = np.random.default_rng(5).normal(4, 1, 24)
    found = fewer_bands(dataset)
    assert min(count.rmse for count in found.counts) > 0.9 * found.baseline_rmse
    assert not found.dies
