"""Which samples must stay together, and folds that keep them so."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import NearestNeighbors

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.options import option, with_terminal_hint
from milkspec_models.preprocessing.features import feature_program, standardising
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.wording import named

FOLDS = 5
_MIN_FOLDS = 3
_MIN_FOR_AMOUNTS = 7  # samples to learn from: the paper's number of neighbours
_MIN_FOR_CLASSES = 4
_NEIGHBOURS = 10
_TWIN_DISTANCE = 0.25  # of the usual distance to the last of those neighbours
_MAX_FAMILY = 0.2  # of the samples; a larger one is a common label, such as no added water
_SPARSE_LABELS = 0.1  # of the lab values that could be written, the share that occur
_RUNS = 20

Split = tuple[Indices, Indices]  # the rows to learn from, and those to predict


@dataclass(frozen=True, eq=False)
class Grouping:
    groups: Indices  # numbered from 0
    notes: tuple[str, ...] = ()


def deal_folds(groups: Indices, count: int = FOLDS) -> Indices:
    """Each sample's fold: whole groups, largest first, each to the fold that is smallest so far."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    folds, filled = np.empty_like(sizes), np.zeros(count)
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        folds[group] = filled.argmin()
        filled[folds[group]] += sizes[group]
    return folds[members]


def deal_by_class(groups: Indices, classes: Indices, count: int = FOLDS) -> Indices:
    """The same, with each class spread over the folds."""
    count = min(count, len(np.unique(groups)), np.unique(classes, return_counts=True)[1].max())
    if count < 2:
        return deal_folds(groups)
    folds = np.empty(len(groups), int)
    # It warns of a class that is too rare for every fold to have it, which cannot be helped.
    with warnings.catch_warnings(action="ignore"):
        for fold, (_, test) in enumerate(StratifiedGroupKFold(count).split(folds, classes, groups)):
            folds[test] = fold
    return _codes(folds)


def target_folds(dataset: Dataset, groups: Indices, target: str) -> Indices:
    """The folds of `train`, for the samples that have a lab value for the target."""
    samples = dataset.labelled(target)
    if dataset.classes:
        return deal_by_class(groups[samples], dataset.labels[target][samples].astype(int))
    return deal_folds(groups)[samples]


def as_splits(folds: Indices) -> list[Split]:
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]


def inner_splits(groups: Indices) -> list[Split]:
    """For choices made while fitting. If one group is nearly all there is, samples take turns."""
    can_be_spared = len(groups) - np.unique(groups, return_counts=True)[1].max() >= 2
    return as_splits(deal_folds(groups if can_be_spared else np.arange(len(groups))))


def target_splits(dataset: Dataset, groups: Indices, target: str) -> list[Split]:
    """Those of `target_folds`, which are refused if they cannot test the target."""
    require_variation(target, dataset.labels[target])
    splits = as_splits(target_folds(dataset, groups, target))
    require_enough_rows(dataset, splits, target)
    return splits


def require_enough_rows(dataset: Dataset, splits: list[Split], subject: str) -> None:
    needed = _MIN_FOR_CLASSES if dataset.classes else _MIN_FOR_AMOUNTS
    if (left := min(len(train) for train, _ in splits)) < needed:
        raise with_terminal_hint(
            InputError(
                f"One split of {subject} leaves {left} samples to train on, and {needed} are "
                "needed: add samples."
            ),
            f"Or choose smaller groups with {option('group')}.",
        )


def require_testable(dataset: Dataset, folds: Indices) -> None:
    for name, labels in dataset.labels.items():
        if len(np.unique(folds[np.isfinite(labels)])) < _MIN_FOLDS:
            raise with_terminal_hint(
                InputError(
                    f"{name} has lab values in too few groups to be tested on unseen ones: add "
                    f"samples until {_MIN_FOLDS} or more groups have them."
                ),
                f"Or choose smaller groups with {option('group')}.",
            )
        require_variation(name, labels)


def require_variation(target: str, labels: Floats) -> None:
    if len(np.unique(labels[np.isfinite(labels)])) < 2:
        raise InputError(f"{target} is the same in every sample: choose another target.")


