"""What held-out answers say of a classifier, and its grade."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.model import Grade

_RESAMPLES = 1000
_RELIABLE = (0.9, 0.8)  # the macro F1; and each class's recall, and the low end of their mean's
_MIN_FOR_RELIABLE = (10, 3)  # samples and groups, of each class
_SCREENING_GAIN = 0.25  # the share of the way from guessing to being always right


def macro_f1(reference: Indices, predicted: Indices) -> float:
    """The mean over the classes that the reference holds."""
    confusion = _confusion(reference, predicted, max(reference.max(), predicted.max()) + 1)
    return float(_f1(confusion)[confusion.any(axis=1)].mean())


def target_class_figures(
    dataset: Dataset, groups: Indices, target: str, predicted: Floats
) -> dict[str, Any]:
    """`predicted` is for the samples that have a class."""
    samples = dataset.labelled(target)
    reference, names = dataset.labels[target][samples], dataset.group_names(groups)[samples]
    classes = dataset.classes[target]
    return class_figures(reference.astype(int), predicted.astype(int), classes, names.tolist())


def class_figures(
    reference: Indices, predicted: Indices, classes: Sequence[str], groups: Sequence[str]
) -> dict[str, Any]:
    """The baseline always answers with the commonest class. A figure with no value is None."""
    confusion, right = _confusion(reference, predicted, len(classes)), reference == predicted
    hits, sizes, answers = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    _, members = np.unique(groups, return_inverse=True)
    counts = np.zeros((members.max() + 1, 2, len(classes)))
    np.add.at(counts, (members, right.astype(int), reference), 1)
    accuracies, balanced = _resample(counts)
    held, wrong = Counter(groups), Counter(compress(groups, ~right))
    return {
        "samples": len(reference),
        "groups": len(counts),
        "accuracy": float(right.mean()),
        "accuracy_interval": _interval(accuracies, right.mean()),
        "macro_f1": macro_f1(reference, predicted),
        "balanced_accuracy": float((hits / sizes).mean()),
        "balanced_accuracy_interval": _interval(balanced, (hits / sizes).mean()),
        "baseline_accuracy": float(sizes.max() / sizes.sum()),
        "baseline_macro_f1": macro_f1(reference, np.full_like(reference, sizes.argmax())),
        "confusion": confusion.tolist(),  # a row for each true class
        "by_class": [
            {
                "class": name,
                "samples": int(sizes[code]),
                "groups": int(counts[..., code].any(axis=1).sum()),
                "recall": float(hits[code] / sizes[code]),
                "precision": float(hits[code] / answers[code]) if answers[code] else None,
                "f1": float(_f1(confusion)[code]),
            }
            for code, name in enumerate(classes)
        ],
        "by_group": [
            {"group": group, "samples": held[group], "errors": wrong[group]}
            for group in sorted(held, key=lambda group: -wrong[group] / held[group])
        ],
    }


def class_grade(figures: dict[str, Any]) -> Grade:
    """By the mean of the classes' recalls, which a common class cannot inflate."""
    classes, low = figures["by_class"], figures["balanced_accuracy_interval"][0]
    (least_f1, least_recall), (samples, groups) = _RELIABLE, _MIN_FOR_RELIABLE
    each_is_known = all(
        own["recall"] >= least_recall and own["samples"] >= samples and own["groups"] >= groups
        for own in classes
    )
    if each_is_known and figures["macro_f1"] >= least_f1 and low >= least_recall:
        return "reliable"
    chance = 1 / len(classes)
    gain = (figures["balanced_accuracy"] - chance) / (1 - chance)
    beats_guessing = low > chance and figures["macro_f1"] > figures["baseline_macro_f1"]
    return "screening" if beats_guessing and gain >= _SCREENING_GAIN else "unusable"


def _confusion(reference: Indices, predicted: Indices, count: int) -> Indices:
    """scikit-learn's metrics take longer to check their input than most classifiers take to fit."""
    return np.bincount(reference * count + predicted, minlength=count**2).reshape(count, count)


def _f1(confusion: Indices) -> Floats:
    both = confusion.sum(axis=0) + confusion.sum(axis=1)
    return np.asarray(2 * np.diag(confusion) / np.maximum(both, 1))


def _resample(counts: Floats) -> tuple[Floats, Floats]:
    """Accuracy and balanced accuracy under random weights on whole groups (Rubin, 1981).

    `counts` is groups × (wrong, right) × classes. Each class gets one more group, which only
    guesses, or a few groups without an error would look like certainty.
    """
    random, (groups, _, classes) = np.random.default_rng(0), counts.shape
    drawn = np.array(
        [np.tensordot(random.exponential(size=groups), counts, 1) for _ in range(_RESAMPLES)]
    )
    usual_size = counts.sum(axis=(0, 1)) / counts.any(axis=1).sum(axis=0)
    drawn += usual_size * random.gamma([[1 - 1 / classes], [1 / classes]], size=drawn.shape)
    right, sizes = drawn[:, 1], drawn.sum(axis=1)
    return right.sum(axis=1) / sizes.sum(axis=1), (right / sizes).mean(axis=1)


def _interval(resampled: Floats, found: float) -> list[float]:
    """95 %, stretched if need be to hold what was found."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    return [float(min(low, found)), float(max(high, found))]
