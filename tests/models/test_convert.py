import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from xgboost import XGBRegressor

from milkspec_models.learners.catalogue import PAPER_LEARNERS
from milkspec_models.learners.convert import to_stages
from milkspec_models.learners.ensembles import AdaBoost, RandomForest
from milkspec_models.learners.paper import fit_estimator, make_estimator
from milkspec_models.model.program import Program
from milkspec_models.model.stages import LEAF
from tests.export.programs import add_estimator, around_thresholds, as_model, spectra

ROWS, LABELS = spectra(120)
FAT = LABELS[:, 0]


def converted(estimator):
    program = Program(18)
    return as_model(program, [add_estimator(program, estimator, range(18))], ROWS)


def assert_same(estimator, labels=FAT):
    model = converted(estimator)
    rows = np.vstack([ROWS, spectra(40, seed=3)[0], *around_thresholds(model)])
    errors = np.abs(model.program.run(rows)[:, 0] - estimator.predict(rows))
    assert errors.max() <= 1e-5 * np.ptp(labels)


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreesRegressor(5, max_leaf_nodes=12, random_state=0),  # grown best first
        RandomForest(5),
        ExtraTreesRegressor(5, random_state=0),
        GradientBoostingRegressor(n_estimators=20, loss="huber"),
        AdaBoost(n_estimators=20, random_state=0),
        KNeighborsRegressor(weights="distance", algorithm="kd_tree"),
        XGBRegressor(n_estimators=20, n_jobs=1),
        XGBRegressor(n_estimators=20, n_jobs=1, tree_method="exact", gamma=0.3),  # pruned
        XGBRegressor(n_estimators=5, n_jobs=1, num_parallel_tree=3, subsample=0.7, base_score=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_as_its_library_fits_it(estimator):
    assert_same(estimator.fit(ROWS, FAT))


def test_adaboost_that_stopped_at_a_perfect_fit():
    labels = (ROWS[:, 0] > 0.5) * 1.0
    estimator = AdaBoost(n_estimators=20, random_state=0).fit(ROWS, labels)
    assert len(estimator.trees_) < 20
    assert_same(estimator, labels)


def test_an_estimator_without_stages_is_refused():
    with pytest.raises(ValueError, match="no stages"):
        to_stages(LinearRegression().fit(ROWS, FAT))


@pytest.mark.parametrize("key", PAPER_LEARNERS)
def test_the_papers_learners_learn_a_density_and_convert(key):
    density = LABELS[:, 3]
    estimator = fit_estimator(make_estimator(key, {"xgb": 400}.get(key, 30)), ROWS, density)
    rows, labels = spectra(100, seed=3)
    assert np.std(estimator.predict(rows) - labels[:, 3]) < 0.9 * np.std(labels[:, 3])
    assert_same(estimator, density)


@pytest.mark.parametrize("key", ["rf", "gb", "ada", "xgb"])
@pytest.mark.parametrize("count", [120, 1000])
def test_thresholds_keep_clear_of_training_values(key, count):
    rows, labels = spectra(count)
    slopes = np.column_stack([np.diff(rows[:, :4]), np.ones(count)])  # equal but for rounding
    (trees,) = to_stages(fit_estimator(make_estimator(key, 10), slopes, labels[:, 1]))
    splits = trees.feature != LEAF
    assert np.abs(slopes[:, trees.feature[splits]] - trees.value[splits]).min() > 1e-5


def test_table_4():
    assert [make_estimator(key).n_estimators for key in ("rf", "gb", "ada")] == [1200, 100, 400]
    assert make_estimator("ada").learning_rate == 0.05
    assert make_estimator("knn")[-1].n_neighbors == 7
    xgboost = make_estimator("xgb", max_depth=2).regressor
    assert (xgboost.n_estimators, xgboost.reg_lambda, xgboost.max_depth) == (1800, 1.0, 2)
