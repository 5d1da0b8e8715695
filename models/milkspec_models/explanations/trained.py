"""Importance for a model from `train`."""

import numpy as np

from milkspec_models.dataset import Dataset
from milkspec_models.explanations.effort import narrowed
from milkspec_models.explanations.importance import Importance, find_importance
from milkspec_models.explanations.permutation import HeldOutRows
from milkspec_models.learners.base import one_thread
from milkspec_models.learners.search import find_candidates
from milkspec_models.model import Model
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.training import train


def explain_model(model: Model, dataset: Dataset) -> dict[str, Importance]:
    """By target. `dataset` is the one that the model was trained on.

    A file does not keep the models of its validation, so for a loaded model they are fitted again.
    """
    model.require_amounts()
    byproducts = model.byproducts or _trained_again(model, dataset).byproducts
    folds, rows = model.training["held_out"]["fold"], fill_gaps(dataset.rows, model.examples)
    found = {}
    with one_thread():
        for at, target in enumerate(model.targets):
            labels, own = dataset.labels[target.name], byproducts[target.name]
            unseen = np.equal.outer(np.unique(folds), folds) & np.isfinite(labels)
            held_out = [
                HeldOutRows(narrowed(program, [0]), rows[test], labels[test])
                for program, test in zip(own.fold_programs, unseen, strict=True)
                if test.sum() > 1
            ]
            program, share = narrowed(model.program, [3 * at]), 1 / len(model.targets)
            found[target.name] = find_importance(
                program, model.inputs, model.examples, held_out, own.learners, share
            )
    return found


def _trained_again(model: Model, dataset: Dataset) -> Model:
    learners, features = model.training["learners"], model.training["features"]
    usual = dict.fromkeys(own.features for own in find_candidates(learners, (), has_bands=True))
    features = () if features == list(usual) else features
    return train(dataset, learners=learners, features=features, board=model.board)
