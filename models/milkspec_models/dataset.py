"""Samples ready to learn from: one row each, with replicates already averaged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from milkspec_models.arrays import Floats
from milkspec_models.model import Inputs
from milkspec_models.tables.account import Account


@dataclass(frozen=True, eq=False)
class Dataset:
    inputs: Inputs
    sample_ids: tuple[str, ...]
    rows: Floats  # samples × inputs, NaN where a band is missing or saturated
    labels: dict[str, Floats]  # by target, NaN where the lab gave no value
    groups: tuple[str, ...] | None = None  # samples of one group stay on one side of a split
    replicates: tuple[Floats, ...] = ()  # each sample's own readings, if any sample has several
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the rest, as text
    simulated: bool = False
    notes: tuple[str, ...] = ()  # what reading the table left out or assumed, for the user
    # If the targets are classes, their names by target. A label is then a place among them.
    classes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    accounts: tuple[Account, ...] = ()  # of the columns of each file that was read

    def narrowed(self, columns: Sequence[int]) -> "Dataset":
        """With only these inputs, which are given in ascending order."""
        bands, features = self.inputs.wavelengths_nm, self.inputs.features
        inputs = replace(
            self.inputs,
            wavelengths_nm=tuple(bands[at] for at in columns if at < len(bands)),
            features=tuple(features[at - len(bands)] for at in columns if at >= len(bands)),
        )
        replicates = tuple(readings[:, columns] for readings in self.replicates)
        return replace(self, inputs=inputs, rows=self.rows[:, columns], replicates=replicates)
