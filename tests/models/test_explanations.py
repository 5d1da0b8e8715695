from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.effort import narrowed
from milkspec_models.explanations.features import family_shares, tree_gain
from milkspec_models.explanations.importance import (
    HeldOutRows,
    consensus,
    permutation_importance,
    splits_to_refit,
)
from milkspec_models.explanations.inputs import parts_of
from milkspec_models.explanations.row import explain_row
from milkspec_models.explanations.shapley import shap_values
from milkspec_models.explanations.trained import _fit_again, explain_model
from milkspec_models.learners.catalogue import Candidate
from milkspec_models.learners.convert import to_stages
from milkspec_models.learners.paper import make_estimator
from milkspec_models.learners.search import Entry
from milkspec_models.model import Inputs
from milkspec_models.model.compose import followed_by, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.study.design import Design
from milkspec_models.study.importance import explain_winner
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner
from milkspec_models.training import train
from milkspec_models.validation.splits import as_splits
from tests.calibration import only, planted, simulated_milk

PLANTED = {"560 nm", "860 nm"}
NAMES = np.array([f"{nm} nm" for nm in WAVELENGTHS_NM])
BANDS = Inputs("reflectance", WAVELENGTHS_NM)


def two_bands(level=0.01, samples=120):
    """`fat` is 560 nm less 860 nm, under a brightness of that spread which all bands share."""
    random = np.random.default_rng(0)
    up, down, brightness = random.normal(size=(3, samples))
    logs = level * brightness[:, None] + 0.004 * random.normal(size=(samples, 18))
    logs[:, WAVELENGTHS_NM.index(560)] += 0.04 * up
    logs[:, WAVELENGTHS_NM.index(860)] += 0.04 * down
    ids = tuple(f"s{number}" for number in range(samples))
    return Dataset(BANDS, ids, 0.5 * np.exp(logs), {"fat": 4 + 0.5 * (up - down)}, ids)


@cache
def trained(*learners, level=0.01):
    dataset = two_bands(level)
    features = ["raw"] if {"gb", "knn"} & set(learners) else []
    return dataset, train(dataset, learners=learners, features=features)


def top_two(scores):
    return set(NAMES[np.argsort(-np.abs(scores))[:2]])


def assert_finds_the_planted_bands(found):
    assert top_two(found.mean_shap) == top_two(found.shuffling.own) == PLANTED
    assert top_two(found.shuffling.whole) == PLANTED
    assert min(found.regions, key=found.regions.get) == "UV to green"
    assert sum(found.regions.values()) == pytest.approx(1)
    for nm, sign in ((560, 1), (860, -1)):
        band = WAVELENGTHS_NM.index(nm)
        assert sign * np.corrcoef(found.shap[:, band], found.deviations[:, band])[0, 1] > 0.1


def linear(weights):
    return followed_by(Program(len(weights), outputs=range(len(weights))), weighted_sum(weights))


@pytest.mark.parametrize(
    ("learners", "level"), [((), 0.2), (("pls",), 0.2), (("gb",), 0.01), (("knn",), 0.01)]
)
def test_each_explanation_finds_the_planted_bands(learners, level):
    dataset, model = trained(*learners, level=level)
    found = explain_model(model, dataset)["fat"]
    assert_finds_the_planted_bands(found)
    assert found.shuffling.samples == 120
    if not learners:
        assert top_two(found.consensus.scores) == PLANTED
    assert set(list(found.gain)[:2]) == (PLANTED if learners == ("gb",) else set())

    row = dataset.rows.mean(axis=0) * np.select(
        [NAMES == "560 nm", NAMES == "860 nm"], [1.05, 0.95], 1
    )
    account = explain_row(model, row).targets["fat"]
    assert {move.part for move in account.largest_first()[:2]} == PLANTED
    assert account.value == model.predict(row[None]).values[0, 0]
    assert account.base + sum(move.amount for move in account.moves) == pytest.approx(account.value)


