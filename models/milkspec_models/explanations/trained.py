"""Importance for a model from `train`."""

from dataclasses import replace

import numpy as np

from milkspec_models.dataset import Dataset
from milkspec_models.explanations.effort import narrowed
from milkspec_models.explanations.importance import (
    HeldOutRows,
    Importance,
    find_importance,
    splits_to_refit,
)
from milkspec_models.learners.base import one_thread
from milkspec_models.learners.search import find_candidates
from milkspec_models.model import Model
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.regressor import SpectralRegressor
from milkspec_models.validation.cross_predict import FittedFold, cross_predict
from milkspec_models.validation.splits import as_splits, find_grouping


def explain_model(model: Model, dataset: Dataset) -> dict[str, Importance]:
    """Say what each target leans on.

    Args:
        model: A model of amounts. A file does not keep the models of its validation, so for a
            loaded one a fold or two are fitted again.
        dataset: The one that the model was trained on.
    """
    model.require_amounts()
    folds = model.fitted_folds or _fit_again(model, dataset)
    rows, found = fill_gaps(dataset.rows, model.examples), {}
    for at, target in enumerate(model.targets):
        labels, known = dataset.labels[target.name], dataset.labelled(target.name)
        fitted = [fold.estimator.calibrations_[at] for fold in folds]
        held_out = [
            HeldOutRows(narrowed(own.program, [0]), rows[test], labels[test])
            for own, fold in zip(fitted, folds, strict=True)
            if len(test := np.intersect1d(fold.test, known)) > 1
        ]
        program, share = narrowed(model.program, [3 * at]), 1 / len(model.targets)
        leaderboard = fitted[0].leaderboard if fitted else ()
        with one_thread():
            found[target.name] = find_importance(
                program, model.inputs, model.examples, held_out, leaderboard, share
            )
    return found


def _fit_again(model: Model, dataset: Dataset) -> tuple[FittedFold, ...]:
    learners, features = model.training["learners"], model.training["features"]
    usual = dict.fromkeys(own.features for own in find_candidates(learners, (), has_bands=True))
    features, bands_nm = () if features == list(usual) else features, model.inputs.wavelengths_nm
    regressor = SpectralRegressor(learners, features, wavelengths_nm=bands_nm, board=model.board)
    dataset = replace(dataset, labels={own.name: dataset.labels[own.name] for own in model.targets})
    splits = splits_to_refit(as_splits(np.array(model.training["held_out"]["fold"])))
    data = dataset.training_data(find_grouping(dataset).groups)
    return tuple(cross_predict(regressor, data, splits))
