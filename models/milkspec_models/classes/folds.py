"""Groups and folds for classes: whole groups, with each class spread over the folds."""

from dataclasses import replace

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import Dataset
from milkspec_models.tables.wording import named
from milkspec_models.validation.splits import Grouping, deal_folds, find_grouping


def group_for_classes(dataset: Dataset) -> Grouping:
    """Refuse classes that groups leave no way to test."""
    # Equal lab values hint at repeats of one milk, but equal classes do not.
    all_different = np.arange(len(dataset.rows), dtype=float)
    grouping = find_grouping(replace(dataset, labels={"": all_different}))
    notes = list(grouping.notes)
    for target, classes in dataset.classes.items():
        lone = [
            name
            for code, name in enumerate(classes)
            if len(np.unique(grouping.groups[dataset.labels[target] == code])) < 2
        ]
        if len(classes) - len(lone) < 2:
            raise MilkspecError(
                f"{target} cannot be tested on unseen groups, as one group holds all of "
                f"{named(lone)}: add samples from other groups, or choose a finer --group."
            )
        if lone:
            notes.append(
                f"In {target}, one group holds all of {named(lone)}, which can never be "
                "recognised while that group is held out: add samples from other groups."
            )
    return Grouping(grouping.groups, tuple(notes))


def deal_by_class(groups: Indices, labels: Floats, count: int) -> Indices:
    """Each sample's fold. A group is dealt with the others of the rarest class that it holds."""
    _, members = np.unique(groups, return_inverse=True)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(sizes, kind="stable"))[codes]
    rarest = np.full(members.max() + 1, len(sizes))
    np.minimum.at(rarest, members, rarity)
    folds, dealt = np.empty(len(groups), int), 0
    for rank in np.unique(rarest):
        own = rarest[members] == rank
        folds[own] = (dealt + deal_folds(members[own], count)) % count
        dealt += int(np.sum(rarest == rank))
    return folds


def group_names(dataset: Dataset, groups: Indices) -> list[str]:
    return list(dataset.groups or map(str, groups + 1))
