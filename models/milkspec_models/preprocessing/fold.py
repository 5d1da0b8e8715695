"""The training samples of one split, with cached preprocessing that all targets share."""

from functools import cache, cached_property

import numpy as np

from milkspec_models.arrays import Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.components import (
    Components,
    denoised_components,
    principal_components,
)
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.preprocessing.imputation import complete, fill_gaps
from milkspec_models.preprocessing.isolation_forest import isolation_scores
from milkspec_models.preprocessing.label_outliers import find_label_outliers

_ISOLATION_TREES = 100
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
        # Each is worked out once, when it is first needed.
        self.trusted = cache(self._trusted)
        self.features = cache(self._features)
        self.principal_components = cache(self._principal_components)
        self.denoised_components = cache(self._denoised_components)

    def outliers(self, contamination: float) -> Indices:
        """That share of the samples which an isolation forest scores as most anomalous."""
        count = int(contamination * len(self.rows))
        return self._oddest_first[:count] if count else np.empty(0, dtype=int)

    @cached_property
    def _oddest_first(self) -> Indices:
        return np.argsort(isolation_scores(self.rows, _ISOLATION_TREES), kind="stable")

    def _trusted(self, target: int) -> Indices:
        """The samples that have a lab value, without those whose spectrum contradicts it."""
        known = np.flatnonzero(np.isfinite(self.labels[:, target]))
        scores = self.principal_components("log").program.run(self.rows[known])
        return np.delete(known, find_label_outliers(scores, self.labels[known, target]))

    def _features(self, name: str) -> Program:
        return feature_program(name, self.readings, self.wavelengths_nm)

    def _principal_components(self, name: str) -> Components:
        return principal_components(self.features(name), self.readings)

    def _denoised_components(self, name: str, reach: float) -> Components:
        principal, labels = self.principal_components(name), complete(self.labels)[self.owners]
        return denoised_components(
            principal, reach, self.readings, labels, self.groups[self.owners]
        )
