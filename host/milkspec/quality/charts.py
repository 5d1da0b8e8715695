"""A head's control charts: how far it reads from check samples, and from the lab.

for chart in control_charts(home, store, "desk"):
    print(chart.kind, chart.target, chart.sep, chart.points[-1].difference, chart.broken)
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal

from sqlalchemy import ColumnElement, select

from milkspec.calibration import lab_values as lab
from milkspec.fleet.home import Home
from milkspec.quality.holds import HoldEntry, hold_log
from milkspec.quality.run_rules import broken_rules
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.store import Store
from milkspec_head.messages import CHECK
from milkspec_models.model.file import load_model

Kind = Literal["check", "lab"]

TITLES = {"check": "check samples", "lab": "lab results"}
MOST_POINTS = 100


@dataclass(frozen=True)
class Point:
    record_id: int
    time: datetime
    sample_id: str | None
    value: float
    known: float
    rule: str | None
    """The rule that this point broke, in words."""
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
    """The model's held-out error. The lines are at `run_rules.WARNING_SEP` and `ACTION_SEP`."""
    points: tuple[Point, ...]
    """Oldest first, and never empty."""

    @property
    def broken(self) -> list[str]:
        """The rules that are broken now, in words."""
        return list(dict.fromkeys(p.rule for p in self.points if p.current and p.rule))


def control_charts(home: Home, store: Store, head: str) -> list[ControlChart]:
    """A chart of each kind for each target that has points, under the last model that made any."""
    checks = newest_checks(store, head)
    analysed = _newest(store, head, lab.is_analysed() & lab.IS_A_READING)
    # A bottle that was read twice is still one comparison with the lab.
    bottles = {lab.bottle_of(record): record for record in analysed}
    found = lab.lab_values(store, list(bottles))
    with_lab = [(r, found[lab.bottle_of(r)]) for r in analysed if bottles[lab.bottle_of(r)] is r]
    clearings = [entry for entry in hold_log(store, head) if entry.cleared]
    return [
        *_charts(home, "check", [(r, r.expected or {}) for r in checks], clearings),
        *_charts(home, "lab", with_lab, clearings),
    ]


def newest_checks(store: Store, head: str, most: int = MOST_POINTS) -> list[Record]:
    """Oldest first."""
    return _newest(store, head, equals("kind", CHECK, indexed=True) & lab.IS_STEADY, most)


def _newest(
    store: Store, head: str, condition: ColumnElement[bool], most: int = MOST_POINTS
) -> list[Record]:
    is_theirs = equals("head", head, indexed=False) & results.c.model.is_not(None)
    query = select(results).where(is_theirs, condition)
    return store.fetch(query.order_by(results.c.time.desc(), results.c.id.desc()).limit(most))[::-1]


def _charts(
    home: Home, kind: Kind, pairs: list[tuple[Record, lab.Values]], clearings: list[HoldEntry]
) -> list[ControlChart]:
    if not pairs:
        return []
    newest = pairs[-1][0]
    model = newest.model or ""
    if not home.model_file(model).exists():  # it was pushed from another home
        return []
    pairs = [(r, known) for r, known in pairs if (r.model, r.source) == (model, newest.source)]
    charts = []
    for target, sep in _seps(home.model_file(model)).items():
        if points := _points(pairs, target, sep, clearings):
            simulated = newest.source == "simulated"
            about = newest.head, kind, target, model, newest.adjustment, simulated
            charts.append(ControlChart(*about, sep, tuple(points)))
    return charts


def _points(
    pairs: list[tuple[Record, lab.Values]], target: str, sep: float, clearings: list[HoldEntry]
) -> list[Point]:
    def era(record: Record) -> tuple[str | None, int]:
        """Runs do not reach across a change to the head."""
        return record.adjustment, sum(clearing.follows(record) for clearing in clearings)

    present = pairs[-1][0].adjustment, 0
    readings = [
        (record, value, known[target])
        for record, known in pairs
        if target in known and (value := record.values.get(target)) is not None
    ]
    points = []
    for key, members in groupby(readings, lambda reading: era(reading[0])):
        run = list(members)
        differences = [(value - known) / sep for _, value, known in run]
        rules = broken_rules(differences, [lab.bottle_of(record) for record, _, _ in run])
        points += [
            Point(record.id, record.time, record.sample_id, value, known, rule, key == present)
            for (record, value, known), rule in zip(run, rules, strict=True)
        ]
    return points


@lru_cache(maxsize=32)  # a model's file is named by its content
def _seps(model_file: Path) -> dict[str, float]:
    return {target.name: max(target.rmse, 1e-9) for target in load_model(model_file).targets}
