"""Everything that can be said of what one target's model leans on, within a budget of effort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.explanations.covariance import InputCovariance
from milkspec_models.explanations.effort import affordable_rows, narrowed, some_rows
from milkspec_models.explanations.features import family_shares, tree_gain
from milkspec_models.explanations.parts import Part, parts_of, shares, totals_by_region
from milkspec_models.explanations.permutation import HeldOutRows, Shuffling, permutation_importance
from milkspec_models.explanations.shapley import shap_values
from milkspec_models.model import Inputs
from milkspec_models.model.compose import side_by_side
from milkspec_models.model.model import ComparedLearner
from milkspec_models.model.program import Program

_SECONDS = 2.0  # for all of a model's targets together
_ORDERS = (2, 12)
_MIN_ROWS = 24
_MAX_ROWS = 150
_MAX_CONSENSUS_ROWS = 60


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
    held_out: Sequence[HeldOutRows] = (),
    learners: Sequence[ComparedLearner] = (),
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
        shuffling=permutation_importance(held_out, examples, parts, 0.35 * seconds)
        if held_out
        else None,
        consensus=consensus(learners, examples, parts, 0.25 * seconds)
        if len(learners) > 1
        else None,
        gain=tree_gain(program, inputs, probes),
        families=family_shares(program, inputs, probes),
    )


def consensus(
    learners: Sequence[ComparedLearner], examples: Floats, parts: Sequence[Part], seconds: float
) -> Consensus:
    together = narrowed(
        side_by_side([learner.program for learner in learners]), range(len(learners))
    )
    _, values = _sampled_shap(together, examples, parts, seconds, _MAX_CONSENSUS_ROWS)
    weights = shares(np.maximum([learner.rmse for learner in learners], 1e-100) ** -2.0)
    return Consensus(
        dict(zip((learner.title for learner in learners), weights.tolist(), strict=True)),
        np.array([shares(sizes) for sizes in np.abs(values).mean(axis=0).T]),
    )


def _sampled_shap(
    program: Program, examples: Floats, parts: Sequence[Part], seconds: float, most: int
) -> tuple[Floats, Floats]:
    walks = affordable_rows(program, seconds) // len(parts)
    rows = examples[some_rows(len(examples), int(np.clip(walks // 8, _MIN_ROWS, most)))]
    orders = int(np.clip(walks // len(rows) // 2 * 2, *_ORDERS))
    return rows, shap_values(program, rows, examples, parts, orders).values
