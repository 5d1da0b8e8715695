"""The run rule that detects drift, from differences to known values in units of SEP.

ISO 12099's rules (one point past 3 SEP, two of three past 2, nine on one side) assume errors that
are independent and centred. A model misreads one milk the same way every time, and has a small bias
of its own, so those rules hold a healthy head about once a week. This is Page's two-sided CUSUM,
which ignores a small steady bias and adds up a large one.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import median
from typing import Literal

from milkspec_head.check import ACTION_SEP

Side = Literal["high", "low"]

WARNING_SEP = 2
_ALLOWANCE_SEP = 1  # half of the drift that must be found
_MAX_POINT_SEP = 3  # so that one swapped bottle or wrong tube cannot hold a head
# One milk read again varies far less than different milks do, so less evidence is enough.
CHECK_DECISION_SEP, LAB_DECISION_SEP = 2.5, 7
# Every later reading shares the baseline's error, so three unlucky ones would hold a sound head.
_BASELINE_READINGS = 5


def drifts(differences: Sequence[float], decision_sep: float) -> list[Side | None]:
    """For each point, the direction of the drift shown by the points so far, or None."""
    high = low = 0.0
    sides: list[Side | None] = []
    for difference in differences:
        difference = max(-_MAX_POINT_SEP, min(_MAX_POINT_SEP, difference))
        high = max(0, high + difference - _ALLOWANCE_SEP)
        low = max(0, low - difference - _ALLOWANCE_SEP)
        sides.append("high" if high > decision_sep else "low" if low > decision_sep else None)
    return sides


def changes_from_first(differences: Sequence[float], samples: Sequence[Hashable]) -> list[float]:
    """Subtract each check sample's first readings: the model's error on that milk is not drift."""
    first: dict[Hashable, list[float]] = defaultdict(list)
    changes = []
    for difference, sample in zip(differences, samples, strict=True):
        changes.append(difference - median(first[sample] or [difference]))
        if len(first[sample]) < _BASELINE_READINGS:
            first[sample].append(difference)
    return changes


def zone_of(difference: float) -> str:
    if abs(difference) > ACTION_SEP:
        return "action"
    return "warning" if abs(difference) > WARNING_SEP else "good"
