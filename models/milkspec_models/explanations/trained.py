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
from milkspec_models.learners.catalogue import REGRESSORS, saveable
from milkspec_models.learners.search import find_candidates
from milkspec_models.model import Model
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.regressor import regressor_for
from milkspec_models.validation.cross_predict import FittedFold, cross_predict
from milkspec_models.validation.splits import as_splits, find_grouping


def explain_model(model: Model, dataset: Dataset) -> dict[str, Importance]:
    """Compute the importance of each input for each target.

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
    dataset = replace(dataset, labels={own.name: dataset.labels[own.name] for own in model.targets})
    regressor = regressor_for(dataset, board=model.board)
    # A model that does not say was made for milk like its table's.
    regressor.unwatered_pct = model.training.get("unwatered_pct", 0)
    # The file lists what was tried. Unless that is the default, the user asked for it.
    learners, features = model.training["learners"], model.training["features"]
    usual = find_candidates(learners, (), has_bands=bool(model.inputs.wavelengths_nm))
    if learners != saveable(REGRESSORS):
        regressor.learners = learners
    if set(features) != {own.features for own in usual}:
        regressor.features = features
    splits = splits_to_refit(as_splits(np.array(model.training["held_out"]["fold"])))
    data = dataset.training_data(find_grouping(dataset).groups)
    return tuple(cross_predict(regressor, data, splits))
