"""Compare learners and feature sets for one target, on a fold's own inner splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners import paper
from milkspec_models.learners.catalogue import (
    CONTAMINATIONS,
    FEATURE_SETS,
    PAPER_LEARNERS,
    REGRESSORS,
    chosen,
    chosen_to_save,
    saveable,
)
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.gaussian_process import GaussianProcess
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.validation.cross_predict import HeldOut, cross_predict, fit_clone
from milkspec_models.validation.metrics import rmse
from milkspec_models.validation.splits import inner_splits

_HOPELESS = 2.0  # standard errors behind the leader
_WORTH_REMOVING = 0.98  # of the error, for samples to be thrown away


@dataclass(frozen=True)
class Candidate:
    learner: str
    features: str
    contamination: float = 0.0  # the share of outliers: predicted and scored, but not learnt from

    def __str__(self) -> str:
        removal = f" less {self.contamination:.0%} outliers" if self.contamination else ""
        return f"{REGRESSORS[self.learner].title} on {self.features}{removal}"


@dataclass(frozen=True, eq=False)
class Fit:
    held_out: Floats  # for each sample with a trusted label, predicted without its group
    program: Callable[[float], Program]  # with that share of its trees or stored samples
    compared: Callable[[], Program]  # as it was compared, which for trees is a small ensemble
    always_blends: bool = False  # the others join a blend only by beating all the rest


@dataclass(frozen=True, eq=False)
class Entry:
    candidate: Candidate
    fit: Fit | None  # None once it is out of the running
    rmse: float  # on the inner splits; infinite if it fell behind before the end


def find_candidates(
    learners: Sequence[str], features: Sequence[str], has_bands: bool
) -> list[Candidate]:
    """All of them, unless narrowed to some learners or feature sets."""
    asked = chosen("feature set", features, FEATURE_SETS)
    return [
        Candidate(key, name)
        for key in chosen_to_save(learners, REGRESSORS) or saveable(REGRESSORS)
        for name in (asked or REGRESSORS[key].feature_sets if has_bands else ["raw"])
    ]


def compare_candidates(fold: Fold, target: int, candidates: Sequence[Candidate]) -> list[Entry]:
    """An entry for each candidate that was tried, the best first."""
    labels, entries = fold.labels[fold.trusted(target), target], list[Entry]()

    def enter(candidate: Candidate) -> Entry:
        fit = fit_candidate(fold, target, candidate, entries[0].fit if entries else None)
        return Entry(candidate, fit, rmse(fit.held_out, labels) if fit else np.inf)

    # The paper's learners are slow: unless the first takes the lead, the rest are not started.
    first_slow = next((own for own in candidates if own.learner in PAPER_LEARNERS), None)
    for candidate in candidates:
        entries.append(enter(candidate))
        entries.sort(key=lambda entry: entry.rmse)
        if candidate == first_slow and entries[0].candidate != first_slow and entries[0].fit:
            break

    for contamination in CONTAMINATIONS:
        entry = enter(replace(entries[0].candidate, contamination=contamination))
        if entry.rmse >= _WORTH_REMOVING * entries[0].rmse:
            entries.append(replace(entry, fit=None))
            break
        entries[:1] = [entry, replace(entries[0], fit=None)]
    return entries


def fit_candidate(
    fold: Fold, target: int, candidate: Candidate, leader: Fit | None = None
) -> Fit | None:
    """None if there is nothing to learn from, or as soon as it is clearly behind the leader."""
    samples, key = fold.trusted(target), candidate.learner
    data = TrainingData(fold.rows, fold.labels[:, target], fold.groups)[samples]
    kept = np.flatnonzero(~np.isin(samples, fold.outliers(candidate.contamination)))
    if len(kept) < 2 or np.ptp(data.y[kept]) == 0:
        return None

    estimator = REGRESSORS[key].make()
    if isinstance(estimator, GaussianProcess):
        # Learning from single readings teaches which differences are only noise.
        used = np.isin(fold.owners, samples[kept])
        owners = fold.owners[used]
        components = fold.clear_components(candidate.features, estimator.reach)
        y, groups = fold.labels[owners, target], fold.groups[owners]
        estimator.fit(fold.readings[used], y, groups, components)
        left_out = estimator.predict_left_out(data.X, data.groups)
        return Fit(left_out, estimator.to_program, estimator.to_program, always_blends=True)

    features = fold.features(candidate.features)
    data = replace(data, X=features.run(data.X))
    splits = [(np.intersect1d(train, kept), test) for train, test in inner_splits(data.groups)]
    if (fewest := min(len(train) for train, _ in splits)) < 2:
        return None
    is_papers = key in PAPER_LEARNERS
    folds = cross_predict(paper.draft(key, fewest) if is_papers else estimator, data, splits)
    if leader and _falls_behind(folds, data.y, leader.held_out):
        return None

    @cache
    def program(share: float) -> Program:
        learnt = data[kept]
        fitted = paper.fit_share(key, share, learnt) if is_papers else fit_clone(estimator, learnt)
        return to_program(features, fitted)

    return Fit(folds.predicted, program, lambda: to_program(features, next(iter(folds)).estimator))


def _falls_behind(folds: HeldOut, labels: Floats, leader: Floats) -> bool:
    behind = np.empty(0)
    for test, predicted, _ in folds:
        errors = np.abs([predicted, leader[test]] - labels[test])
        behind = np.append(behind, errors[0] - errors[1])
        if behind.mean() > _HOPELESS * behind.std() / np.sqrt(len(behind)):
            return True
    return False