def find_grouping(dataset: Dataset) -> Grouping:
    """The table's own groups, joined where they share a spectrum; or else a cautious guess."""
    if dataset.classes:
        return _group_classes(dataset)
    if dataset.groups is None:
        return _guess(dataset)
    stated = _codes(np.array(dataset.groups))
    copies = _codes(np.nan_to_num(dataset.rows))
    groups = _joined(len(stated), _links_within(stated), _links_within(copies))
    # With one or two coarse inputs, equal rows are common and are no copies.
    if groups.max() == stated.max() or dataset.rows.shape[1] < 4:
        return Grouping(stated)
    return Grouping(groups, ("Some groups share a spectrum, so they were held out together.",))


def _group_classes(dataset: Dataset) -> Grouping:
    """Refuse classes that the groups leave no way to test."""
    # Equal lab values hint at repeats of one milk, but equal classes do not.
    all_different = np.arange(len(dataset.rows), dtype=float)
    grouping = find_grouping(replace(dataset, labels={"": all_different}, classes={}))
    notes = list(grouping.notes)
    for target, classes in dataset.classes.items():
        lone = [
            name
            for code, name in enumerate(classes)
            if len(np.unique(grouping.groups[dataset.labels[target] == code])) < 2
        ]
        if len(classes) - len(lone) < 2:
            raise InputError(
                f"{target} cannot be tested on unseen groups, as one group holds all of "
                f"{named(lone)}: add samples from other groups, or choose smaller groups with "
                f"{option('group')}."
            )
        if lone:
            notes.append(
                f"In {target}, one group holds all of {named(lone)}, which can never be "
                "recognised while that group is held out: add samples from other groups."
            )
    return Grouping(grouping.groups, tuple(notes))


def _guess(dataset: Dataset) -> Grouping:
    """Guess groups: join likely repeats of one milk, then runs of rows, to keep its dilutions."""
    rows = complete(dataset.rows)
    x = feature_program("log", rows, dataset.inputs.wavelengths_nm).run(rows)
    search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(x) - 1))
    distances, nearest = search.fit(standardising(x).run(x)).kneighbors()
    own = np.broadcast_to(np.arange(len(x))[:, None], nearest.shape)
    pairs = np.stack([own, nearest], axis=-1)
    twins = pairs[distances <= _TWIN_DISTANCE * np.median(distances[:, -1]) + 1e-6]

    values = np.column_stack(list(dataset.labels.values()))
    labels = _codes(np.nan_to_num(values, nan=np.inf))
    adjacent = np.column_stack([own[:-1, 0], own[1:, 0]])
    close = np.vstack([pairs[:, :5].reshape(-1, 2), adjacent])
    repeats = close[labels[close[:, 0]] == labels[close[:, 1]]]
    # Where lab values are too precise to agree by chance, equal ones mark repeats.
    namesakes = _links_within(labels)[np.bincount(labels)[labels] <= _MAX_FAMILY * len(x) / 2]
    if labels.max() + 1 > _SPARSE_LABELS * np.prod([_steps(column) for column in values.T]):
        namesakes = namesakes[:0]

    links = _links_within(_codes(rows)) if rows.shape[1] >= 4 else twins[:0]
    for suspects in (twins, repeats, namesakes):
        families = _joined(len(x), links, suspects)
        small = np.bincount(families)[families] <= max(_MAX_FAMILY * len(x), 3)
        links = np.vstack([links, suspects[small[suspects[:, 0]]]])
    families = _joined(len(x), links)
    sizes = np.bincount(families)
    runs = (np.cumsum(sizes) - sizes) * _RUNS // len(x)

    note = "There is no group column, so neighbouring rows were held out together"
    if alike := int(np.sum(sizes[families] > 1)):
        note += f", as were {alike:,} near-identical rows or repeats of one lab result"
    advice = ". The figures may be too good: add a column `group` with each sample's milk or day."
    return Grouping(_codes(runs)[families], (note + advice,))


def _steps(labels: Floats) -> float:
    """How many values the labels could take within their range, at the finest step they show."""
    gaps = np.diff(np.unique(labels[np.isfinite(labels)]))
    return float(gaps.sum() / gaps.min()) + 1 if len(gaps) else 1.0


def _codes(values: np.ndarray) -> Indices:
    return np.unique(values, axis=0, return_inverse=True)[1].ravel()


def _links_within(codes: Indices) -> Indices:
    """Pairs that tie each sample to the first with its code."""
    firsts = np.unique(codes, return_index=True)[1]
    return np.column_stack([np.arange(len(codes)), firsts[codes]])


def _joined(count: int, *links: Indices) -> Indices:
    """Number the sets of linked samples, in the order of their first members."""
    pairs = np.vstack(links)
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=int)
