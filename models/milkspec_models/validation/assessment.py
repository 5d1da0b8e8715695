"""From the fitted folds to the margins of the intervals, and to each target's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.dilution import FAT, WATER
from milkspec_models.intake.samples import is_ordinary, is_unwatered
from milkspec_models.model import Grade
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.validation import intervals, metrics
from milkspec_models.validation.novelty import novelty_limit
from milkspec_models.validation.splits import as_splits

_ENOUGH_MILKS = 20
# An unknown sample goes to the lab, and a nearer limit would send one honest milk in 200 there.
_INTAKE_MEDIAN_DISTANCES = 2.7
# Water that is this far past its limit goes to the lab nine times in ten. By its own interval it
# would take 2.9, but the fat falls with it and adds to the evidence.
_CAUGHT_SDS = 2.75


@dataclass(frozen=True, eq=False)
class Validation:
    """The folds of a dataset, and how far each sample was from the other folds."""

    dataset: Dataset
    groups: Indices
    folds: Indices
    distances: Floats
    regressors: Sequence[Any]  # for each fold, the `SpectralRegressor` that did not learn from it

    @cached_property
    def novelty_limit(self) -> float:
        return self._novelty_limit(np.arange(len(self.folds)))

    @property
    def novelties(self) -> Floats:
        return self.distances / self.novelty_limit

    @property
    def unknown_rate(self) -> float:
        """Each fold is held to the limit that the other folds would set."""
        unknown = [
            self.distances[test] > self._novelty_limit(train)
            for train, test in as_splits(self.folds)
        ]
        return float(np.concatenate(unknown).mean())

    def margins(self, samples: Indices) -> list[float]:
        """Wide enough for all these samples, and for the unwatered among them, which err most."""
        sets = samples, samples[is_unwatered(self._water_pct[samples])]
        return [
            max(intervals.find_margin(errors[rows], self.novelties[rows]) for rows in sets)
            for errors in self._errors.T
        ]

    def assess(self, target: str) -> dict[str, Any]:
        labels, known = self.dataset.labels[target], self.dataset.labelled(target)
        column = list(self.dataset.labels).index(target)
        values, low, high = self._triples[:, column].T
        baselines = np.empty(len(labels))
        for train, test in as_splits(self.folds):
            baselines[test] = np.nanmean(labels[train])

        found = metrics.error_figures(
            labels[known], values[known], baselines[known], self.groups[known]
        )
        found["interval_width"] = float(np.median(high - low))
        found["coverage"] = float(np.mean(((low <= labels) & (labels <= high))[known]))
        if self.is_ordinary[known].any():
            found["unwatered"] = self._on_unwatered_milk(target, values)
        if target == WATER:
            found |= metrics.water_figures(labels[known], low[known])
            found["catches_pct"] = self._caught_pct
        columns = {"reference": labels, "predicted": values, "low": low, "high": high}
        found["held_out"] = {key: as_json(column) for key, column in columns.items()}
        return found

    def grade(self, target: str, figures: dict[str, Any]) -> Grade:
        """An intake's values leave a little water out on purpose, so its intervals count too."""
        grade = metrics.grade(target, figures)
        if grade == "quantitative" and figures.get("unwatered", {}).get("grade") == "unusable":
            return "screening"
        if grade != "unusable" or not all(regressor.intake_ for regressor in self.regressors):
            return grade
        known = self.dataset.labelled(target)
        labels, column = self.dataset.labels[target][known], list(self.dataset.labels).index(target)
        middles = self._triples[known, column, 1:].mean(axis=1)
        slope = np.cov(middles, labels)[0, 1] / (middles.var(ddof=1) or 1)
        fitted = labels.mean() + max(slope, 0) * (middles - middles.mean())
        found = metrics.error_figures(labels, fitted, fitted, self.groups[known])
        return "unusable" if metrics.grade(target, found) == "unusable" else "screening"

    @cached_property
    def is_ordinary(self) -> NDArray[np.bool_]:
        """Which samples are like honest deliveries. None is, unless added water is a target."""
        return is_ordinary(self._water_pct, self.dataset.labels.get(FAT), self.groups)

    def _novelty_limit(self, samples: Indices) -> float:
        limit = novelty_limit(self.distances[samples], self.groups[samples])
        is_for_an_intake = all(regressor.intake_ for regressor in self.regressors)
        least = _INTAKE_MEDIAN_DISTANCES * float(np.median(self.distances[samples]))
        return max(limit, least) if is_for_an_intake else limit

    def _on_unwatered_milk(self, target: str, values: Floats) -> dict[str, Any]:
        labels = self.dataset.labels[target]

        def figures(among: NDArray[np.bool_]) -> dict[str, Any]:
            rows = among & np.isfinite(labels)
            return metrics.unwatered_figures(target, labels[rows], values[rows], self.groups[rows])

        ordinary = figures(self.is_ordinary)
        # Fat has skimmed milk to tell from whole, so that counts for its grade, unless enough
        # milks show the value to be worse than their average. A milk with several unwatered mixes
        # is no witness: picking its most usual one would narrow the spread.
        if target == FAT:
            unwatered = is_unwatered(self._water_pct) & np.isfinite(labels)
            alone = unwatered & (np.bincount(self.groups, unwatered)[self.groups] == 1)
            error = metrics.rmse(values[alone], labels[alone]) if alone.any() else 0
            if alone.sum() < _ENOUGH_MILKS or error <= labels[alone].std():
                ordinary["grade"] = figures(unwatered)["grade"]
        if target == WATER:
            ordinary["grade"] = (
                "quantitative" if metrics.is_close(WATER, self._water_sd) else "unusable"
            )
        return ordinary

    @property
    def _water_sd(self) -> float:
        errors = self._errors[:, list(self.dataset.labels).index(WATER)]
        return float(np.sqrt(np.nanmean(errors**2)))

    @property
    def _caught_pct(self) -> float:
        reach, intakes = _CAUGHT_SDS * self._water_sd, (own.intake_ for own in self.regressors)
        return float(np.mean([own.water.scale.percent(reach) if own else reach for own in intakes]))

    @property
    def _water_pct(self) -> Floats:
        return self.dataset.labels.get(WATER, np.full(len(self.groups), np.nan))

    @cached_property
    def _errors(self) -> Floats:
        labels = np.column_stack(list(self.dataset.labels.values()))
        errors = np.empty_like(labels)
        for regressor, (_, test) in zip(self.regressors, as_splits(self.folds), strict=True):
            errors[test] = regressor.errors(self.dataset.rows[test], labels[test])
        return errors

    @cached_property
    def _triples(self) -> Floats:
        """By sample and target: value, low and high, from the model that each fold would ship."""
        triples = np.empty((len(self.folds), len(self.dataset.labels), 3))
        for regressor, (train, test) in zip(self.regressors, as_splits(self.folds), strict=True):
            # Margins that had seen a sample's own error would cover it by design.
            program = regressor.to_program(self.novelty_limit, self.margins(train))
            outputs = program.run(fill_gaps(self.dataset.rows[test], regressor.examples_))
            triples[test] = outputs[:, :-1].reshape(len(test), -1, 3)
        return triples


def as_json(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]
