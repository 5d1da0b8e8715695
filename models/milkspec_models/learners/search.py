"""Compare learners and feature sets for one target, on a fold's own inner splits."""

from bisect import insort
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
    Candidate,
    chosen,
    chosen_to_save,
    saveable,
)
from milkspec_models.learners.convert import to_program
from milkspec_models.learners.gaussian_process import GaussianProcess
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.validation.cross_predict import CrossPredictions, cross_predict, fit_clone
from milkspec_models.validation.metrics import rmse
from milkspec_models.validation.splits import inner_splits

_MAX_STANDARD_ERRORS_BEHIND = 2.0
_WORTH_REMOVING = 0.98  # the error must fall to this share for outliers to be removed


@dataclass(frozen=True, eq=False)
class Entry:
    """A line of the leaderboard. A candidate that was dropped early has no error or program."""

    candidate: Candidate
    rmse: float = np.inf  # on the inner splits
    program: Program | None = None  # as it was compared, which for trees is a small ensemble


@dataclass(frozen=True, eq=False)
class Fit:
    entry: Entry
    held_out: Floats  # for each sample with a trusted label, predicted without its group
    program: Callable[[float], Program]  # with that share of its trees or stored samples
    always_blends: bool = False  # the others join a blend only by beating all the rest


# The leaderboard of all that were tried, and those that may be blended. In each the best is first.
CandidateRanking = tuple[list[Entry], list[Fit]]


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


def compare_candidates(
    fold: Fold, target: int, candidates: Sequence[Candidate]
) -> CandidateRanking:
    entries, fits = list[Entry](), list[Fit]()

    def enter(candidate: Candidate) -> Fit | None:
        fit = fit_candidate(fold, target, candidate, fits[0] if fits else None)
        entries.append(fit.entry if fit else Entry(candidate))
        return fit

    # The paper's learners are slow, so unless the first one leads, the rest are skipped.
    first_slow = next((own for own in candidates if own.learner in PAPER_LEARNERS), None)
    for candidate in candidates:
        if fit := enter(candidate):
            insort(fits, fit, key=lambda fit: fit.entry.rmse)
        if candidate == first_slow and fits and fits[0] is not fit:
            break

    for contamination in CONTAMINATIONS if fits else ():
        fit = enter(replace(fits[0].entry.candidate, contamination=contamination))
        if not fit or fit.entry.rmse >= _WORTH_REMOVING * fits[0].entry.rmse:
            break
        fits[0] = fit
    blendable = [fit for fit in fits if fit is fits[0] or fit.always_blends]
    return sorted(entries, key=lambda entry: entry.rmse), blendable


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
        components = fold.denoised_components(candidate.features, estimator.reach)
        y, groups = fold.labels[owners, target], fold.groups[owners]
        estimator.fit(fold.readings[used], y, groups, components)
        left_out = estimator.predict_left_out(data.X, data.groups)
        entry = Entry(candidate, rmse(left_out, data.y), estimator.to_program())
        return Fit(entry, left_out, estimator.to_program, always_blends=True)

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

    compared = to_program(features, next(iter(folds)).estimator)
    return Fit(Entry(candidate, rmse(folds.predicted, data.y), compared), folds.predicted, program)


def _falls_behind(folds: CrossPredictions, labels: Floats, leader: Floats) -> bool:
    behind = np.empty(0)
    for test, predicted, _ in folds:
        errors = np.abs([predicted, leader[test]] - labels[test])
        behind = np.append(behind, errors[0] - errors[1])
        if behind.mean() > _MAX_STANDARD_ERRORS_BEHIND * behind.std() / np.sqrt(len(behind)):
            return True
    return False
