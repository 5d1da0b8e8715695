"""From a table to a model, with figures from nested, grouped validation.

The whole recipe runs once on all samples to make the model, and once more for each of five folds,
at the same size, to learn how well it does.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import count
from typing import Any

import numpy as np
from sklearn.base import clone

from milkspec_models.arrays import Floats, Indices
from milkspec_models.classifier import SpectralClassifier, class_candidates
from milkspec_models.dataset import Dataset
from milkspec_models.dilution import UNWATERED_PCT
from milkspec_models.errors import InputError
from milkspec_models.learners.base import one_thread
from milkspec_models.learners.catalogue import CLASSIFIERS, PAPER_LEARNERS, chosen_to_save
from milkspec_models.learners.search import find_candidates
from milkspec_models.model import Board, Model, Target
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.model import example_places
from milkspec_models.model.program import Program
from milkspec_models.options import option
from milkspec_models.parallel import run_fits
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.regressor import Calibration, SpectralRegressor, regressor_for
from milkspec_models.sources import Source, read_table
from milkspec_models.validation import metrics, splits
from milkspec_models.validation.assessment import Validation, as_json
from milkspec_models.validation.class_metrics import class_grade, target_class_figures
from milkspec_models.validation.cross_predict import cross_predict, fit_clone
from milkspec_models.validation.novelty import Distance, novelty_limit
from milkspec_models.wording import named


def train(
    dataset: Dataset | Source,
    *,
    learners: Sequence[str] = (),
    features: Sequence[str] = (),
    board: Board = "pi",
    unwatered_pct: float = UNWATERED_PCT,
    progress: Callable[[float], None] | None = None,
) -> Model:
    """Make a model of every target, and grade it by its errors on unseen groups.

    Args:
        dataset: From `read_table`; or a path, DataFrame or dict, which is read as it comes.
        learners: Names of the learners to compare, as for `SpectralRegressor` or, if the targets
            are classes, `SpectralClassifier`. By default, their usual ones.
        features: Names of the feature sets to try, likewise.
        board: "pi", "pico" or "esp32". The model is trimmed until it fits.
        unwatered_pct: If added water is a target, how much of the milk at the intake has none.
            With 0 the model suits milk like the table's.
        progress: Is told the share of the work done, from 0 to 1.

    Raises:
        MilkspecError: If the table cannot be learnt from or tested. It says what to change.
    """
    dataset = dataset if isinstance(dataset, Dataset) else read_table(dataset)
    grouping, bands_nm = splits.find_grouping(dataset), dataset.inputs.wavelengths_nm
    groups, fits = grouping.groups, count(1)

    def advance(folds: int) -> None:
        if progress:
            progress(min(next(fits) / (folds + 1) / max(len(dataset.classes), 1), 1.0))

    with one_thread():
        if dataset.classes:
            if board != "pi":
                raise InputError(f"A classifier cannot go to a head: leave out {option('board')}.")
            learners = chosen_to_save(learners, CLASSIFIERS)
            tried = class_candidates(learners, features, len(bands_nm), len(groups))
            classifier = SpectralClassifier(learners, features, wavelengths_nm=bands_nm)
            model = _train_classes(classifier, dataset, groups, advance)
        else:
            tried = find_candidates(learners, features, bool(bands_nm))
            regressor = regressor_for(
                dataset,
                learners=learners,
                features=features,
                board=board,
                unwatered_pct=unwatered_pct,
            )
            model = _train_amounts(regressor, dataset, groups, advance)

    training = {
        "samples": len(groups),
        "groups": int(groups.max()) + 1,
        "groups_stated": dataset.groups is not None,
        "learners": list(dict.fromkeys(own.learner for own in tried)),
        "features": list(dict.fromkeys(own.features for own in tried)),
        **model.training,
        "warnings": [*grouping.notes, *model.training.get("warnings", ())],
        "notes": list(dataset.notes),
        "milk_kinds": dataset.milk_kinds(),
    }
    examples = model.examples[example_places(len(groups))]
    return replace(model, examples=examples, simulated=dataset.simulated, training=training)


def _train_amounts(
    regressor: SpectralRegressor, dataset: Dataset, groups: Indices, advance: Callable[[int], None]
) -> Model:
    data, folds = dataset.training_data(groups), splits.deal_folds(groups)
    splits.require_testable(dataset, folds)
    sides = splits.as_splits(folds)
    final = fit_clone(regressor, data)
    advance(len(sides))
    as_shipped = clone(regressor).set_params(**asdict(final.size_))
    held_out = cross_predict(as_shipped, data, sides)
    blended = {member.learner for own in final.calibrations_ for member in own.weights}
    run_fits(held_out.fits, not blended.isdisjoint(PAPER_LEARNERS), lambda: advance(len(sides)))

    distances = cross_predict(Distance(dataset.inputs.wavelengths_nm), data, sides).predicted
    regressors = [fold.estimator for fold in held_out]
    validation = Validation(dataset, groups, folds, distances, regressors)
    targets = []
    for name, own in zip(dataset.labels, final.calibrations_, strict=True):
        found = validation.assess(name) | _describe(own, dataset.labels[name], dataset.sample_ids)
        grade = validation.grade(name, found)
        targets.append(Target(name, grade, found.pop("rmse"), own.method, found))

    training = {
        "folds": len(sides),
        "unwatered_pct": regressor.unwatered_pct,
        "unknown_sample_rate": validation.unknown_rate,
        "warnings": list(_warnings(groups, targets)),
        "held_out": {
            "sample_id": list(dataset.sample_ids),
            "group": dataset.group_names(groups).tolist(),
            "fold": folds.tolist(),
            "novelty": as_json(validation.novelties),
            "is_ordinary": validation.is_ordinary.tolist(),
        },
    }
    program = final.to_program(validation.novelty_limit, validation.margins(np.arange(len(folds))))
    model = Model(dataset.inputs, tuple(targets), program, final.examples_, regressor.board)
    return replace(model, training=training, fitted_folds=tuple(held_out))


def _train_classes(
    classifier: SpectralClassifier,
    dataset: Dataset,
    groups: Indices,
    advance: Callable[[int], None],
) -> Model:
    targets, programs = [], list[Program]()
    for name, classes in dataset.classes.items():
        data = dataset.training_data(groups, name)
        sides = splits.target_splits(dataset, groups, name)
        held_out = cross_predict(classifier, data, sides)
        for _ in held_out:
            advance(len(sides))
        final = fit_clone(classifier, data)
        advance(len(sides))
        found = target_class_figures(dataset, groups, name, held_out.predicted)
        found["held_out"] = {"predicted": held_out.predicted.astype(int).tolist()}
        grade, method = class_grade(found), final.candidate_.in_words(of_classes=True)
        targets.append(Target(name, grade, math.nan, method, found, classes))
        programs.append(final.to_program())

    data, distance = dataset.training_data(groups), Distance(dataset.inputs.wavelengths_nm)
    distances = cross_predict(distance, data, splits.as_splits(splits.deal_folds(groups))).predicted
    scale = weighted_sum([1 / novelty_limit(distances, groups)])
    program = side_by_side([*programs, followed_by(fit_clone(distance, data).program_, scale)])
    examples = complete(dataset.rows)
    return Model(dataset.inputs, tuple(targets), program, examples, training={"folds": len(sides)})


def _describe(own: Calibration, labels: Floats, sample_ids: Sequence[str]) -> dict[str, Any]:
    learnt = np.delete(labels, own.doubtful)
    return {
        "range": [float(np.nanmin(learnt)), float(np.nanmax(learnt))],
        "doubtful": [sample_ids[row] for row in own.doubtful],
        "outliers": [sample_ids[row] for row in own.outliers],
        "leaderboard": [
            {
                "learner": entry.candidate.learner,
                "features": entry.candidate.features,
                "contamination": entry.candidate.contamination,
                "method": entry.candidate.in_words(),
                "inner_rmse": entry.rmse if np.isfinite(entry.rmse) else None,
                "weight": own.weights.get(entry.candidate, 0.0),
            }
            for entry in own.leaderboard
        ],
    }


def _warnings(groups: Indices, targets: Sequence[Target]) -> Iterator[str]:
    if (found := len(np.unique(groups))) < metrics.ENOUGH_GROUPS:
        yield (
            f"With only {found} groups these figures are rough, and new milk may often be flagged "
            f"as unknown: add samples until there are {metrics.ENOUGH_GROUPS} groups or more."
        )
    for target in targets:
        if doubtful := target.figures["doubtful"]:
            yield (
                f"The lab's {target.name} does not match the spectrum of {named(doubtful)}. It "
                "was not used for training, but counts in the errors: look for a typing mistake "
                "or a swapped tube."
            )
