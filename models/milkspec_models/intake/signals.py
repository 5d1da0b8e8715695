"""Signals: the single numbers that a spectrum is reduced to, before they are calibrated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.dilution import FAT, MIN_DILUTED_MILKS, WATER, fit_dilution, thinning
from milkspec_models.model.compose import followed_by, unchanged, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Apply, Clip, Scale, Stage
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.validation.cross_predict import cross_predict, fit_clone
from milkspec_models.validation.splits import as_splits, deal_folds

LINEAR = "the direction in which it moves the spectrum"

# Water is estimated as if fat varied by this share, so that skimmed milk is not mistaken for
# watered.
_FAT_SWING_PCT = 30
_PERCENT_TO_LOG = weighted_sum([0.01])
_WITHIN_REASON = Clip(np.array([-3.0]), np.array([3.0]))
_FOLDS = 10
_DOUBTFUL_MEDIAN_ERRORS = 7  # nearly five standard deviations


@dataclass(frozen=True, eq=False)
class Signal:
    method: str
    program: Program
    held_out: Floats  # for each sample, made without its group; NaN if there is none

    def followed_by(self, *stages: Stage) -> "Signal":
        held_out = followed_by(unchanged(1), *stages).run(self.held_out[:, None])[:, 0]
        return Signal(self.method, followed_by(self.program, *stages), held_out)


def linear_signals(fold: Fold, water: int, fat: int | None) -> tuple[dict[int, Signal], Floats]:
    """The signals by target, and the fold's labels with NaN for those that spectra contradict.

    These signals learn from every milk, where a learner has only those with lab values.
    """
    labels: Floats = np.full_like(fold.labels, np.nan)
    for target in range(labels.shape[1]):
        labels[fold.trusted(target), target] = fold.labels[fold.trusted(target), target]
    if len(np.unique(fold.groups[fold.labels[:, water] > 0])) < MIN_DILUTED_MILKS:
        return {}, labels
    # Where few samples are watered, the fold's own outlier test rejects the most watered ones.
    labels[:, water] = fold.labels[:, water]
    signals, true = _fit_signals(fold, labels, water, fat), thinning(labels[:, water])
    known, held_out = np.isfinite(true), signals[water].held_out
    design = np.vander(true, 2)
    errors = np.abs(held_out - design @ np.linalg.lstsq(design[known], held_out[known])[0])
    if (doubtful := errors > _DOUBTFUL_MEDIAN_ERRORS * np.nanmedian(errors)).any():
        labels[doubtful, water] = np.nan
        signals = _fit_signals(fold, labels, water, fat)
    return signals, labels


def _fit_signals(fold: Fold, labels: Floats, water: int, fat: int | None) -> dict[int, Signal]:
    features, targets = fold.features("log"), [water] if fat is None else [water, fat]
    data = TrainingData(features.run(fold.rows), labels[:, targets], fold.groups)
    splits = as_splits(deal_folds(fold.groups, _FOLDS))
    held_out = cross_predict(_Classical(), data, splits).predicted
    fitted = fit_clone(_Classical(), data)
    centred = followed_by(features, Scale(fitted.centre_, np.ones_like(fitted.centre_)))
    signals = {
        target: Signal(LINEAR, followed_by(centred, weighted_sum(weights)), own)
        for target, weights, own in zip(targets, fitted.weights_.T, held_out.T, strict=True)
    }
    if fat is not None:  # it moves the spectrum by its logarithm
        signals[fat] = signals[fat].followed_by(_PERCENT_TO_LOG, _WITHIN_REASON, Apply("exp"))
    return signals


class _Classical(BaseEstimator):  # type: ignore[misc]
    """Generalised least squares for water, and for fat if `y` has a second column."""

    def fit(self, X: Floats, y: Floats, groups: Indices) -> Self:
        found = fit_dilution(X, dict(zip((WATER, FAT), y.T, strict=False)), groups)
        none = np.zeros(X.shape[1])
        water, fat = (none if move is None else move for move in (found.water, found.fat))
        with_fat = found.scatter + _FAT_SWING_PCT**2 * np.outer(fat, fat)
        weights = _reading(water, with_fat), _reading(fat, found.scatter)
        self.weights_ = np.column_stack(weights[: y.shape[1]])
        self.centre_ = found.centre
        return self

    def predict(self, X: Floats) -> Floats:
        return np.asarray((X - self.centre_) @ self.weights_)


def _reading(move: Floats, scatter: Floats) -> Floats:
    """The weights that read the size of a move with the least scatter."""
    weights = np.linalg.solve(scatter, move)
    return np.asarray(weights / (weights @ move or 1))
