"""Race the candidates for one target on one fold's own inner splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.fold import Fold
from milkspec_models.learners.estimators import fit_paper_learner
from milkspec_models.learners.gaussian_process import GaussianProcess
from milkspec_models.learners.lesson import Fit, Lesson
from milkspec_models.learners.paper import PAPER_LEARNERS, PAPER_TREES
from milkspec_models.learners.pls import fit_pls
from milkspec_models.preprocessing.features import FEATURE_SETS, PAPER_FEATURES

_SKETCH_TREES = 100


@dataclass(frozen=True)
class Learner:
    title: str
    fit: Callable[[Lesson], Fit | None]  # None if it does not apply, or fell behind
    feature_sets: tuple[str, ...]  # tried unless the user names others
    # The others are challengers: one of them joins the blend, and only by beating all the rest.
    blends: bool = False
    # Slow to try: if the first such learner does not take the lead, the rest are not started.
    costly: bool = False
    # The share of its trees that is enough to learn its error and its size.
    sketch_share: float = 1.0


def _paper(key: str) -> Learner:
    fit, fusion_first = partial(fit_paper_learner, key), PAPER_FEATURES[::-1]
    share = _SKETCH_TREES / PAPER_TREES[key] if key in PAPER_TREES else 1.0
    return Learner(PAPER_LEARNERS[key], fit, fusion_first, costly=True, sketch_share=share)


LEARNERS = {
    "gp": Learner("Gaussian process", GaussianProcess(), ("log",), blends=True),
    "gp-wide": Learner(
        "unguarded Gaussian process",
        GaussianProcess(log_target=True, reach=20),
        ("log",),
        blends=True,
    ),
    "kernel": Learner(
        "kernel regression", GaussianProcess(linear=False, log_target=True), ("log",), blends=True
    ),
    "ridge": Learner("ridge regression", GaussianProcess(kernel=False), ("log",), blends=True),
    "pls": Learner("PLS", fit_pls, ("log", "raw")),
    **{key: _paper(key) for key in ("xgb", "knn", "rf", "gb", "ada")},
}
CONTAMINATIONS = (0.03, 0.05, 0.07, 0.10)  # the paper's grid
_WORTH_REMOVING = 0.98  # of the error, for samples to be thrown away


@dataclass(frozen=True)
class Candidate:
    learner: str
    features: str
    contamination: float = 0.0

    def __str__(self) -> str:
        removal = f" less {self.contamination:.0%} outliers" if self.contamination else ""
        return f"{LEARNERS[self.learner].title} on {self.features}{removal}"


@dataclass(frozen=True, eq=False)
class Entry:
    candidate: Candidate
    fit: Fit | None  # None once it is out of the running
    rmse: float  # on the inner splits; infinite if it fell behind before the end


def candidates(
    learners: Sequence[str], features: Sequence[str], has_bands: bool
) -> list[Candidate]:
    """All of them, unless narrowed to some learners or feature sets."""
    learners, features = [name.lower() for name in learners], [name.lower() for name in features]
    for what, asked, known in (
        ("learner", learners, LEARNERS),
        ("features", features, FEATURE_SETS),
    ):
        if unknown := [name for name in asked if name not in known]:
            raise MilkspecError(
                f"--{what} cannot be {unknown[0]!r}: choose from {', '.join(known)}."
            )
    return [
        Candidate(key, name)
        for key, learner in LEARNERS.items()
        if key in learners or not learners
        for name in (dict.fromkeys(features or learner.feature_sets) if has_bands else ["raw"])
    ]


def race(fold: Fold, target: str, field: Sequence[Candidate]) -> list[Entry]:
    """An entry for each candidate that was tried, the best first."""
    entries: list[Entry] = []

    def enter(candidate: Candidate) -> Entry:
        leader = entries[0].fit if entries else None
        rival = leader.held_out if leader else None
        lesson = Lesson(fold, target, candidate.features, candidate.contamination, rival)
        fit = LEARNERS[candidate.learner].fit(lesson)
        return Entry(candidate, fit, rmse(fit.held_out, lesson.labels) if fit else np.inf)

    scout = next((candidate for candidate in field if LEARNERS[candidate.learner].costly), None)
    for candidate in field:
        entries.append(enter(candidate))
        entries.sort(key=lambda entry: entry.rmse)
        if candidate == scout and entries[0].candidate != scout and entries[0].fit:
            break

    for contamination in CONTAMINATIONS:
        entry = enter(replace(entries[0].candidate, contamination=contamination))
        if entry.rmse >= _WORTH_REMOVING * entries[0].rmse:
            entries.append(replace(entry, fit=None))
            break
        entries[:1] = [entry, replace(entries[0], fit=None)]
    return entries


def finishers(entries: Sequence[Entry]) -> dict[Candidate, Fit]:
    """Those of a race that may be blended."""
    return {
        entry.candidate: entry.fit
        for entry in entries
        if entry.fit and (entry is entries[0] or LEARNERS[entry.candidate.learner].blends)
    }


def rmse(predicted: Floats, reference: Floats) -> float:
    return float(np.sqrt(np.mean((predicted - reference) ** 2)))
