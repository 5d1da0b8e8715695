"""What the screen remembers of each supplier, as rows of one numpy record array.

Spectra are kept with their shift's common part taken off, so they outlast a white reference.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats

Histories: TypeAlias = NDArray[Any]

RECENT = 64  # deliveries kept one by one; a change is looked for among them
# Older ones are kept as a mean, which weighs at most this many deliveries and so follows a herd
# through its lactation.
_MAX_EARLIER = 250


def no_histories(bands: int, alerts: int) -> Histories:
    """A row of zeros is a supplier with no deliveries."""
    fields = [
        ("recent", "f4", (RECENT, bands)),  # the newest first, and zero past `recent_count`
        ("recent_count", "i4"),
        ("earlier_sum", "f8", (bands,)),
        ("earlier_count", "f8"),
        ("mean", "f8", (bands,)),  # of both
        ("steps", "f8", (1,)),  # from one delivery to the next
        ("step_squares", "f8", (alerts,)),
        ("has_changed", "?"),  # then `earlier` is the milk before the change, and `recent` since
        ("is_outlying", "?"),  # unlike the other suppliers from the start
        ("looks_richer", "?"),  # than before, by chance
        ("is_cleared", "?"),  # the lab has found the milk sound as it is
    ]
    return np.zeros(0, fields)


def delivery_counts(histories: Histories) -> Floats:
    return np.asarray(histories["recent_count"] + histories["earlier_count"])


def remember(histories: Histories, spectra: Floats) -> None:
    """Add a delivery to each history. Suspect milk is kept out of the supplier's baseline."""
    recent = histories["recent"]
    moves_on = (histories["recent_count"] == RECENT) & ~histories["has_changed"]
    count = histories["earlier_count"] + moves_on
    kept = _MAX_EARLIER / np.maximum(count, _MAX_EARLIER)
    histories["earlier_sum"] += moves_on[:, None] * recent[:, -1]
    histories["earlier_sum"] *= kept[:, None]
    histories["earlier_count"] = kept * count
    recent[:, 1:], recent[:, 0] = recent[:, :-1], spectra
    histories["recent_count"] = np.minimum(histories["recent_count"] + 1, RECENT)
    total = np.ones(RECENT, "f4") @ recent + histories["earlier_sum"]
    histories["mean"] = total / delivery_counts(histories)[:, None]


def mark_change(history: np.void, deliveries: int) -> None:
    """The milk changed that many deliveries ago."""
    history["earlier_sum"] += history["recent"][deliveries:].sum(axis=0)
    history["earlier_count"] += history["recent_count"] - deliveries
    _keep_newest(history, deliveries)
    history["has_changed"] = True


def mark_return(history: np.void, deliveries: int) -> None:
    """The milk has been as it used to be for that many deliveries."""
    _keep_newest(history, deliveries)
    history["has_changed"] = False


def accept_as_usual(history: np.void) -> None:
    """The lab found nothing wrong, so the present milk is this supplier's own."""
    if history["has_changed"]:
        history["earlier_sum"], history["earlier_count"] = 0, 0
        # The date of the change is a guess, so the older half may be from before it.
        _keep_newest(history, (history["recent_count"] + 1) // 2)
    history["has_changed"] = history["is_outlying"] = False
    history["is_cleared"] = True


def _keep_newest(history: np.void, deliveries: int) -> None:
    history["recent"][deliveries:], history["recent_count"] = 0, deliveries
    total = history["recent"].sum(axis=0) + history["earlier_sum"]
    history["mean"] = total / (deliveries + history["earlier_count"])
