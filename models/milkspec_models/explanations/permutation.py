"""Permutation importance: how much worse a model does on unseen samples with one part shuffled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.explanations.covariance import InputCovariance
from milkspec_models.explanations.effort import affordable_rows, some_rows
from milkspec_models.explanations.parts import Part
from milkspec_models.model.program import Program

_MAX_REPEATS = 30  # the milk paper's
_MIN_ROWS = 30


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """A program with one output, and labelled samples that it did not learn from."""

    program: Program
    rows: Floats
    labels: Floats


@dataclass(frozen=True, eq=False)
class Shuffling:
    """The rise in RMSE for each part."""

    # With all of the part shuffled, as in the milk paper. Such spectra are impossible, so a model
    # that compares neighbouring bands suffers whichever is shuffled.
    whole: Floats
    # With only what the other parts do not tell of it shuffled. The spectra stay possible, and a
    # part that others can stand in for scores little.
    own: Floats
    samples: int


def permutation_importance(
    folds: Sequence[HeldOutRows], examples: Floats, parts: Sequence[Part], seconds: float
) -> Shuffling:
    """Errors are pooled over the folds. `seconds` sets how many rows and repeats there are."""
    covariance = InputCovariance.of(examples)
    squared, samples = np.zeros(1 + 2 * len(parts)), 0
    for fold in folds:
        runs = affordable_rows(fold.program, seconds / len(folds)) // len(squared)
        chosen = some_rows(len(fold.rows), max(runs, _MIN_ROWS))
        repeats = int(np.clip(runs // len(chosen), 1, _MAX_REPEATS))
        random = np.random.default_rng(0)
        rounds = np.array([random.permutation(chosen) for _ in range(repeats)])
        takers, givers = rounds.ravel(), np.roll(rounds, 1, axis=1).ravel()
        versions = _versions(fold.rows[takers], fold.rows[givers], parts, covariance)
        errors = np.array([fold.program.run(rows)[:, 0] for rows in versions])
        squared += ((errors - fold.labels[takers]) ** 2).sum(axis=1) / repeats
        samples += len(chosen)
    rmse = np.sqrt(squared / max(samples, 1))
    return Shuffling(rmse[1::2] - rmse[0], rmse[2::2] - rmse[0], samples)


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
