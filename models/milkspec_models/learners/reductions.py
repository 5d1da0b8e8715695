"""What a classifier sees of a sample, as programs fitted to the training side of a split."""

import numpy as np
from sklearn.decomposition import PCA

from milkspec_models.arrays import Indices
from milkspec_models.model.compose import followed_by
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Linear
from milkspec_models.preprocessing.features import standardising
from milkspec_models.preprocessing.fold import Fold

_WINDOW = 15  # the paper's, of 128 bands; never more than a quarter of them here
_COMPONENTS = 20


def fit_reduction(name: str, fold: Fold, classes: Indices) -> Program:
    if name == "whitened":
        return fold.principal_components("log").program
    program = fold.features("raw")
    if name.startswith("smooth"):
        program = _smoothed(program.inputs, len(fold.wavelengths_nm))
    program = followed_by(program, standardising(program.run(fold.rows)))
    x = program.run(fold.rows)
    if name.endswith("pca"):
        axes = PCA(min(_COMPONENTS, *x.shape), svd_solver="full").fit(x).components_
        return followed_by(program, Linear(axes.T, np.zeros(len(axes))))
    if name.endswith("vceae"):
        from milkspec_models.learners.deep.autoencoder import fit_encoder

        return followed_by(program, *fit_encoder(x, classes))
    return program


def _smoothed(inputs: int, bands: int) -> Program:
    """A moving average of the bands, followed by the other inputs as they are."""
    window, program = min(_WINDOW, bands // 4), Program(inputs)
    lags = np.subtract.outer(np.arange(bands), np.arange(bands - window + 1))
    average = Linear(((lags >= 0) & (lags < window)) / window, np.zeros(lags.shape[1]))
    program.outputs = (*program.add(average, range(bands)), *range(bands, inputs))
    return program
