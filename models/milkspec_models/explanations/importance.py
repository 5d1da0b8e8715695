"""Everything that can be said of what one target's model leans on, within a budget of effort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.explanations.covariance import Cloud
from milkspec_models.explanations.effort import affordable_rows, narrowed, some_rows
from milkspec_models.explanations.features import family_shares, tree_gain
from milkspec_models.explanations.parts import Part, parts_of, shares, totals_by_region
from milkspec_models.explanations.permutation import Shuffling, Trial, permutation_importance
from milkspec_models.explanations.shapley import shap_values
from milkspec_models.model import Inputs
from milkspec_models.model.compose import side_by_side
from milkspec_models.model.program import Program

_SECONDS = 2.0  # for all of a model's targets together
_ORDERS = (2, 12)
_FEWEST_ROWS = 24
_MOST_ROWS = 150
_MOST_CONSENSUS_ROWS = 60
_ENOUGH_HELD_OUT = 40
_MOST_REFITS = 2
_FEWEST_TO_LEARN_FROM = 8


@dataclass(frozen=True, eq=False)
class Rival:
    """One learner at its best, as a program with one output."""

    title: str
    rmse: float  # cross-validated
    program: Program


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
    trials: Sequence[Trial] = (),
    rivals: Sequence[Rival] = (),
    share: float = 1.0,
) -> Importance:
    """`program` has one output. `share` is this target's part of the effort."""
    parts, seconds = parts_of(inputs), _SECONDS * share
    rows, values = _sampled_shap(program, examples, parts, 0.4 * seconds, _MOST_ROWS)
    standard = Cloud.of(examples).standardise(rows)
    probes = examples[some_rows(len(examples), max(affordable_rows(program, seconds / 10), 200))]
    return Importance(
        parts=parts,
        shap=values[:, :, 0],
        deviations=np.column_stack([standard[:, part.columns].mean(axis=1) for part in parts]),
        shuffling=permutation_importance(trials, examples, parts, 0.35 * seconds)
        if trials
        else None,
        consensus=consensus(rivals, examples, parts, 0.25 * seconds) if len(rivals) > 1 else None,
        gain=tree_gain(program, inputs, probes),
        families=family_shares(program, inputs, probes),
    )


def consensus(
    rivals: Sequence[Rival], examples: Floats, parts: Sequence[Part], seconds: float
) -> Consensus:
    together = narrowed(side_by_side([rival.program for rival in rivals]), range(len(rivals)))
    _, values = _sampled_shap(together, examples, parts, seconds, _MOST_CONSENSUS_ROWS)
    weights = shares(np.maximum([rival.rmse for rival in rivals], 1e-100) ** -2.0)
    return Consensus(
        dict(zip((rival.title for rival in rivals), weights.tolist(), strict=True)),
        np.array([shares(sizes) for sizes in np.abs(values).mean(axis=0).T]),
    )


def folds_to_refit(folds: Indices) -> list[int]:
    """The largest fold or two: each costs a fit, and more would change the picture little."""
    sizes, chosen = np.bincount(folds), list[int]()
    for fold in np.argsort(-sizes, kind="stable")[:_MOST_REFITS].tolist():
        can_be_spared = 2 <= sizes[fold] <= len(folds) - _FEWEST_TO_LEARN_FROM
        if can_be_spared and sizes[chosen].sum() < _ENOUGH_HELD_OUT:
            chosen.append(fold)
    return chosen


def _sampled_shap(
    program: Program, examples: Floats, parts: Sequence[Part], seconds: float, most: int
) -> tuple[Floats, Floats]:
    walks = affordable_rows(program, seconds) // len(parts)
    rows = examples[some_rows(len(examples), int(np.clip(walks // 8, _FEWEST_ROWS, most)))]
    orders = int(np.clip(walks // len(rows) // 2 * 2, *_ORDERS))
    return rows, shap_values(program, rows, examples, parts, orders).values
