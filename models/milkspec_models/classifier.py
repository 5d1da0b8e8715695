"""`SpectralClassifier`: the whole training procedure for classes, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.errors import InputError
from milkspec_models.extras import require_extra
from milkspec_models.learners.base import SpectralEstimator, one_thread
from milkspec_models.learners.catalogue import CLASS_FEATURE_SETS, CLASSIFIERS, Candidate, chosen
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.reductions import fit_reduction
from milkspec_models.model.compose import unchanged
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.validation.class_metrics import macro_f1
from milkspec_models.validation.cross_predict import cross_predict, fit_clone
from milkspec_models.validation.splits import as_splits, deal_by_class

USUAL_FEATURES = ("raw", "whitened")
USUAL_LEARNERS = ("lda", "knn", "svm-linear", "svm")
MIN_BANDS_TO_SMOOTH = 8

_INNER_FOLDS = 3
_MAX_TO_CHOOSE_ON = 1_000  # samples; the winner is then fitted to all


class SpectralClassifier(ClassifierMixin, SpectralEstimator):  # type: ignore[misc]
    """Predict a class from spectra, as `milkspec.train` does, without its validation.

    The features, learner and settings with the best macro F1 on unseen groups are fitted.

    Args:
        learners: Names of the learners to compare. By default "lda", "knn", "svm-linear", "svm".
        features: Feature sets to try, such as "pca" or "smooth". By default "raw" and "whitened".
        wavelengths_nm: The wavelength of each of the first columns; the rest are not bands. By
            default a DataFrame's column names tell, and every column of an array is a band.

    Attributes:
        classes_: The classes, in ascending order.
        candidate_: The learner, features and settings that won.
    """

    def __init__(
        self,
        learners: Sequence[str] = (),
        features: Sequence[str] = (),
        *,
        wavelengths_nm: Sequence[float] | None = None,
    ) -> None:
        self.learners, self.features, self.wavelengths_nm = learners, features, wavelengths_nm

    def fit(self, X: Any, y: Any, groups: Any = None, replicates: Any = None) -> Self:
        """Learn from samples.

        Args:
            X: A row for each sample, with NaN for a gap.
            y: Each sample's class.
            groups: Samples that share a value here are held out together while learners are
                compared. By default each sample is on its own.
            replicates: For each sample, the rows of readings whose mean is its row of `X`.
        """
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        data = self._checked(X, codes, groups, replicates)
        candidates = class_candidates(
            self.learners, self.features, len(self.wavelengths_nm_), len(y)
        )
        with one_thread():
            self.best_ = fit_clone(BestOfEach([candidates], self.wavelengths_nm_), data)
        (self.candidate_,) = self.best_.winners_
        return self

    def predict(self, X: Any) -> Any:
        """A class for each row.

        Args:
            X: As for `fit`, but no row may be all gaps. A DataFrame's columns are matched by name.
        """
        x = self._features(X)
        return self.classes_[self.best_.estimators_[0].predict(x)]

    def decision_function(self, X: Any) -> Floats:
        """A score for each row and class; of two classes, only for the second, which wins above 0.

        Args:
            X: As for `predict`.
        """
        x, estimator = self._features(X), self.best_.estimators_[0]
        if hasattr(estimator, "decision_function"):
            return np.asarray(estimator.decision_function(x))
        if hasattr(estimator, "predict_proba"):
            scores = estimator.predict_proba(x)
        else:
            scores = to_program(unchanged(x.shape[1]), estimator).run(x)
        return np.asarray(scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores)

    def to_program(self) -> Program:
        """A score for each of `classes_`."""
        return to_program(self.best_.features_[self.candidate_.features], *self.best_.estimators_)

    def _features(self, X: Any) -> Floats:
        if np.isnan(rows := self._rows(X)).all(axis=1).any():
            raise InputError("A row has no reading, so it has no class: leave it out.")
        return np.asarray(self.best_.reduced(rows)[self.candidate_.features])


def class_candidates(
    learners: Sequence[str], features: Sequence[str], bands: int, samples: int
) -> list[Candidate]:
    """Every pairing of these names, with every setting of the learner."""
    features = chosen("feature set", features, CLASS_FEATURE_SETS) or USUAL_FEATURES
    learners = chosen("learner", learners, CLASSIFIERS) or USUAL_LEARNERS
    for name in features:
        if name.endswith("vceae"):
            require_extra("deep", "The autoencoder")
        if name.startswith("smooth") and bands < MIN_BANDS_TO_SMOOTH:
            raise InputError(f"{name} needs {MIN_BANDS_TO_SMOOTH} bands or more: choose another.")
    for name in learners:
        if samples > (most := CLASSIFIERS[name].max_samples):
            raise InputError(f"{name} can use {most:,} samples at most: choose another learner.")
    return [
        Candidate(learner, name, settings=settings)
        for name in features
        for learner in learners
        for settings in CLASSIFIERS[learner].grid
    ]


class BestOfEach(BaseEstimator):  # type: ignore[misc]
    """Fits the best of each list of candidates, and predicts a column of class numbers for each.

    They are fitted together because they share their features, which can be the slow part.
    """

    def __init__(self, choices: list[list[Candidate]], wavelengths_nm: tuple[float, ...]) -> None:
        self.choices, self.wavelengths_nm = choices, wavelengths_nm

    def fit(self, X: Floats, y: Any, groups: Indices, replicates: Sequence[Floats]) -> Self:
        data = TrainingData(X, y.astype(int), groups, replicates)
        f1s, fold = self._inner_f1s(data), Fold(data, self.wavelengths_nm)
        self.winners_ = [max(choice, key=lambda own: f1s.get(own, 0)) for choice in self.choices]
        names = {candidate.features for candidate in self.winners_}
        self.features_ = {name: fit_reduction(name, fold, data.y) for name in names}
        self.examples_ = fold.rows
        x = self.reduced(fold.rows)
        self.estimators_ = [_fit(own, x[own.features], data.y) for own in self.winners_]
        return self

    def predict(self, X: Floats) -> Indices:
        x = self.reduced(X)
        fitted = zip(self.winners_, self.estimators_, strict=True)
        return np.column_stack([estimator.predict(x[own.features]) for own, estimator in fitted])

    def reduced(self, rows: Floats) -> dict[str, Floats]:
        rows = fill_gaps(rows, self.examples_)
        return {name: program.run(rows) for name, program in self.features_.items()}

    def _inner_f1s(self, data: TrainingData) -> dict[Candidate, float]:
        tried = [own for choice in self.choices if len(choice) > 1 for own in choice]
        if not tried:
            return {}
        few = data[np.sort(np.random.default_rng(0).permutation(len(data.y))[:_MAX_TO_CHOOSE_ON])]
        groups = few.groups if np.ptp(few.groups) else np.arange(len(few.y))
        splits = as_splits(deal_by_class(groups, few.y, _INNER_FOLDS))
        if min(len(train) for train, _ in splits) < 2:
            return {}
        each = BestOfEach([[own] for own in tried], self.wavelengths_nm)
        answers = cross_predict(each, few, splits).predicted.astype(int).T
        return {own: macro_f1(few.y, answers[at]) for at, own in enumerate(tried)}


def _fit(candidate: Candidate, x: Floats, classes: Indices) -> Any:
    if not 1 < len(np.unique(classes)) < len(x):  # there is nothing to learn
        return DummyClassifier().fit(x, classes)
    estimator = CLASSIFIERS[candidate.learner].make(**dict(candidate.settings))
    if candidate.learner == "knn":
        estimator.n_neighbors = min(estimator.n_neighbors, len(x))
    if candidate.learner == "svm":
        estimator.gamma /= x.var(axis=0).sum() or 1
    # A fit that does not converge is judged by its score, like any other.
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(x, classes)