def test_a_loaded_model_is_explained_on_two_folds_that_are_fitted_again():
    dataset, model = trained(level=0.2)
    fresh, loaded = (explain_model(m, dataset) for m in (model, replace(model, fitted_folds=())))
    assert_finds_the_planted_bands(loaded["fat"])
    assert loaded["fat"].shuffling.samples == 48
    assert loaded["fat"].consensus.weights == fresh["fat"].consensus.weights


def test_a_loaded_model_of_water_is_fitted_again_for_the_same_intake():
    dataset = only(simulated_milk(50), "added_water_pct")
    model = train(dataset, unwatered_pct=70)
    fresh = {tuple(fold.test): fold.predicted for fold in model.fitted_folds}
    first, second = _fit_again(model, dataset)
    for fold in (first, second):
        assert fold.predicted == pytest.approx(fresh[tuple(fold.test)])


@pytest.mark.parametrize("learners", [("gb", "knn"), ("svr",), ("gp",)])
def test_a_studys_winner_is_explained_even_if_it_has_no_stages(learners):
    dataset = two_bands()
    design = Design("5", ["raw"], learners, [0.0], compare=False)
    study = run_study(dataset, design, Runner(n_jobs=1))
    found = explain_winner(study.targets[0], dataset)
    assert_finds_the_planted_bands(found)
    if "gb" in learners:
        assert top_two(found.consensus.scores) == set(list(found.gain)[:2]) == PLANTED


def test_values_are_those_of_the_shap_librarys_exact_explainer():
    import shap

    dataset = planted(wavelengths_nm=WAVELENGTHS_NM[::2], noise=0.01)
    model, rows = train(dataset, learners=["kernel"]), dataset.rows[:4]

    def masker(known, row):
        return fill_gaps(np.where(known, row, np.nan)[None], model.examples)

    exact = shap.explainers.Exact(lambda x: model.predict(x).values[:, 0], masker)(rows)
    accounts = [explain_row(model, row).targets["fat"] for row in rows]
    ours = np.array([[move.amount for move in account.moves] for account in accounts])
    assert [account.base for account in accounts] == pytest.approx(exact.base_values)
    assert np.abs(ours - exact.values).sum() < 0.06 * np.abs(exact.values).sum()


@given(st.integers(0, 999), st.integers(1, 40), st.integers(0, 3), st.integers(2, 60))
def test_values_add_up_for_any_shape_of_table(seed, bands, features, samples):
    random = np.random.default_rng(seed)
    inputs = Inputs("unstated", tuple(range(400, 400 + 9 * bands, 9)), tuple("abc"[:features]))
    examples = random.normal(size=(samples, 1)) + random.normal(size=(samples, bands + features))
    examples[:, seed % bands] = 0.25
    trees = make_estimator("gb", 3).fit(examples, random.normal(size=samples))
    program = followed_by(feature_program("raw", examples, ()), *to_stages(trees))
    rows = np.vstack([examples[0], 30 * random.normal(size=bands + features)])
    base, values = shap_values(program, rows, examples, parts_of(inputs), 2)
    assert base + values.sum(axis=1) == pytest.approx(program.run(rows), abs=1e-6)


def test_a_band_can_be_high_and_yet_low_beside_the_rest():
    dataset, model = trained("pls", level=0.2)
    row = dataset.rows.mean(axis=0) * np.where(NAMES == "560 nm", 1.2, 1.3)
    move = explain_row(model, row).targets["fat"].largest_first()[0]
    assert move.part == "560 nm"
    assert move.deviation > 0.5 > 0 > move.amount
    assert move.contrast < -1


