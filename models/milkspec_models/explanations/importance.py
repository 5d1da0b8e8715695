"""Computes every importance measure for one target, within a time budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.explanations.effort import affordable_rows, narrowed, some_rows
from milkspec_models.explanations.features import family_shares, tree_gain
from milkspec_models.explanations.inputs import (
    InputCovariance,
    Part,
    parts_of,
    shares,
    totals_by_region,
)
from milkspec_models.explanations.shapley import shap_values
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.learners.search import Entry
from milkspec_models.model import Inputs
from milkspec_models.model.compose import side_by_side
from milkspec_models.model.program import Program
from milkspec_models.validation.splits import Split

_SECONDS = 2.0  # for all of a model's targets together
_ORDERS = (2, 12)
_MIN_ROWS = 24
_MAX_ROWS = 150
_MAX_CONSENSUS_ROWS = 60
_MIN_SHUFFLED_ROWS = 30
_MAX_REPEATS = 30  # the milk paper's
_MAX_REFITS = 2
_ENOUGH_HELD_OUT = 40
_MIN_TO_LEARN_FROM = 8


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """A program with one output, and labelled samples that it did not learn from."""

    program: Program
    rows: Floats
    labels: Floats


@dataclass(frozen=True, eq=False)
class Shuffling:
    """The rise in RMSE for each part."""

    # With the whole part shuffled, as in the milk paper. Such spectra are impossible, so a model
    # that compares neighbouring bands gets worse whichever band is shuffled.
    whole: Floats
    # With only the residual shuffled: what the other parts cannot predict. The spectra stay
    # realistic, and a part that others can replace scores little.
    own: Floats
    samples: int


@dataclass(frozen=True, eq=False)
class Consensus:
    """Equations 11 to 14 of the honey paper: learners' SHAP shares, weighted by 1 / RMSE²."""

    weights: dict[str, float]
    shares: Floats  # learners × parts

    @property
    def scores(self) -> Floats:
        return np.asarray(list(self.weights.values()) @ self.shares)


@dataclass(frozen=True, eq=False)
class Importance:
    parts: Sequence[Part]
    shap: Floats  # some of the samples × parts
    deviations: Floats  # of the same samples' readings, in standard deviations
    shuffling: Shuffling | None  # None if no samples could be held out
    consensus: Consensus | None  # None with fewer than two learners
    gain: dict[str, float]  # empty without trees
    families: dict[str, float]  # empty without derived features

    @property
    def mean_shap(self) -> Floats:
        return np.asarray(np.abs(self.shap).mean(axis=0))

    @property
    def regions(self) -> dict[str, float]:
        return totals_by_region(self.parts, shares(self.mean_shap))


def find_importance(
    program: Program,
    inputs: Inputs,
    examples: Floats,
    held_out: Sequence[HeldOutRows],
    leaderboard: Sequence[Entry],
    share: float = 1.0,
) -> Importance:
    """`program` has one output. `share` is this target's part of the effort."""
    parts, seconds = parts_of(inputs), _SECONDS * share
    rows, values = _sampled_shap(program, examples, parts, 0.4 * seconds, _MAX_ROWS)
    standard = InputCovariance.of(examples).standardise(rows)
    probes = examples[some_rows(len(examples), max(affordable_rows(program, seconds / 10), 200))]
    return Importance(
        parts=parts,
        shap=values[:, :, 0],
        deviations=np.column_stack([standard[:, part.columns].mean(axis=1) for part in parts]),
        shuffling=permutation_importance(held_out, examples, parts, 0.35 * seconds),
        consensus=consensus(leaderboard, examples, parts, 0.25 * seconds),
        gain=tree_gain(program, inputs, probes),
        families=family_shares(program, inputs, probes),
    )


def permutation_importance(
    folds: Sequence[HeldOutRows], examples: Floats, parts: Sequence[Part], seconds: float
) -> Shuffling | None:
    """How much worse unseen samples are predicted, pooled over the folds.

    `seconds` sets how many rows and repeats there are.
    """
    covariance = InputCovariance.of(examples)
    squared, samples = np.zeros(1 + 2 * len(parts)), 0
    for fold in folds:
        runs = affordable_rows(fold.program, seconds / len(folds)) // len(squared)
        chosen = some_rows(len(fold.rows), max(runs, _MIN_SHUFFLED_ROWS))
        repeats = int(np.clip(runs // len(chosen), 1, _MAX_REPEATS))
        random = np.random.default_rng(0)
        rounds = np.array([random.permutation(chosen) for _ in range(repeats)])
        takers, givers = rounds.ravel(), np.roll(rounds, 1, axis=1).ravel()
        versions = _versions(fold.rows[takers], fold.rows[givers], parts, covariance)
        errors = np.array([fold.program.run(rows)[:, 0] for rows in versions])
        squared += ((errors - fold.labels[takers]) ** 2).sum(axis=1) / repeats
        samples += len(chosen)
    rmse = np.sqrt(squared / max(samples, 1))
    return Shuffling(rmse[1::2] - rmse[0], rmse[2::2] - rmse[0], samples) if samples else None


def _versions(
    rows: Floats, others: Floats, parts: Sequence[Part], covariance: InputCovariance
) -> Iterator[Floats]:
    """The rows as they are; then for each part, with all of it and its own share from others."""
    yield rows
    gaps = (others - rows) / covariance.spread
    for part in parts:
        columns = list(part.columns)
        whole, own = rows.copy(), rows.copy()
        whole[:, columns] = others[:, columns]
        own[:, columns] += covariance.own_part(gaps, columns) * covariance.spread[columns]
        yield from (whole, own)


def consensus(
    leaderboard: Sequence[Entry], examples: Floats, parts: Sequence[Part], seconds: float
) -> Consensus | None:
    """The SHAP consensus of each learner's best candidate."""
    best: dict[str, tuple[Program, float]] = {}
    for entry in leaderboard:
        if entry.program:
            best.setdefault(REGRESSORS[entry.candidate.learner].title, (entry.program, entry.rmse))
    if len(best) < 2:
        return None
    programs, errors = zip(*best.values(), strict=True)
    together = narrowed(side_by_side(programs), range(len(best)))
    _, values = _sampled_shap(together, examples, parts, seconds, _MAX_CONSENSUS_ROWS)
    weights = shares(np.maximum(errors, 1e-100) ** -2.0).tolist()
    each = np.array([shares(sizes) for sizes in np.abs(values).mean(axis=0).T])
    return Consensus(dict(zip(best, weights, strict=True)), each)


def splits_to_refit(splits: list[Split]) -> list[Split]:
    """The largest fold or two: each costs a fit, and more would change the picture little."""
    chosen: list[Split] = []
    for train, test in sorted(splits, key=lambda split: -len(split[1]))[:_MAX_REFITS]:
        can_be_spared = len(test) >= 2 and len(train) >= _MIN_TO_LEARN_FROM
        if can_be_spared and sum(len(rows) for _, rows in chosen) < _ENOUGH_HELD_OUT:
            chosen.append((train, test))
    return chosen


def _sampled_shap(
    program: Program, examples: Floats, parts: Sequence[Part], seconds: float, most: int
) -> tuple[Floats, Floats]:
    walks = affordable_rows(program, seconds) // len(parts)
    rows = examples[some_rows(len(examples), int(np.clip(walks // 8, _MIN_ROWS, most)))]
    orders = int(np.clip(walks // len(rows) // 2 * 2, *_ORDERS))
    return rows, shap_values(program, rows, examples, parts, orders)[1]
