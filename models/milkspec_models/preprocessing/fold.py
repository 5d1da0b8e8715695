"""The samples on the training side of a split, and the work on them that targets share."""

from functools import cached_property

import numpy as np
from sklearn.ensemble import IsolationForest

from milkspec_models.arrays import Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.components import (
    Components,
    clear_components,
    principal_components,
)
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.imputation import complete, fill_gaps
from milkspec_models.preprocessing.label_outliers import find_slips

_MAX_READINGS = 5  # of one sample; more add time and little else


class Fold:
    """Whatever is fitted here has seen only this `data`. A target is a column of `labels`."""

    def __init__(self, data: TrainingData, wavelengths_nm: tuple[float, ...]) -> None:
        self.wavelengths_nm = wavelengths_nm
        self.rows, self.groups = complete(data.X), data.groups
        self.labels = data.y.reshape(len(data.y), -1)
        # Single readings, and for each the sample that it is of.
        self.readings, self.owners = self.rows, np.arange(len(self.rows))
        if len(data.replicates):
            readings = [own[:_MAX_READINGS] for own in data.replicates]
            self.owners = np.repeat(self.owners, [len(own) for own in readings])
            stacked = np.vstack(readings)
            blank = np.isnan(stacked).all(axis=1, keepdims=True)
            self.readings = fill_gaps(np.where(blank, self.rows[self.owners], stacked), self.rows)
        self._features: dict[str, Program] = {}
        self._principal: dict[str, Components] = {}
        self._clear: dict[tuple[str, float], Components] = {}
        self._trusted: dict[int, Indices] = {}

    def trusted(self, target: int) -> Indices:
        """The samples that have a lab value, less those whose spectrum contradicts it."""
        if target not in self._trusted:
            known = np.flatnonzero(np.isfinite(self.labels[:, target]))
            scores = self.principal_components("log").program.run(self.rows[known])
            self._trusted[target] = np.delete(known, find_slips(scores, self.labels[known, target]))
        return self._trusted[target]

    def features(self, name: str) -> Program:
        if name not in self._features:
            self._features[name] = feature_program(name, self.readings, self.wavelengths_nm)
        return self._features[name]

    def principal_components(self, name: str) -> Components:
        if name not in self._principal:
            self._principal[name] = principal_components(self.features(name), self.readings)
        return self._principal[name]

    def clear_components(self, name: str, reach: float) -> Components:
        if (name, reach) not in self._clear:
            labels = complete(self.labels)
            self._clear[name, reach] = clear_components(
                self.principal_components(name),
                reach,
                self.readings,
                labels[self.owners],
                self.groups[self.owners],
            )
        return self._clear[name, reach]

    def outliers(self, contamination: float) -> Indices:
        """That share of the samples, the ones that an isolation forest sets apart soonest."""
        count = int(contamination * len(self.rows))
        return self._oddest_first[:count] if count else np.empty(0, dtype=int)

    @cached_property
    def _oddest_first(self) -> Indices:
        forest = IsolationForest(n_estimators=100, random_state=42).fit(self.rows)
        return np.argsort(forest.score_samples(self.rows), kind="stable")
