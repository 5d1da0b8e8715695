"""A head's control charts: how far it reads from check samples, and from the lab.

for chart in control_charts(home, store, "desk"):
    print(chart.kind, chart.target, chart.sep, chart.points[-1].difference, chart.broken)
"""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Literal

from sqlalchemy import ColumnElement, select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.plan import mix_ids
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.limits import kept_or_present_limits
from milkspec.output.quantities import Quantity
from milkspec.quality.holds import HoldEntry, hold_log
from milkspec.quality.run_rules import (
    CHECK_DECISION_SEP,
    LAB_DECISION_SEP,
    Side,
    changes_from_first,
    drifts,
)
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.store import Store
from milkspec_head.check import is_controlled, miss_in_words
from milkspec_head.messages import CHECK
from milkspec_models.model import Model
from milkspec_models.model.file import load_model

Kind = Literal["check", "lab"]

TITLES = {"check": "check samples", "lab": "lab results"}
MAX_POINTS = 100
_MAX_NATURAL_WATER_PCT = 6.5
_MAX_NATURAL_FREEZING_POINT_C = -0.505
_load_model = lru_cache(maxsize=8)(load_model)  # a model's file is named by its content


@dataclass(frozen=True)
class Point:
    record_id: int
    time: datetime
    sequence: int
    sample_id: str | None
    value: float
    known: float
    adjustment: str | None
    drift: Side | None
    """The direction of the drift that the run rule finds at this point, if any."""
    current: bool
    """False if a hold has been cleared since, or the adjustment has changed."""

    @property
    def difference(self) -> float:
        return self.value - self.known


@dataclass(frozen=True)
class ControlChart:
    head: str
    kind: Kind
    target: str
    model: str
    adjustment: str | None
    """That of the newest point."""
    simulated: bool
    sep: float
    """The model's held-out error."""
    is_controlled: bool
    """Whether verdicts depend on this target, so that it can put the head on hold."""
    points: tuple[Point, ...]
    """Oldest first, and never empty."""

    @property
    def broken(self) -> str | None:
        """Why the run rule is broken now, in words; None if it is not."""
        point = next((point for point in self.points if point.current and point.drift), None)
        if point is None:
            return None
        if self.kind == "lab":
            how = f"keeps reading too {point.drift} against the lab"
        else:
            how = f"keeps reading {point.drift}er than it first did on the check sample"
        return (
            f"{Quantity.of(self.target, self.sep).label} {how}. In sample "
            f"{point.sample_id or 'with no name'} (result {point.sequence}), "
            f"{miss_in_words(self.target, point.value, point.known)}."
        )


def control_charts(home: Home, store: Store, head: str) -> list[ControlChart]:
    """A chart of each kind for each target that has points, under the last model that made any."""
    checks = newest_checks(store, head)
    # The plan's bottles are training samples for the next model, not a test of this one.
    is_unplanned = results.c.sample_id.is_(None) | results.c.sample_id.not_in(mix_ids())
    analysed = _newest(store, head, lab.is_analysed() & lab.IS_A_READING & is_unplanned)
    # A bottle that was read twice is still one comparison with the lab.
    bottles = {lab.bottle_of(record): record for record in analysed}
    found = lab.lab_values(store, list(bottles))
    with_lab = [(r, found[lab.bottle_of(r)]) for r in analysed if bottles[lab.bottle_of(r)] is r]
    with_lab = [(record, known) for record, known in with_lab if not is_watered(known)]
    clearings = [entry for entry in hold_log(store, head) if entry.restarts_rules]
    return [
        *_charts(home, store, "check", [(r, r.expected or {}) for r in checks], clearings),
        *_charts(home, store, "lab", with_lab, clearings),
    ]


def is_watered(known: lab.Values) -> bool:
    """Whether the lab found water. A model reads a little water as none, which is not drift."""
    water_pct, freezing_point_c = known.get("added_water_pct", 0), known.get("freezing_point_c", -1)
    return water_pct > _MAX_NATURAL_WATER_PCT or freezing_point_c > _MAX_NATURAL_FREEZING_POINT_C


def model_of(home: Home, model_id: str) -> Model | None:
    """None if it was pushed from another home."""
    return _load_model(path) if (path := home.model_file(model_id)).exists() else None


def newest_checks(store: Store, head: str, most: int = MAX_POINTS) -> list[Record]:
    """Oldest first."""
    return _newest(store, head, equals("kind", CHECK, indexed=True) & lab.IS_STEADY, most)


def _newest(
    store: Store, head: str, condition: ColumnElement[bool], most: int = MAX_POINTS
) -> list[Record]:
    is_theirs = equals("head", head, indexed=False) & results.c.model.is_not(None)
    query = select(results).where(is_theirs, condition)
    return store.fetch(query.order_by(results.c.time.desc(), results.c.id.desc()).limit(most))[::-1]


def _charts(
    home: Home,
    store: Store,
    kind: Kind,
    pairs: list[tuple[Record, lab.Values]],
    clearings: list[HoldEntry],
) -> list[ControlChart]:
    newest = pairs[-1][0] if pairs else None
    if not newest or not newest.model or not (model := model_of(home, newest.model)):
        return []
    pairs = [
        pair for pair in pairs if (pair[0].model, pair[0].source) == (newest.model, newest.source)
    ]
    limits = kept_or_present_limits(home, store.message(newest.id)["limits"])
    is_simulated = newest.source == "simulated"
    charts = []
    for target in head_targets(model):
        name, sep = target["name"], max(target["sep"], 1e-9)
        points = _points(kind, pairs, name, sep, clearings)
        if not (controlled := is_controlled(target, limits)):
            points = [replace(point, drift=None) for point in points]
        if points:
            about = newest.head, kind, name, newest.model, newest.adjustment, is_simulated
            charts.append(ControlChart(*about, sep, controlled, tuple(points)))
    return charts


def _points(
    kind: Kind,
    pairs: list[tuple[Record, lab.Values]],
    target: str,
    sep: float,
    clearings: list[HoldEntry],
) -> list[Point]:
    def era(record: Record) -> tuple[str | None, int]:
        """Evidence does not add up across a change to the head."""
        return record.adjustment, sum(clearing.follows(record) for clearing in clearings)

    readings = [
        (record, value, known[target])
        for record, known in pairs
        if target in known and (value := record.values.get(target)) is not None
    ]
    differences = [(value - known) / sep for _, value, known in readings]
    if kind == "check":
        # Other known values mean another batch, whatever it is called.
        samples = [(record.sample_id, known, record.adjustment) for record, _, known in readings]
        differences = changes_from_first(differences, samples)
    decision_sep = CHECK_DECISION_SEP if kind == "check" else LAB_DECISION_SEP
    eras = [era(record) for record, _, _ in readings]
    runs = groupby(zip(eras, differences, strict=True), itemgetter(0))
    sides = [side for _, run in runs for side in drifts([x for _, x in run], decision_sep)]
    present = pairs[-1][0].adjustment, 0
    return [
        Point(r.id, r.time, r.sequence, r.sample_id, x, known, r.adjustment, side, key == present)
        for (r, x, known), side, key in zip(readings, sides, eras, strict=True)
    ]
