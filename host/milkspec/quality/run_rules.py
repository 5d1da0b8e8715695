"""When differences from known values, measured in SEP, show that a head has drifted.

ISO 12099's rules (one point past 3 SEP, two of three past 2, nine on one side) assume errors that
are independent and centred. A model misreads one milk the same way every time, and a day's samples
share a white reference, so those rules hold a sound head every few weeks. This is Page's two-sided
CUSUM, which ignores a small steady bias and adds up a large one.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import Literal

from milkspec_head.check import ACTION_SEP

Side = Literal["high", "low"]

WARNING_SEP = 2
_ALLOWANCE_SEP = 1  # half of the drift that must be found
_DECISION_SEP = 5
_MAX_POINT_SEP = 3  # so that a swapped bottle or two cannot hold a head
_MAX_POINTS_A_DAY = 6  # more than these share the weight of so many
_MAX_OWN_ERROR_SEP = 1
_OWN_ERROR_READINGS = 5


def drifts(
    differences: Sequence[float], milks: Sequence[Hashable], days: Sequence[Hashable]
) -> list[Side | None]:
    """For each point, the side to which it and those before it show the head to be off."""
    points_on = Counter(days)
    high = low = 0.0
    sides: list[Side | None] = []
    for difference, day in zip(_less_own_errors(differences, milks), days, strict=True):
        weight = min(1, _MAX_POINTS_A_DAY / points_on[day])
        difference = _within(difference, _MAX_POINT_SEP)
        high = max(0, high + weight * (difference - _ALLOWANCE_SEP))
        low = max(0, low + weight * (-difference - _ALLOWANCE_SEP))
        sides.append("high" if high > _DECISION_SEP else "low" if low > _DECISION_SEP else None)
    return sides


def zone_of(difference: float) -> str:
    if abs(difference) > ACTION_SEP:
        return "action"
    return "warning" if abs(difference) > WARNING_SEP else "good"


def _less_own_errors(differences: Sequence[float], milks: Sequence[Hashable]) -> list[float]:
    """A check sample's first readings show how the model misreads that one milk."""
    first: dict[Hashable, list[float]] = defaultdict(list)
    moved = []
    for difference, milk in zip(differences, milks, strict=True):
        moved.append(difference - _within(fmean([0, *first[milk]]), _MAX_OWN_ERROR_SEP))
        if len(first[milk]) < _OWN_ERROR_READINGS:
            first[milk].append(difference)
    return moved


def _within(number: float, limit: float) -> float:
    return max(-limit, min(limit, number))
