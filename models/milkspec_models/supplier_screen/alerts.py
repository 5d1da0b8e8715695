"""Raises and ends alerts from the evidence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.dilution import percent_of
from milkspec_models.supplier_screen import histories as past
from milkspec_models.supplier_screen.directions import Alert
from milkspec_models.supplier_screen.histories import Histories
from milkspec_models.supplier_screen.runs import Runs
from milkspec_models.supplier_screen.variation import Axes

# Natural logarithms of odds. The first sets the rate of false alerts.
_ALERT_LOG_ODDS = 6.2
_LOG_PRIORS = {"water": 0.0, "skimmed": -2.5}  # fat swings most by nature, and water lowers it too
# Where both fit, the alert says water: a lab that is asked only for the fat would not find it.
_NAMING_WEIGHTS = {"water": 1.0, "skimmed": 0.9}
_RETURN_LOG_ODDS = 4.5
_ENOUGH_SUPPLIERS = 8  # fewer show a shift's common part poorly, so they need more evidence
# A supplier's mean is outlying from this many SDs among suppliers, until it is within the second.
_OUTLYING_SD, _NO_LONGER_OUTLYING_SD = 2.8, 1.8
_MIN_DELIVERIES_TO_BE_OUTLYING = 18


@dataclass(frozen=True)
class Assessment:
    """The screen's assessment of a supplier after one delivery."""

    alert: Alert | None = None  # it stands until the milk is as it was, or the lab clears it
    evidence: float = 0.0  # 0 is none, and an alert is raised at 1
    water_pct: float | None = None  # this delivery alone against the supplier's past: very noisy
    deliveries: int = 0  # how many the suspicion covers
    change_pct: float = 0.0  # over those: added water, or the share of the fat that is gone
    is_lifelong: bool = False  # unlike the other suppliers from the start, rather than changed


def assess(
    histories: Histories, runs: Runs, axes: Axes, alerts: Sequence[Alert]
) -> list[Assessment]:
    """Raise and end the histories' alerts, and say where each supplier stands."""
    everyone, odds = np.arange(len(histories)), runs.odds_of_change()
    log_odds = np.log(odds.sum(axis=1) + 1e-9) + [_LOG_PRIORS[alert] for alert in alerts]
    log_odds += math.log(min(len(histories) / _ENOUGH_SUPPLIERS, 1))
    kinds = (log_odds * [_NAMING_WEIGHTS[alert] for alert in alerts]).argmax(axis=1)
    evidence = np.maximum(log_odds.max(axis=1) / _ALERT_LOG_ODDS, 0)
    lengths = odds[everyone, :, kinds].argmax(axis=1) + 1
    sizes = runs.changes_pct[everyone, lengths - 1, kinds]

    had_changed = histories["has_changed"].copy()
    for row in np.flatnonzero((evidence >= 1) & ~had_changed).tolist():
        past.mark_change(histories[row], lengths[row])
    for row in np.flatnonzero(had_changed).tolist():
        unchanged = runs.log_odds_of_no_change(row)
        if unchanged.max() > _RETURN_LOG_ODDS:
            past.mark_return(histories[row], int(unchanged.argmax()) + 1)
            evidence[row] = 0

    excess_sds = _mark_outlying(histories, axes)
    is_lifelong = histories["is_outlying"] & ~histories["has_changed"]
    kinds[is_lifelong], sizes[is_lifelong] = 0, excess_sds[is_lifelong] * axes.among.sd_pct
    lengths[is_lifelong] = past.delivery_counts(histories)[is_lifelong]
    evidence[is_lifelong] = excess_sds[is_lifelong] / _OUTLYING_SD

    is_raised = histories["has_changed"] | is_lifelong
    has_water = runs.is_judged[:, 0] & (alerts[0] == "water")
    water_pct = runs.changes_pct[:, 0, 0].astype(object)
    water_pct[~has_water] = None
    columns = is_raised, kinds, evidence, water_pct, lengths, sizes, is_lifelong
    return [
        Assessment(
            alerts[kind] if raised else None,
            strength,
            water,
            length,
            percent_of(max(size, 0)),
            lifelong,
        )
        for raised, kind, strength, water, length, size, lifelong in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def _mark_outlying(histories: Histories, axes: Axes) -> Floats:
    """Compare each mean with the others', since one who always waters has no honest history."""
    sds = axes.among.sds(histories["mean"])
    was_outlying = histories["is_outlying"]
    limits = np.where(was_outlying, _NO_LONGER_OUTLYING_SD, _OUTLYING_SD)
    can_be = past.delivery_counts(histories) >= _MIN_DELIVERIES_TO_BE_OUTLYING
    can_be &= ~histories["is_cleared"] & (was_outlying | ~histories["has_changed"])
    histories["is_outlying"] = can_be & (sds > limits)
    return sds
