"""From one target's held-out predictions to its figures and the margins of its interval."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.validation import intervals, metrics
from milkspec_models.validation.intervals import Margins
from milkspec_models.validation.novelty import novelty_limit
from milkspec_models.validation.splits import as_splits

WATER = "added_water_pct"


@dataclass(frozen=True, eq=False)
class Validation:
    """The folds of a dataset, and how far each sample was from the other folds."""

    dataset: Dataset
    groups: Indices
    folds: Indices
    distances: Floats

    @property
    def novelty_limit(self) -> float:
        return novelty_limit(self.distances, self.groups)

    @property
    def novelties(self) -> Floats:
        return self.distances / self.novelty_limit

    @property
    def unknown_rate(self) -> float:
        """Each fold is held to the limit that the other folds would set."""
        unknown = [
            self.distances[test] > novelty_limit(self.distances[train], self.groups[train])
            for train, test in as_splits(self.folds)
        ]
        return float(np.concatenate(unknown).mean())

    def assess(self, target: str, values: Floats, bounds: Floats) -> tuple[dict[str, Any], Margins]:
        """`values` are held out, one for each sample, and `bounds` hold every interval."""
        labels, known = self.dataset.labels[target], self.dataset.labelled(target)
        honest = metrics.is_honest(self.dataset.labels.get(WATER, np.full(len(labels), np.nan)))
        errors, novelties = values - labels, self.novelties

        def margins(samples: Indices) -> Margins:
            return intervals.find_margins(errors[samples], novelties[samples], honest[samples])

        # Margins that had seen a sample's own error would cover it, and raise no alarm, by design.
        low, high, baselines = np.empty((3, len(labels)))
        for train, test in as_splits(self.folds):
            others = np.intersect1d(train, known)
            ends = intervals.interval_ends(values[test], novelties[test], margins(others), bounds)
            (low[test], high[test]), baselines[test] = ends.T, labels[others].mean()

        found = metrics.error_figures(
            labels[known], values[known], baselines[known], self.groups[known]
        )
        found["interval_width"] = float(np.median(high - low))
        found["coverage"] = float(np.mean(((low <= labels) & (labels <= high))[known]))
        if target == WATER:
            found |= metrics.water_figures(labels[known], low[known])
        columns = {"reference": labels, "predicted": values, "low": low, "high": high}
        found["held_out"] = {key: as_json(column) for key, column in columns.items()}
        return found, margins(known)


def as_json(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]
