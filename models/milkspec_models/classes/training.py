"""From a dataset of classes to a classifier, with figures from nested, grouped validation."""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from threadpoolctl import threadpool_limits

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.classes.choice import ClassFold, Method, find_methods
from milkspec_models.classes.classifier import Classifier, ClassTarget
from milkspec_models.classes.convert import class_scores
from milkspec_models.classes.folds import deal_by_class, group_for_classes, group_names
from milkspec_models.classes.learners import CLASS_LEARNERS
from milkspec_models.dataset import Dataset
from milkspec_models.fold import Fold
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.training import OUTER_FOLDS
from milkspec_models.validation import novelty
from milkspec_models.validation.class_metrics import class_figures, class_grade

FEATURES = ("raw", "whitened")
LEARNERS = ("lda", "knn", "svm-linear", "svm")

_MOST_EXAMPLES = 2_000
_FEWEST_TO_LEARN_FROM = 4

Split = tuple[Indices, Indices]  # the samples to learn from, and those to be tested on


def train_classifier(
    dataset: Dataset,
    *,
    learners: Sequence[str] = (),
    features: Sequence[str] = (),
    progress: Callable[[float], None] = lambda share: None,
) -> Classifier:
    """The choice is made once on all samples for the model, and again in each fold to test it."""
    methods = find_methods(dataset, features or FEATURES, learners or LEARNERS)
    for method in methods:
        if not CLASS_LEARNERS[method.learner].can_be_saved:
            raise MilkspecError(
                f"{method.learner} cannot be saved in a model file: try it with `milkspec study`, "
                "or choose another --learner."
            )
    grouping = group_for_classes(dataset)
    groups, finished = grouping.groups, count(1)

    def advance() -> None:
        progress(next(finished) / ((OUTER_FOLDS + 1) * len(dataset.classes)))

    with threadpool_limits(1):
        made = [_fit(dataset, groups, name, methods, advance) for name in dataset.classes]
        whole = Fold(dataset, groups, np.arange(len(groups)))
        splits = grouped_splits(dataset, groups, made[0][0].name)
        distances = np.concatenate([_distances(dataset, groups, split) for split in splits])
        limit = novelty.novelty_limit(distances, groups)
        strangeness = followed_by(novelty.distance_program(whole), weighted_sum([1 / limit]))
    examples = np.linspace(0, len(groups) - 1, min(len(groups), _MOST_EXAMPLES)).astype(int)
    return Classifier(
        inputs=dataset.inputs,
        targets=tuple(target for target, _ in made),
        program=side_by_side([*(program for _, program in made), strangeness]),
        examples=whole.rows[examples],
        simulated=dataset.simulated,
        training={
            "samples": len(groups),
            "groups": int(groups.max()) + 1,
            "groups_stated": dataset.groups is not None,
            "folds": len(splits),
            "learners": list(dict.fromkeys(method.learner for method in methods)),
            "features": list(dict.fromkeys(method.features for method in methods)),
            "warnings": list(grouping.notes),
            "notes": list(dataset.notes),
        },
    )


def labelled(dataset: Dataset, target: str) -> Indices:
    return np.flatnonzero(np.isfinite(dataset.labels[target]))


def grouped_splits(dataset: Dataset, groups: Indices, target: str) -> list[Split]:
    samples = labelled(dataset, target)
    folds = deal_by_class(groups[samples], dataset.labels[target][samples], OUTER_FOLDS)
    return as_splits(samples, folds, target)


def as_splits(samples: Indices, folds: Indices, target: str) -> list[Split]:
    splits = [(samples[folds != fold], samples[folds == fold]) for fold in np.unique(folds)]
    if min(len(seen) for seen, _ in splits) < _FEWEST_TO_LEARN_FROM:
        raise MilkspecError(
            f"One group holds nearly every sample of {target}, which leaves too few to learn from "
            "without it: add samples, or choose a finer --group."
        )
    return splits


def _fit(
    dataset: Dataset,
    groups: Indices,
    name: str,
    methods: Sequence[Method],
    advance: Callable[[], None],
) -> tuple[ClassTarget, Program]:
    samples, classes = labelled(dataset, name), dataset.classes[name]
    answers = np.zeros(len(groups), int)
    for seen, unseen in grouped_splits(dataset, groups, name):
        fold = ClassFold(dataset, groups, name, seen)
        answers[unseen] = fold.predict(fold.choose(methods), unseen)
        advance()
    choice = ClassFold(dataset, groups, name, samples).choose(methods)
    advance()
    reference, names = dataset.labels[name][samples].astype(int), group_names(dataset, groups)
    figures = class_figures(reference, answers[samples], classes, [names[at] for at in samples])
    figures["held_out"] = {"predicted": answers[samples].tolist()}
    target = ClassTarget(name, list(classes), class_grade(figures), str(choice.method), figures)
    return target, class_scores(choice.features, choice.estimator)


def _distances(dataset: Dataset, groups: Indices, split: Split) -> Floats:
    fold = Fold(dataset, groups, split[0])
    return novelty.distance_program(fold).run(fill_gaps(dataset.rows[split[1]], fold.rows))[:, 0]
