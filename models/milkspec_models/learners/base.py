"""scikit-learn's contract, written once for the estimators of this package."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)
from threadpoolctl import ThreadpoolController

from milkspec_models.arrays import Floats, Indices
from milkspec_models.columns import as_inputs, column_names, find_columns
from milkspec_models.dataset import TrainingData
from milkspec_models.errors import InputError

_NUMBERS_OR_GAPS = {"dtype": float, "ensure_all_finite": "allow-nan"}


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Of one target, without gaps. A subclass has `_fit`, and `to_program` or `_predict`."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Whatever is tuned while fitting is tested on whole `groups`."""
        self._fit(self._checked(X, y, groups))
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._predict(validate_data(self, X, dtype=float, reset=False)), float)

    def _checked(self, X: Any, y: Any, groups: Any) -> TrainingData:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        return TrainingData(X, y.astype(float), number_groups(groups, X))

    def _fit(self, data: TrainingData) -> None:
        raise NotImplementedError

    def _predict(self, x: Floats) -> Any:
        return self.to_program().run(x)[:, 0]


class SpectralEstimator(BaseEstimator):  # type: ignore[misc]
    """One that knows which columns are bands, and fills gaps."""

    wavelengths_nm: Sequence[float] | None
    __metadata_request__fit = {"groups": True, "replicates": True}  # noqa: RUF012

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, y: Any, groups: Any, replicates: Any) -> TrainingData:
        """With the bands first, in ascending order. `y` has been checked."""
        rows = validate_data(self, X, ensure_min_samples=2, **_NUMBERS_OR_GAPS)
        found = find_columns(X, rows.shape[1], self.wavelengths_nm)
        self.wavelengths_nm_, self.other_columns_, self.columns_ = found
        self.names_ = column_names(X)
        given = () if replicates is None else replicates
        readings = [np.atleast_2d(np.asarray(own, float))[:, self.columns_] for own in given]
        check_consistent_length(rows, y, readings or None)
        return TrainingData(rows[:, self.columns_], y, number_groups(groups, rows), readings)

    def _rows(self, X: Any) -> Floats:
        """Columns are matched by name where that can be done, as a model matches them."""
        check_is_fitted(self)
        if (names := column_names(X)) and self.other_columns_ is not None:
            return np.atleast_2d(as_inputs(X, self.wavelengths_nm_, self.other_columns_))
        if names and self.names_ and names != self.names_:
            raise InputError("Give the columns that it was trained on, in the same order.")
        return np.asarray(validate_data(self, X, reset=False, **_NUMBERS_OR_GAPS)[:, self.columns_])


def one_thread() -> Any:
    """The fastest on matrices this small, and it gives the same bits on every run."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def number_groups(groups: Any, rows: Floats) -> Indices:
    """Without two groups or more, each sample is a group of its own."""
    check_consistent_length(rows, groups)
    try:
        numbers = np.unique(column_or_1d([0] if groups is None else groups), return_inverse=True)[1]
    except TypeError:
        raise InputError("Give every sample a group, all as text or all as numbers.") from None
    return numbers if numbers.any() else np.arange(len(rows))
