"""The milk paper's five learners as `train` fits them, so that a float32 board agrees."""

from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.convert_trees import trees_of

_DRAFT_TREES = {"rf": 15, "gb": 20, "ada": 15, "xgb": 30}
# Each fold of the validation grows these too. The paper's 1,200 for rf and 1,800 for xgb are no
# more accurate, and take four and three times the time and the flash.
_SHIPPED_TREES = {"rf": 300, "gb": 100, "ada": 400, "xgb": 600}
_MAX_NEIGHBOURS = 2_000  # stored samples
_MAX_EDGES = 255  # with more, XGBoost would merge cells by itself
_MIN_GAP = 2e-4  # of a column's interquartile range; narrower ones are rounding noise
# Not 0.5: readings are whole counts, so the middle of a gap is itself a likely reading.
_INTO_GAP = 0.4871


def make_estimator(key: str, trees: int | None = None, **settings: Any) -> Any:
    """An unfitted estimator; `settings` are its own."""
    if key == "knn":
        # The brute-force search goes by dot products, which leave a row a little off itself.
        return REGRESSORS[key].make(algorithm="kd_tree", **settings)
    estimator = REGRESSORS[key].make(**settings | ({"n_estimators": trees} if trees else {}))
    if key == "xgb":
        # XGBoost sums in float32 and makes no split that gains under 1e-6. Neither suits a density
        # of 1.03 ± 0.003, and a standardised target changes nothing else.
        return TransformedTargetRegressor(estimator, transformer=StandardScaler())
    return estimator


def draft(key: str, samples: int) -> Any:
    """A small, quick version, which is enough to compare it with other learners."""
    coarse = {"max_bin": 32} if key == "xgb" else {}
    return _resized(key, _DRAFT_TREES.get(key, 0), samples, **coarse)


def fit_share(key: str, share: float, data: TrainingData) -> Any:
    """Fitted with that share of its trees, or of the samples as neighbours."""
    if key == "knn":
        count = max(2, int(share * min(len(data.y), _MAX_NEIGHBOURS)))
        data = data[np.linspace(0, len(data.y) - 1, count).astype(int)]
    trees = max(1, int(share * _SHIPPED_TREES.get(key, 0)))
    return fit_estimator(_resized(key, trees, len(data.y)), data.X, data.y)


def _resized(key: str, trees: int, samples: int, **settings: Any) -> Any:
    full = REGRESSORS[key].settings
    if key == "knn":
        settings["n_neighbors"] = min(full["n_neighbors"], samples)
    if rate := full.get("learning_rate"):  # fewer rounds of boosting take longer steps
        settings["learning_rate"] = min(rate * (full["n_estimators"] / trees) ** 0.5, 0.5)
    return make_estimator(key, trees, **settings)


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
    if trees := trees_of(estimator):
        _move_thresholds(trees, cells)
    return estimator


def _cell_starts(column: Floats) -> Any:
    """The smallest value, then a point in each of the wide gaps, as ascending float32."""
    values = np.unique(column.astype(np.float32))
    gaps = np.diff(values.astype(float))
    quartiles = values[[len(values) // 4, 3 * len(values) // 4]].astype(float)
    rounding = 16 * np.spacing(np.maximum(np.abs(values[:-1]), np.abs(values[1:])))
    wide = np.flatnonzero(gaps > np.maximum(_MIN_GAP * np.ptp(quartiles), rounding))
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
