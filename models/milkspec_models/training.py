"""From a dataset to a model, with figures from nested, grouped validation.

The whole recipe (filling gaps, features, race, blend, trimming to the board) runs once on all
samples to make the model, and once more for each outer fold to learn how well it does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats, Indices
from milkspec_models.blend import Blend, Room, blend, plausible_range
from milkspec_models.dataset import Dataset
from milkspec_models.fold import Fold
from milkspec_models.model import Board, Model, Target, budget
from milkspec_models.model.compose import followed_by, side_by_side, weighted_sum
from milkspec_models.model.program import Program
from milkspec_models.preprocessing.imputation import fill_gaps
from milkspec_models.search import Entry, candidates, race
from milkspec_models.tables.wording import named
from milkspec_models.validation import intervals, metrics, novelty
from milkspec_models.validation.intervals import Margins
from milkspec_models.validation.splits import deal_folds, find_grouping

OUTER_FOLDS = 5
_FEWEST_FOLDS = 3
_MOST_EXAMPLES = 2_000
_MOST_MEMBERS = 5
_LEAST_SHARE = 0.002
_WATER = "added_water_pct"


@dataclass(frozen=True, eq=False)
class _Calibration:
    races: dict[str, list[Entry]]
    blends: dict[str, Blend]
    room: Room


Recipe = Callable[[Fold, Room], _Calibration]


@dataclass(frozen=True, eq=False)
class _HeldOut:
    """For each sample, what came of the recipe when its fold was left out."""

    values: Floats  # samples × targets
    baselines: Floats
    distances: Floats


def train(
    dataset: Dataset,
    *,
    learners: Sequence[str] = (),
    features: Sequence[str] = (),
    board: Board = "pi",
    progress: Callable[[float], None] | None = None,
) -> Model:
    """Calibrate every target. `progress` is told the share of the work done, from 0 to 1."""
    field = candidates(learners, features, bool(dataset.inputs.wavelengths_nm))
    grouping = find_grouping(dataset)
    folds = deal_folds(grouping.groups, OUTER_FOLDS)
    _check_folds(dataset, folds)
    finished, blends = count(1), (int(folds.max()) + 3) * len(dataset.labels)

    def blend_all(fold: Fold, entries_of: Callable[[str], list[Entry]], room: Room) -> _Calibration:
        made = _Calibration({}, {}, room)
        for name in fold.labels:
            made.races[name] = entries_of(name)
            made.blends[name] = blend(fold, name, made.races[name], room)
            if progress:
                progress(next(finished) / blends)
        return _fit_to_board(fold, made, board)

    def recipe(fold: Fold, room: Room) -> _Calibration:
        return blend_all(fold, lambda name: race(fold, name, field), replace(room, sketch=True))

    # One thread is the fastest on matrices this small, and gives the same bits on every run.
    with threadpool_limits(1):
        whole = Fold(dataset, grouping.groups, np.arange(len(folds)))
        # A sketch comes first, so that thousands of trees are not grown for a board that holds 100.
        sketch = recipe(whole, Room(_MOST_MEMBERS, 1.0))
        final = blend_all(whole, sketch.races.__getitem__, replace(sketch.room, sketch=False))
        held_out = _validate(dataset, grouping.groups, folds, recipe, final.room)

    limit = novelty.novelty_limit(held_out.distances, grouping.groups)
    novelties = held_out.distances / limit
    targets, margins = [], []
    for column, name in enumerate(dataset.labels):
        values, baselines = held_out.values[:, column], held_out.baselines[:, column]
        found, margin = _assess(name, whole, folds, values, baselines, novelties)
        found |= _search_record(dataset, whole, final.races[name], final.blends[name])
        slips = np.setdiff1d(np.flatnonzero(np.isfinite(whole.labels[name])), whole.trusted(name))
        found["doubtful"] = [dataset.sample_ids[sample] for sample in slips]
        grade, method = metrics.grade(name, found), _method(final.blends[name])
        targets.append(Target(name, grade, found.pop("rmse"), method, found))
        margins.append(margin)

    examples = np.linspace(0, len(folds) - 1, min(len(folds), _MOST_EXAMPLES)).astype(int)
    return Model(
        inputs=dataset.inputs,
        targets=tuple(targets),
        program=_assemble(whole, final.blends, limit, margins),
        examples=whole.rows[examples],
        board=board,
        simulated=dataset.simulated,
        training={
            "samples": len(folds),
            "groups": int(grouping.groups.max()) + 1,
            "groups_stated": dataset.groups is not None,
            "folds": int(folds.max()) + 1,
            "learners": list(dict.fromkeys(candidate.learner for candidate in field)),
            "features": list(dict.fromkeys(candidate.features for candidate in field)),
            "unknown_sample_rate": _unknown_rate(held_out.distances, grouping.groups, folds),
            "warnings": [*grouping.notes, *_warnings(grouping.groups, targets)],
            "notes": list(dataset.notes),
            "held_out": {
                "sample_id": list(dataset.sample_ids),
                "group": list(dataset.groups or map(str, grouping.groups + 1)),
                "fold": folds.tolist(),
                "novelty": _listed(novelties),
            },
        },
    )


def _check_folds(dataset: Dataset, folds: Indices) -> None:
    for name, labels in dataset.labels.items():
        known = np.isfinite(labels)
        if len(np.unique(folds[known])) < _FEWEST_FOLDS:
            raise MilkspecError(
                f"{name} has lab values in too few groups to be tested on unseen ones: add samples "
                f"until {_FEWEST_FOLDS} or more groups have them, or choose a finer --group."
            )
        if np.ptp(labels[known]) == 0:
            raise MilkspecError(f"{name} is the same in every sample: choose another --target.")


def _fit_to_board(fold: Fold, made: _Calibration, board: Board) -> _Calibration:
    """Give up members of the blends first, and then trees or stored samples."""
    while True:
        program = _assemble(fold, made.blends, 1.0, [Margins(1, 1)] * len(made.blends))
        used, room = budget.share_used(program, board), made.room
        if used <= 1:
            return made
        if room.share < _LEAST_SHARE:
            raise MilkspecError(
                f"Even the smallest model of this table is too large for {board}: train on fewer "
                "targets or inputs, or for a larger --board."
            )
        if room.members > 1:
            room = replace(room, members=room.members - 1)
        else:
            room = replace(room, share=room.share * 0.9 / used)
        blends = {name: blend(fold, name, entries, room) for name, entries in made.races.items()}
        made = _Calibration(made.races, blends, room)


def _validate(
    dataset: Dataset, groups: Indices, folds: Indices, recipe: Recipe, room: Room
) -> _HeldOut:
    shape = len(folds), len(dataset.labels)
    held_out = _HeldOut(np.empty(shape), np.empty(shape), np.empty(len(folds)))
    for number in np.unique(folds):
        unseen = folds == number
        fold = Fold(dataset, groups, np.flatnonzero(~unseen))
        rows = fill_gaps(dataset.rows[unseen], fold.rows)
        programs = [made.program for made in recipe(fold, room).blends.values()]
        held_out.values[unseen] = side_by_side(programs).run(rows)
        held_out.baselines[unseen] = [np.nanmean(labels) for labels in fold.labels.values()]
        held_out.distances[unseen] = novelty.distance_program(fold).run(rows)[:, 0]
    return held_out


def _assemble(
    fold: Fold, blends: dict[str, Blend], limit: float, margins: Sequence[Margins]
) -> Program:
    strangeness = followed_by(novelty.distance_program(fold), weighted_sum([1 / limit]))
    factor = intervals.widening(strangeness)
    triples = [
        intervals.with_interval(made.program, factor, margin, plausible_range(fold.labels[name]))
        for (name, made), margin in zip(blends.items(), margins, strict=True)
    ]
    return side_by_side([*triples, strangeness])


def _assess(
    name: str, whole: Fold, folds: Indices, values: Floats, baselines: Floats, novelties: Floats
) -> tuple[dict[str, Any], Margins]:
    """The target's figures, and the margins of its interval."""
    labels = whole.labels[name]
    known = np.isfinite(labels)
    honest = metrics.is_honest(whole.labels.get(_WATER, np.full(len(labels), np.nan)))

    def margins(samples: NDArray[np.bool_]) -> Margins:
        errors = values - labels
        return intervals.find_margins(errors[samples], novelties[samples], honest[samples])

    # Margins that had seen a sample's own error would cover it, and raise no alarm, by design.
    low, high = np.empty((2, len(labels)))
    for number in np.unique(folds):
        own = folds == number
        low[own], high[own] = intervals.interval_ends(
            values[own], novelties[own], margins(known & ~own), plausible_range(labels)
        ).T

    found = metrics.error_figures(
        labels[known], values[known], baselines[known], whole.groups[known]
    )
    found["interval_width"] = float(np.median(high - low))
    found["coverage"] = float(np.mean(((low <= labels) & (labels <= high))[known]))
    if name == _WATER:
        found |= metrics.water_figures(labels[known], low[known])
    columns = {"reference": labels, "predicted": values, "low": low, "high": high}
    found["held_out"] = {key: _listed(column) for key, column in columns.items()}
    return found, margins(known)


