"""Leaves out the samples, targets and inputs that cannot be used for training, with notes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.wording import counted, listed, named, quoted

MIN_SAMPLES = 10  # five folds of two

Mask = NDArray[np.bool_]
Item = TypeVar("Item")


def clean_dataset(dataset: Dataset, name: str, *, targets_asked: bool) -> Dataset:
    dataset = _keep_samples(dataset, _labelled(dataset), "no lab value")
    present = np.isfinite(dataset.rows)
    measured = present.sum(axis=1) > present.any(axis=0).sum() / 2
    dataset = _keep_samples(dataset, measured, "half of the inputs or more missing")
    if len(dataset.rows) < MIN_SAMPLES:
        raise MilkspecError(
            f"{name} has {counted(len(dataset.rows), 'sample')} with both a reading and a lab "
            f"value, and a calibration needs at least {MIN_SAMPLES}: measure more."
        )
    dataset = _usable_targets(dataset, name, targets_asked)
    dataset = _usable_inputs(_fill_groups(dataset, name), name)
    labels, classes = dict(dataset.labels), {}
    for target, names in dataset.classes.items():  # a class may have lost all its samples
        known = np.isfinite(labels[target])
        present = np.unique(labels[target][known])
        labels[target] = np.where(known, np.searchsorted(present, labels[target]), np.nan)
        classes[target] = tuple(names[int(code)] for code in present)
    return replace(dataset, labels=labels, classes=classes)


def _fill_groups(dataset: Dataset, name: str) -> Dataset:
    if dataset.groups is None or all(dataset.groups):
        return dataset
    pairs = list(zip(dataset.sample_ids, dataset.groups, strict=True))
    blank = [sample for sample, group in pairs if not group]
    # So many blanks may mean "same as above". Splitting those groups would overstate accuracy.
    if 2 * len(blank) >= len(pairs):
        raise MilkspecError(
            f"{name} gives no group for {counted(len(blank), 'sample')} ({named(blank, 3)}): "
            "fill in the group of every sample."
        )
    return replace(
        dataset,
        groups=tuple(group or f"sample {sample}" for sample, group in pairs),
        notes=(*dataset.notes, f"Each sample with no group is a group of its own: {named(blank)}."),
    )


def _labelled(dataset: Dataset) -> Mask:
    return np.asarray(np.isfinite(list(dataset.labels.values())).any(axis=0))


def _keep_samples(dataset: Dataset, keep: Mask, reason: str) -> Dataset:
    if keep.all():
        return dataset
    lost = _where(dataset.sample_ids, ~keep)
    return replace(
        dataset,
        sample_ids=_where(dataset.sample_ids, keep),
        rows=dataset.rows[keep],
        labels={target: values[keep] for target, values in dataset.labels.items()},
        groups=dataset.groups and _where(dataset.groups, keep),
        replicates=_where(dataset.replicates, keep),
        columns={title: _where(cells, keep) for title, cells in dataset.columns.items()},
        notes=(
            *dataset.notes,
            f"Left out {counted(len(lost), 'sample')} with {reason}: {named(lost)}.",
        ),
    )


def _usable_targets(dataset: Dataset, name: str, asked: bool) -> Dataset:
    labels, notes = {}, list(dataset.notes)
    for target, values in dataset.labels.items():
        known = values[np.isfinite(values)]
        if len(known) >= MIN_SAMPLES and _varies(known):
            labels[target] = values
            if len(known) < len(values):
                notes.append(f"{target} has lab values for {len(known)} of {len(values)} samples.")
            continue
        flaw = (
            f"has {counted(len(known), 'lab value')}, and needs {MIN_SAMPLES}"
            if len(known) < MIN_SAMPLES
            else f"is {_spelled(dataset, target, known[0])} in every sample"
        )
        if asked or (not labels and target == list(dataset.labels)[-1]):
            raise MilkspecError(f"In {name}, {target} {flaw}: add samples that differ in it.")
        notes.append(f"Left out {target}, which {flaw}.")
    dataset = replace(dataset, labels=labels, notes=tuple(notes))
    return _keep_samples(dataset, _labelled(dataset), "no lab value for the other targets")


def _spelled(dataset: Dataset, target: str, label: float) -> str:
    return quoted(dataset.classes[target][int(label)]) if dataset.classes else f"{label:g}"


def _usable_inputs(dataset: Dataset, name: str) -> Dataset:
    inputs, notes = dataset.inputs, list(dataset.notes)
    titles = [*(f"{nm:g} nm" for nm in inputs.wavelengths_nm), *map(quoted, inputs.features)]
    sparse = np.isnan(dataset.rows).mean(axis=0) > 0.5
    constant = ~sparse & ~np.array([_varies(column) for column in dataset.rows.T])
    keep = ~sparse & ~constant
    if not keep.any():
        raise MilkspecError(f"No input of {name} differs between samples: check the sensor.")
    for lost, reason in (
        (sparse, "missing in most samples"),
        (constant, "the same in every sample"),
    ):
        if lost.any():
            notes.append(f"Left out {listed(_where(titles, lost))}: {reason}.")
    dataset = dataset.narrowed(np.flatnonzero(keep).tolist())
    if gappy := _where(dataset.sample_ids, np.isnan(dataset.rows).sum(axis=1) > 0):
        notes.append(f"Some inputs are missing in {counted(len(gappy), 'sample')}: {named(gappy)}.")
    return replace(dataset, notes=tuple(notes))


def _varies(values: Floats) -> bool:
    """Whether the values differ by more than the rounding error from averaging replicates."""
    known = values[np.isfinite(values)]
    return bool(known.size and np.ptp(known) > 1e-12 * np.abs(known).max())


def _where(items: Sequence[Item], mask: Mask) -> tuple[Item, ...]:
    return tuple(compress(items, mask.tolist()))
