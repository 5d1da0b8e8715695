"""A study from start to end: screen, fit, choose, and test on unseen groups."""

from collections.abc import Callable
from dataclasses import replace

from milkspec_models.arrays import Floats, Indices
from milkspec_models.classifier import SpectralClassifier
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.regressor import regressor_for
from milkspec_models.study.band_selection import submit_fewer_bands
from milkspec_models.study.design import Design, find_folds
from milkspec_models.study.experiment import Experiment
from milkspec_models.study.results import VALIDATIONS, Study, TargetStudy, Validation, best_of_each
from milkspec_models.study.runner import Runner
from milkspec_models.validation import splits
from milkspec_models.validation.cross_predict import cross_predict


def run_study(dataset: Dataset, design: Design, runner: Runner) -> Study:
    """Compare the design's candidates on every target of the dataset, with fits by the runner."""
    grouping, notes, of_classes = splits.find_grouping(dataset), [], bool(dataset.classes)
    groups, candidates = grouping.groups, design.candidates(dataset)
    families = design.ablation(dataset)

    def experiments(validation: Validation) -> dict[str, Experiment]:
        made = {}
        for name, labels in dataset.labels.items():
            splits.require_variation(name, labels)
            folds = find_folds(validation, dataset, groups, name)
            made[name] = Experiment(dataset, groups, name, folds)
            made[name].require_enough_rows(candidates, f"{name} under {VALIDATIONS[validation]}")
        return made

    main = experiments(design.validation)
    # Beside leave-one-out, the paper's Table 12 costs next to nothing.
    random = experiments("5") if design.validation == "loo" and not of_classes else {}
    try:
        grouped = experiments("group5") if design.compare or design.bands else {}
    except InputError as error:
        grouped = {}
        notes.append(f"Nothing was tested on unseen groups. {error}")
    if grouped or design.validation == "group5":
        notes += grouping.notes

    for experiment in (*main.values(), *random.values()):
        experiment.screen(candidates, runner.submit)
    runner.run("Finding outliers")
    bands = submit_fewer_bands(dataset, groups, runner) if grouped and design.bands else {}
    try:
        trained = _submit_train(dataset, groups, runner) if grouped and design.compare else None
    except InputError as error:
        trained = None
        notes.append(f"`milkspec train` refuses this table. {error}")
    rows = {name: own.compare(candidates, runner.submit) for name, own in main.items()}
    ablations = {name: own.compare(families, runner.submit) for name, own in main.items()}
    five_fold = {name: own.compare(candidates, runner.submit) for name, own in random.items()}
    runner.run("Comparing learners")

    ranked = {name: rows[name]() for name in main}
    to_retest = grouped if design.compare and not of_classes else {}
    winners = {name: [ranked[name][0].candidate] for name in to_retest}
    for name, winner in winners.items():
        grouped[name].screen(winner, runner.submit)
    runner.run("Finding outliers for the winners")
    retested = {name: grouped[name].compare(own, runner.submit) for name, own in winners.items()}
    runner.run("Testing the winners on unseen groups")

    targets = []
    for name, experiment in main.items():
        samples = dataset.labelled(name)
        on_five = ranked[name] if design.validation == "5" else five_fold.get(name, list)()
        found = TargetStudy(
            name=name,
            sample_ids=tuple(dataset.sample_ids[sample] for sample in samples),
            groups=tuple(dataset.groups[sample] for sample in samples) if dataset.groups else None,
            folds=experiment.folds,
            reference=experiment.reference,
            grid=best_of_each(ranked[name], lambda own: replace(own, settings=())),
            five_fold=best_of_each(on_five, lambda own: own.features),
            ablation=best_of_each(ablations[name](), lambda own: replace(own, settings=())),
            grouped=retested[name]()[0] if retested else None,
            train=experiment.figures(trained(name)) if trained else None,
            fewer_bands=bands[name]() if bands else None,
        )
        targets.append(found)
    return Study(design.validation, tuple(targets), of_classes, dataset.simulated, tuple(notes))


def _submit_train(dataset: Dataset, groups: Indices, runner: Runner) -> Callable[[str], Floats]:
    """The validation of `train`, without the model. It gives a target's held-out predictions."""
    bands_nm, names = dataset.inputs.wavelengths_nm, list(dataset.labels)
    if dataset.classes:
        classifier, each = SpectralClassifier(wavelengths_nm=bands_nm), {}
        for name in names:
            data = dataset.training_data(groups, name)
            sides = splits.target_splits(dataset, groups, name)
            each[name] = cross_predict(classifier, data, sides, runner.submit)
        return lambda name: each[name].predicted
    folds, data = splits.deal_folds(groups), dataset.training_data(groups)
    splits.require_testable(dataset, folds)
    held_out = cross_predict(regressor_for(dataset), data, splits.as_splits(folds), runner.submit)
    return lambda name: held_out.predicted[dataset.labelled(name), names.index(name)]