def _unknown_rate(distances: Floats, groups: Indices, folds: Indices) -> float:
    """Each fold is held to the limit that the other folds would set."""
    unknown = [
        distances[own] > novelty.novelty_limit(distances[~own], groups[~own])
        for own in np.equal.outer(np.unique(folds), folds)
    ]
    return float(np.concatenate(unknown).mean())


def _warnings(groups: Indices, targets: Sequence[Target]) -> Iterator[str]:
    if (found := len(np.unique(groups))) < metrics.ENOUGH_GROUPS:
        yield (
            f"With only {found} groups these figures are rough, and new milk may often be flagged "
            f"as unknown: add samples until there are {metrics.ENOUGH_GROUPS} groups or more."
        )
    for target in targets:
        if doubtful := target.figures["doubtful"]:
            yield (
                f"The lab's {target.name} does not go with the spectrum of {named(doubtful)}. It "
                "was not learnt from, but counts in the errors: look for a slip or a swapped tube."
            )


def _search_record(
    dataset: Dataset, whole: Fold, entries: Sequence[Entry], made: Blend
) -> dict[str, Any]:
    contamination = max((candidate.contamination for candidate in made.weights), default=0)
    return {
        "outliers": [dataset.sample_ids[sample] for sample in whole.outliers(contamination)],
        "leaderboard": [
            {
                **vars(entry.candidate),
                "method": str(entry.candidate),
                "inner_rmse": entry.rmse if np.isfinite(entry.rmse) else None,
                "weight": made.weights.get(entry.candidate, 0.0),
            }
            for entry in sorted(entries, key=lambda entry: entry.rmse)
        ],
    }


def _method(made: Blend) -> str:
    heaviest_first = sorted(made.weights, key=made.weights.__getitem__, reverse=True)
    parts = [f"{candidate} ({made.weights[candidate]:.0%})" for candidate in heaviest_first]
    return ", ".join(parts) or "the mean of the lab values"


def _listed(values: Floats) -> list[float | None]:
    return [float(f"{value:.7g}") if np.isfinite(value) else None for value in values]
