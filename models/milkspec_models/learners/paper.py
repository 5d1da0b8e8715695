"""The milk paper's five learners (its Table 4), fitted so that a float32 board agrees with them.

fitted = fit_estimator(make_estimator("xgb", trees=300), x, y)
value = add_estimator(program, fitted, reads)  # from `convert`
"""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import AdaBoostRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from milkspec_models.arrays import Floats

SEED = 42
PAPER_LEARNERS = {
    "rf": "random forest",
    "gb": "gradient boosting",
    "ada": "AdaBoost",
    "knn": "nearest neighbours",
    "xgb": "XGBoost",
}
PAPER_TREES = {"rf": 1200, "gb": 100, "ada": 400, "xgb": 1800}
# The paper chose these two "on a small grid" that it does not give. The first is the default.
XGB_GRID = tuple(
    {"max_depth": depth, "learning_rate": rate} for depth in (3, 2) for rate in (0.03, 0.1)
)

_MAX_EDGES = 255  # with more, XGBoost would merge cells by itself
_NARROWEST_GAP = 2e-4  # of a column's interquartile range; narrower ones are rounding noise
# Not a half: readings come in whole steps, so the middle of a gap is itself a likely reading.
_INTO_GAP = 0.4871


def make_estimator(key: str, trees: int | None = None, **settings: Any) -> Any:
    """An unfitted estimator on one thread; `settings` are its own, such as one of `XGB_GRID`."""
    if key == "knn":
        # The brute-force search goes by dot products, which leave a row a little off itself.
        table_4 = {"n_neighbors": 7, "weights": "distance", "algorithm": "kd_tree"}
        return make_pipeline(StandardScaler(), KNeighborsRegressor(**table_4 | settings))
    shared = {"n_estimators": trees or PAPER_TREES[key], "random_state": SEED}
    if key == "rf":
        estimator = RandomForestRegressor(**shared)
    elif key == "gb":
        estimator = GradientBoostingRegressor(**shared)
    elif key == "ada":
        estimator = AdaBoostRegressor(learning_rate=0.05, **shared)
    else:
        from xgboost import XGBRegressor

        estimator = XGBRegressor(objective="reg:squarederror", reg_lambda=1.0, n_jobs=1)
        estimator.set_params(**shared | XGB_GRID[0] | settings)
        # XGBoost sums in float32 and makes no split that gains under 1e-6. Neither suits a density
        # of 1.03 ± 0.003, and a standardised target changes nothing else.
        return TransformedTargetRegressor(estimator, transformer=StandardScaler())
    return estimator.set_params(**settings)


def fit_estimator(estimator: Any, x: Floats, y: Floats) -> Any:
    """Fit on finite rows, with every threshold of a tree in a gap between training values.

    Left alone, XGBoost puts thresholds on training values and scikit-learn halfway between two,
    where the last bit of a feature picks the branch, and a board computes that bit otherwise. The
    estimator itself carries the safer thresholds, so it and its export stay one model.
    """
    if isinstance(estimator, Pipeline):
        return estimator.fit(x, y)
    cells = [_cell_starts(column) for column in x.T]
    # XGBoost's thresholds are values that it saw, so on these rows they are starts of cells.
    snapped = [
        starts[np.searchsorted(starts, column.astype(np.float32), side="right") - 1]
        for starts, column in zip(cells, x.T, strict=True)
    ]
    estimator.fit(np.column_stack(snapped), y)
    if hasattr(estimator, "estimators_"):
        _move_thresholds([member.tree_ for member in np.ravel(estimator.estimators_)], cells)
    return estimator


def _cell_starts(column: Floats) -> Any:
    """The smallest value, then a point in each of the wide gaps, as ascending float32."""
    values = np.unique(column.astype(np.float32))
    gaps = np.diff(values.astype(float))
    quartiles = values[[len(values) // 4, 3 * len(values) // 4]].astype(float)
    rounding = 16 * np.spacing(np.maximum(np.abs(values[:-1]), np.abs(values[1:])))
    wide = np.flatnonzero(gaps > np.maximum(_NARROWEST_GAP * np.ptp(quartiles), rounding))
    if len(wide) > _MAX_EDGES:
        runs = np.arange(len(wide)) * _MAX_EDGES // len(wide)
        widest_first = np.lexsort((-gaps[wide], runs))
        wide = wide[widest_first[np.searchsorted(runs, np.arange(_MAX_EDGES))]]
    return np.append(values[0], values[wide] + _INTO_GAP * gaps[wide]).astype(np.float32)


def _move_thresholds(trees: list[Any], cells: list[Any]) -> None:
    """Raise each threshold to the end of its cell, which sends no training row another way."""
    features = np.concatenate([tree.feature for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    for feature, starts in enumerate(cells):
        splits = np.flatnonzero(features == feature)
        following = np.searchsorted(starts, thresholds[splits], side="right")
        thresholds[splits] = np.nextafter(starts[following], np.float32(-np.inf))
    ends = np.cumsum([tree.node_count for tree in trees])
    for tree, moved in zip(trees, np.split(thresholds, ends[:-1]), strict=True):
        tree.threshold[:] = moved
