"""`import milkspec`, as someone who knows scikit-learn and pandas would use it."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.metrics import r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    PredefinedSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import milkspec
from milkspec_export.packed import pack
from milkspec_export.source import export_source
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.explanations.row import explain_row
from milkspec_models.explanations.trained import explain_model
from milkspec_models.learners.bayesian_network import BayesianNetwork
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.ensembles import AdaBoost, RandomForest
from milkspec_models.learners.gaussian_process import GaussianProcess
from milkspec_models.learners.pls import PLS
from milkspec_models.learners.selection import Selecting
from milkspec_models.model.compose import unchanged
from tests.calibration import planted

DATA = planted(60)
SPECTRA = pd.DataFrame(DATA.X, columns=[f"{nm} nm" for nm in WAVELENGTHS_NM])
NUMBERED = pd.DataFrame(DATA.X, columns=WAVELENGTHS_NM)
FRAME = SPECTRA.assign(fat_pct=DATA.y, group=DATA.groups, inputs="reflectance")


@pytest.fixture(scope="module")
def model():
    return milkspec.train(FRAME, learners=["ridge"])


@pytest.fixture
def no_outlier_search(monkeypatch):
    """On tiny tables, its isolation forest is most of a fit."""
    monkeypatch.setattr("milkspec_models.learners.search.CONTAMINATIONS", ())


@parametrize_with_checks(
    [
        milkspec.SpectralRegressor(["ridge"]),
        milkspec.SpectralClassifier(["lda"], ["raw"]),
        GaussianProcess(),
        PLS(),
        RandomForest(5),
        AdaBoost(5),
        Selecting(),
        BayesianNetwork(hidden=1, members=1),
    ]
)
@pytest.mark.usefixtures("no_outlier_search")
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name, own in REGRESSORS.items() if own.can_be_saved])
def test_a_learner_that_can_be_saved_answers_as_its_program(name):
    few = {"n_estimators": 5} if "n_estimators" in REGRESSORS[name].settings else {}
    fitted, rows = REGRESSORS[name].make(**few).fit(DATA.X, DATA.y), planted(20, seed=1).X
    answers = to_program(unchanged(18), fitted).run(rows)[:, 0]
    assert answers == pytest.approx(fitted.predict(rows), rel=1e-5)


def test_trains_figures_are_those_of_scikit_learns_cross_validation(model):
    folds, regressor = model.training["held_out"]["fold"], milkspec.SpectralRegressor(["ridge"])
    groups = {"groups": np.arange(60) // 4}
    held_out = cross_val_predict(
        regressor, DATA.X, DATA.y, cv=PredefinedSplit(folds), params=groups
    )
    assert held_out == pytest.approx(model.targets[0].figures["held_out"]["predicted"], rel=1e-5)


@pytest.mark.usefixtures("no_outlier_search")
@pytest.mark.parametrize("groups", [None, DATA.groups])
def test_a_grid_search_over_a_pipeline(groups):
    pipeline = make_pipeline(FunctionTransformer(np.sqrt), milkspec.SpectralRegressor())
    grid = {"spectralregressor__learners": [["knn"], ["ridge"]]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(3) if groups else 3)
        search.fit(SPECTRA, DATA.y, **{"groups": groups} if groups else {})
    assert search.best_params_ == {"spectralregressor__learners": ["ridge"]}
    assert search.best_score_ > 0.95


def test_an_estimator_finds_a_frames_bands_by_name():
    mixed = SPECTRA.iloc[:, ::-1].assign(temperature_c=np.arange(60) % 7)
    mixed = mixed[["temperature_c", *mixed.columns[:-1]]]
    by_name = milkspec.SpectralRegressor(["ridge"]).fit(mixed, DATA.y)
    rows = np.column_stack([DATA.X, mixed["temperature_c"]])
    told = milkspec.SpectralRegressor(["ridge"], wavelengths_nm=WAVELENGTHS_NM).fit(rows, DATA.y)
    assert by_name.predict(mixed) == pytest.approx(told.predict(rows))


@pytest.mark.usefixtures("no_outlier_search")
@pytest.mark.parametrize("learnt_from", [SPECTRA, NUMBERED, NUMBERED.iloc[:, ::-1], DATA.X])
def test_a_pickled_estimator_matches_shuffled_columns_by_wavelength(learnt_from):
    for estimator, y in (
        (milkspec.SpectralRegressor("ridge"), DATA.y),
        (milkspec.SpectralClassifier("lda"), DATA.y > 4),
    ):
        fitted = pickle.loads(pickle.dumps(clone(estimator).fit(learnt_from, y)))
        expected = estimator.fit(DATA.X, y).predict(DATA.X)
        for frame in (FRAME, NUMBERED):
            shuffled = frame.sample(frac=1, axis=1, random_state=0)
            assert fitted.predict(shuffled) == pytest.approx(expected)
        with pytest.raises(ValueError, match="610 nm"):
            fitted.predict(NUMBERED.drop(columns=610))


def test_columns_that_cannot_be_matched_by_name_must_keep_their_order():
    frame = pd.DataFrame(DATA.X, columns=range(1, 19))
    fitted = milkspec.SpectralClassifier("lda", wavelengths_nm=WAVELENGTHS_NM).fit(
        frame, DATA.y > 4
    )
    assert fitted.score(frame, DATA.y > 4) > 0.9
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame.iloc[:, ::-1])


def test_a_row_of_gaps_has_no_value_and_no_class():
    regressor = milkspec.SpectralRegressor("ridge").fit(DATA.X, DATA.y)
    assert np.isnan(regressor.predict(np.full((1, 18), np.nan))).all()
    fitted = milkspec.SpectralClassifier("lda").fit(DATA.X, DATA.y > 4)
    with pytest.raises(milkspec.MilkspecError, match="no reading"):
        fitted.predict(np.full((1, 18), np.nan))


@pytest.mark.parametrize("learner", ["lda", "knn", "vote"])
def test_a_classifier_gives_scores_for_a_roc_curve(learner):
    classifier = milkspec.SpectralClassifier(learner, "whitened")
    kinds = np.where(DATA.y > 4, "rich", "lean")
    assert cross_val_score(classifier, DATA.X, kinds, cv=2, scoring="roc_auc").mean() > 0.6


def test_groups_may_be_a_frames_column_but_may_not_have_gaps():
    classifier, rich = milkspec.SpectralClassifier(np.array(["lda", "knn"]), None), DATA.y > 4
    assert classifier.fit(DATA.X, rich, FRAME[["group"]]).score(DATA.X, rich) > 0.9
    with pytest.raises(milkspec.MilkspecError, match="every sample a group"):
        classifier.fit(DATA.X, rich, FRAME["group"].where(rich))


def test_a_regressor_for_an_intake_needs_a_column_of_y_for_water():
    water_pct = np.maximum(20 * (4 - DATA.y), 0)
    regressor = milkspec.SpectralRegressor(np.array(["ridge", "gp"]), water_column=0)
    assert regressor.fit(DATA.X, water_pct).score(DATA.X, water_pct) > 0.5
    with pytest.raises(milkspec.MilkspecError, match="columns of y"):
        regressor.set_params(water_column=1).fit(DATA.X, water_pct)


def test_paths_frames_and_dicts_give_the_same_table(tmp_path):
    FRAME.to_csv(tmp_path / "milk.csv", index=False)
    columns = {name: FRAME[name].to_numpy() for name in FRAME}
    for source in (str(tmp_path / "milk.csv"), tmp_path / "milk.csv", FRAME, columns):
        data = milkspec.read_table(source, targets="fat_pct")
        assert (data.X.tolist(), data.y.tolist()) == (DATA.X.tolist(), DATA.y.tolist())
        assert data.groups == DATA.groups
    for targets in (None, np.array(["fat_pct"]), FRAME.columns[18:19]):
        assert milkspec.read_table(FRAME, targets=targets).y.tolist() == DATA.y.tolist()
    indexed = FRAME.assign(sample_id=DATA.sample_ids).set_index(["group", "sample_id"])
    data = milkspec.read_table(indexed)
    assert (data.groups, data.sample_ids) == (DATA.groups, DATA.sample_ids)
    for no_table in (DATA.X, {"410": 0.5}, {"410": [0.5], "435": [0.5, 0.6]}):
        with pytest.raises(milkspec.MilkspecError, match="a dict of columns"):
            milkspec.train(no_table)


def test_a_loaded_model_takes_one_spectrum_or_many_in_any_form(model, tmp_path):
    model.save(str(tmp_path / "milk.milkspec"))
    loaded, expected = milkspec.load(str(tmp_path / "milk.milkspec")), model.predict(DATA.X)
    assert expected["fat_pct"] == pytest.approx(DATA.y, abs=0.2)
    for many in (DATA, DATA.X.tolist(), pd.DataFrame(DATA.X), FRAME.iloc[:, ::-1]):
        assert loaded.predict(many).values == pytest.approx(expected.values)
    for one in (DATA.X[3], FRAME.iloc[3, ::-1], dict(zip(WAVELENGTHS_NM, DATA.X[3], strict=True))):
        found = loaded.predict(one)
        assert found.values.shape == found.low.shape == (1,)
        assert found["fat_pct"] == pytest.approx(expected["fat_pct"][3])
        assert found.novelty == pytest.approx(expected.novelty[3])


def test_a_gap_is_filled_and_a_blank_row_is_no_reading(model):
    rows = DATA.X[:2].copy()
    rows[0, 5] = rows[1] = np.nan
    found = model.predict(rows)
    assert found["fat_pct"][0] == pytest.approx(DATA.y[0], abs=0.2)
    assert np.isnan(found["fat_pct"][1]) and found.novelty[1] > 1
    masked = np.ma.array(np.nan_to_num(rows), mask=np.isnan(rows))
    assert model.predict(masked).values == pytest.approx(found.values, nan_ok=True)


def test_a_prediction_goes_into_a_metric_and_names_its_targets(model):
    found = model.predict(DATA.X)
    assert r2_score(DATA.y, found) == r2_score(DATA.y, found["fat_pct"]) > 0.9
    with pytest.raises(KeyError, match="choose from fat_pct"):
        found["fat"]


@pytest.mark.parametrize(
    ("spectra", "words"),
    [
        (DATA.X[:, :1], r"\(samples, 18\), not \(60, 1\)"),
        (DATA.X.T, "18 values"),
        (DATA.X[None], "18 values"),
        (0.5, "18 values"),
        ("milk.csv", "Read the file first"),
        (SPECTRA.drop(columns="610 nm"), "610 nm"),
        (SPECTRA.assign(**{"410": 1}), "410 nm twice"),
        (SPECTRA.assign(**{"410 nm": "dark"}), "rows of numbers"),
    ],
)
def test_a_wrong_shape_is_refused(model, spectra, words):
    with pytest.raises(milkspec.MilkspecError, match=words):
        model.predict(spectra)


def test_a_classifier_is_a_model_that_names_classes_and_cannot_be_exported():
    kinds = np.where(DATA.y > 4, "rich", "lean")
    data = milkspec.read_table(FRAME.assign(kind=kinds), targets=["kind"])
    assert data.y.tolist() == kinds.tolist()
    model = milkspec.train(data, learners=["lda"])
    assert np.mean(model.predict(SPECTRA)["kind"] == kinds) > 0.9
    assert model.predict(DATA.X[0])["kind"] == kinds[0]
    with pytest.raises(milkspec.MilkspecError, match="predicts classes"):
        export_source(model, "c")
    with pytest.raises(milkspec.MilkspecError, match="predicts classes"):
        pack(model)


def test_every_public_function_documents_its_parameters():
    estimators = milkspec.SpectralRegressor, milkspec.SpectralClassifier
    public = [milkspec.read_table, milkspec.train, milkspec.load, explain_row, explain_model]
    public += [milkspec.Model.predict, milkspec.Model.save, estimators[1].decision_function]
    public += [own for each in estimators for own in (each, each.fit, each.predict)]
    for function in public:
        for name in set(inspect.signature(function).parameters) - {"self"}:
            assert f" {name}: " in function.__doc__, (function, name)


def test_loading_and_predicting_import_no_scikit_learn(model, tmp_path):
    model.save(tmp_path / "m")
    script = "import milkspec, sys; milkspec.load('m').predict([0.4] * 18); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert not {"sklearn", "scipy", "pandas"} & set(modules.split())
