"""The paper's feature sets as matrices. Nothing in them is learnt, so all folds share one."""

import numpy as np
from sklearn.impute import SimpleImputer

from milkspec_head.features import derived_names
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.preprocessing.features import feature_program
from milkspec_models.study.families import find_families


def feature_matrix(dataset: Dataset, name: str) -> Floats:
    """Samples × features, NaN where a feature needs a band that is missing."""
    if columns := find_families(dataset.inputs).get(name):
        return dataset.rows[:, columns]
    program = feature_program(name, dataset.rows, dataset.inputs.wavelengths_nm)
    return program.run(dataset.rows)


def feature_names(dataset: Dataset, name: str) -> tuple[str, ...]:
    if columns := find_families(dataset.inputs).get(name):
        return feature_names(dataset.narrowed(columns), "raw")
    wavelengths_nm = dataset.inputs.wavelengths_nm
    bands = [f"{nm:g}" for nm in wavelengths_nm] if name != "derived" else []
    derived = derived_names(wavelengths_nm) if name != "raw" else []
    return (*bands, *derived, *dataset.inputs.features)


def imputed(x: Floats, learnt: Indices) -> Floats:
    """All rows, with gaps filled by the medians of the `learnt` ones."""
    if not np.isnan(x).any():
        return x
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return np.asarray(imputer.fit(x[learnt]).transform(x))
