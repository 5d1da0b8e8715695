"""Blends the best candidates into one prediction (Breiman's stacked regressions, 1996)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.catalogue import Candidate
from milkspec_models.learners.search import Fit
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Clip
from milkspec_models.preprocessing.fold import Fold

# Pulls the weights towards equal, since a few hundred errors cannot rank close candidates.
_EVENNESS = 0.2
_MIN_WEIGHT = 0.05


@dataclass(frozen=True)
class SizeBudget:
    """How much of a board one target may take."""

    max_members: int
    share: float  # of each member's trees or stored samples

    def smaller(self, used: float) -> "SizeBudget":
        """The next to try, when this one took `used` times what the board allows."""
        if self.max_members > 1:
            return replace(self, max_members=self.max_members - 1)
        return replace(self, share=self.share * 0.9 / used)


@dataclass(frozen=True, eq=False)
class Blend:
    weights: dict[Candidate, float]  # what is short of 1 goes to the mean of the labels
    program: Program
    held_out: Floats  # for each sample, made without its group; NaN unless its label is trusted

    def __str__(self) -> str:
        shares = {candidate.in_words(): weight for candidate, weight in self.weights.items()}
        if (rest := 1 - sum(shares.values())) >= 0.005:
            shares["the mean of the lab values"] = rest
        heaviest_first = sorted(shares, key=shares.__getitem__, reverse=True)
        return ", ".join(f"{name} ({shares[name]:.0%})" for name in heaviest_first)


def blend(fold: Fold, target: int, blendable: Sequence[Fit], size: SizeBudget) -> Blend:
    known, fits = fold.trusted(target), list(blendable)
    labels = fold.labels[known, target]
    mean = _mean_of_others(labels, fold.groups[known])
    while True:
        held_out = np.column_stack([*(fit.held_out for fit in fits), mean])
        weights = _stack(held_out - labels[:, None])[:-1]
        if not fits or (len(fits) <= size.max_members and weights.min() >= _MIN_WEIGHT):
            break
        del fits[weights.argmin()]

    width = fold.rows.shape[1]
    parts = [fit.program(size.share) for fit in fits]
    parts = parts or [Program(width, outputs=(0,))]
    total = weighted_sum(weights if fits else [0], (1 - weights.sum()) * labels.mean())
    program = followed_by(side_by_side(parts), total, Clip(*plausible_range(labels)[:, None]))
    blended = np.full(len(fold.rows), np.nan)
    blended[known] = held_out @ np.append(weights, 1 - weights.sum())
    shares = {fit.entry.candidate: float(weights[at]) for at, fit in enumerate(fits)}
    return Blend(shares, program, blended)


def plausible_range(labels: Floats) -> Floats:
    """Bounds far beyond the labels on both sides, but not across zero unless a label is."""
    lowest, highest = np.nanmin(labels), np.nanmax(labels)
    margin = 3 * (highest - lowest)
    signs = 0 if lowest >= 0 else -np.inf, 0 if highest <= 0 else np.inf
    return np.asarray(np.clip([lowest - margin, highest + margin], *signs))


def _stack(errors: Floats) -> Floats:
    """Weights that are not negative, add up to 1, and make the least error together."""
    errors = errors / (np.linalg.norm(errors, axis=0).min() + 1e-300)
    count = errors.shape[1]
    system = np.vstack([errors, np.sqrt(_EVENNESS) * np.eye(count), np.ones(count)])
    weights = nnls(system, np.append(np.zeros(len(system) - 1), 1))[0]
    return np.asarray(weights / weights.sum())


def _mean_of_others(labels: Floats, groups: Indices) -> Floats:
    others = len(labels) - np.bincount(groups)[groups]
    return np.asarray((labels.sum() - np.bincount(groups, labels)[groups]) / np.maximum(others, 1))