def test_a_faulty_band_is_named_and_a_missing_one_is_filled():
    dataset, model = trained("pls", level=0.2)
    row = dataset.rows[0].copy()
    assert explain_row(model, row).unknown is None
    row[2], row[5] = 0.5 * row[2], np.nan
    found = explain_row(model, row)
    assert found.unknown.largest_first()[0].part == "460 nm"
    assert found.filled == ("535 nm",)
    with pytest.raises(MilkspecError, match="no reading"):
        explain_row(model, np.full(18, np.nan))
    with pytest.raises(MilkspecError, match="out of range"):
        explain_row(model, np.full(18, 1e300))


def test_a_narrowed_program_gives_the_same_answers_in_fewer_steps():
    dataset, model = trained(level=0.2)
    assert len(narrowed(model.program, [-1]).steps) < len(model.program.steps)
    for outputs in ([-1], [2, 0]):
        expected = model.program.run(dataset.rows)[:, outputs]
        assert narrowed(model.program, outputs).run(dataset.rows) == pytest.approx(expected)


def test_whole_permutation_is_scikit_learns_and_own_spares_a_band_that_has_a_twin():
    from sklearn.inspection import permutation_importance as theirs
    from sklearn.linear_model import LinearRegression

    x = np.random.default_rng(0).normal(size=(300, 3))
    x[:, 1] = x[:, 0] + 0.01 * x[:, 1]
    y, parts = x @ [2, 0, 1], parts_of(Inputs("unstated", (), ("a", "twin", "b")))
    found = permutation_importance([HeldOutRows(linear([2, 0, 1]), x, y)], x, parts, 1)
    scoring = "neg_root_mean_squared_error"
    expected = theirs(LinearRegression().fit(x, y), x, y, scoring=scoring, random_state=42)
    assert found.whole == pytest.approx(expected.importances_mean, abs=0.1)
    assert found.own == pytest.approx([0, 0, found.whole[2]], abs=0.05)


def test_tree_gain_is_scikit_learns_and_families_follow_the_derived_features():
    dataset = two_bands(level=0.2)
    features = feature_program("fusion", dataset.rows, WAVELENGTHS_NM)
    trees = make_estimator("gb", 20).fit(
        features.run(dataset.rows), dataset.rows[:, 6] / dataset.rows[:, 5]
    )
    program = followed_by(features, *to_stages(trees))
    gain = tree_gain(program, BANDS, dataset.rows)
    expected = np.sort(trees.feature_importances_)[::-1][: len(gain)]
    assert list(gain.values()) == pytest.approx(expected, abs=1e-9)
    assert next(iter(gain)) == "ratio_560_535"
    assert family_shares(program, BANDS, dataset.rows)["ratios"] > 0.7
    assert family_shares(linear(np.ones(18)), BANDS, dataset.rows) == {}


def test_the_consensus_weighs_shares_by_the_inverse_square_of_the_error():
    x = np.random.default_rng(0).normal(size=(20_000, 2))
    leaderboard = [
        Entry(Candidate("pls", "raw"), 1.0, linear([1, 0])),
        Entry(Candidate("pls", "log"), 1.5, linear([1, 1])),
        Entry(Candidate("xgb", "raw"), 2.0, linear([0, 50])),
        Entry(Candidate("rf", "raw")),
    ]
    found = consensus(leaderboard, x, parts_of(Inputs("unstated", (), ("a", "b"))), 0.1)
    assert found.weights == pytest.approx({"PLS": 0.8, "XGBoost": 0.2})
    assert found.scores == pytest.approx([0.8, 0.2], abs=0.01)


def test_a_fine_spectrum_is_told_in_stretches_and_features_by_family():
    inputs = replace(BANDS, wavelengths_nm=tuple(range(400, 720)), features=("G_mean", "G_p95"))
    parts = parts_of(inputs)
    assert [column for part in parts for column in part.columns] == list(range(322))
    assert (len(parts), parts[0].name, parts[-1].region) == (34, "400–409 nm", "G")


def test_no_more_folds_are_fitted_again_than_are_needed_or_can_be_spared():
    assert [len(splits_to_refit(as_splits(np.arange(n) % 5))) for n in (9, 100, 300)] == [0, 2, 1]
