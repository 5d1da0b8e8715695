"""How the inputs vary together, which tells a possible spectrum from an impossible one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from milkspec_models.arrays import Floats

_MIN_RIDGE = 1e-6
_EXAMPLES_PER_DIRECTION = 4


@dataclass(frozen=True, eq=False)
class InputCovariance:
    centre: Floats
    spread: Floats
    correlation: Floats  # positive definite

    @classmethod
    def of(cls, examples: Floats) -> Self:
        centre, spread = examples.mean(axis=0), examples.std(axis=0)
        spread = np.where(spread > 1e-9 * np.abs(centre), spread, np.abs(centre) + 1)
        standard = (examples - centre) / spread
        correlation = standard.T @ standard / len(examples)
        # Directions fainter than so few examples can tell are taken for noise.
        known, ridge = max(1, len(examples) // _EXAMPLES_PER_DIRECTION), _MIN_RIDGE
        if known < len(centre):
            ridge += np.linalg.svd(standard, compute_uv=False)[known] ** 2 / len(examples)
        return cls(centre, spread, correlation + ridge * np.eye(len(centre)))

    @cached_property
    def precision(self) -> Floats:
        return np.linalg.inv(self.correlation).astype(float)

    def own_part(self, standard: Floats, columns: list[int]) -> Floats:
        """What the other inputs do not predict of these, for rows in standard units."""
        block = self.precision[np.ix_(columns, columns)]
        return np.linalg.solve(block, self.precision[columns] @ standard.T).T.astype(float)

    def contrast(self, standard: Floats, columns: list[int]) -> float:
        """How far one row's inputs stand above what the others predict, in standard deviations."""
        block = self.precision[np.ix_(columns, columns)]
        return float((self.precision[columns] @ standard).sum() / np.sqrt(block.sum()))

    def standardise(self, rows: Floats) -> Floats:
        return (rows - self.centre) / self.spread
