"""Takes off what a shift's milks have in common: its white reference, weather and season."""

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats
from milkspec_models.supplier_screen import histories as past
from milkspec_models.supplier_screen.histories import Histories
from milkspec_models.supplier_screen.variation import Axes, Variation

# In ordinary departures. Past the first a delivery weighs less in what the screen learns; past
# the second it may be no milk at all.
_ODD_DISTANCE, _WILD_DISTANCE = 1.6, 4.0
_MIN_DELIVERIES_TO_TELL_WILD = 3
_MIN_FOR_A_MAJORITY = 3
_LAST_SHIFT_AS_SUPPLIERS = 1.0


def remember_shift(
    histories: Histories, spectra: Floats, last_level: Floats, axes: Axes, variation: Variation
) -> Floats:
    """Add a delivery to each history, and return the shift's level: the part that they share."""
    counts, means = past.delivery_counts(histories), histories["mean"].copy()
    departures = spectra - means
    if np.isnan(last_level).any():
        last_level = _centre(spectra, axes)
    certainty = counts / (counts + 1)  # the mean of a short history is itself uncertain
    is_usual = (counts > 0) & ~histories["has_changed"]
    centre = last_level
    if is_usual.sum() >= _MIN_FOR_A_MAJORITY:
        centre = _centre(departures[is_usual], axes)
    oddness = _beyond(_ODD_DISTANCE, axes.distances(departures - centre), is_usual)
    weights = is_usual * certainty / oddness**2

    # Suppliers are left out of their own comparison, or in a small centre they would hide in it.
    total = weights @ departures + _LAST_SHIFT_AS_SUPPLIERS * last_level
    weight = weights.sum() + _LAST_SHIFT_AS_SUPPLIERS
    departures -= (total - weights[:, None] * departures) / (weight - weights)[:, None]
    variation.learn_departures(departures, weights)

    wildness = _beyond(_WILD_DISTANCE, axes.distances(departures) * np.sqrt(certainty), is_usual)
    # After so few deliveries, the wild one may be the earlier.
    starts_again = (wildness > 1) & (counts < _MIN_DELIVERIES_TO_TELL_WILD)
    histories[starts_again], wildness[starts_again] = np.zeros(1, histories.dtype), 1
    past.remember(histories, means + departures / wildness[:, None])
    return np.asarray(total / weight)


def _centre(spectra: Floats, axes: Axes) -> Floats:
    """The mean of the more central half. A median taken band by band is like no real milk."""
    whitened = spectra @ axes.whitening
    offsets = np.sum((whitened - _median(whitened)) ** 2, axis=1)
    return np.asarray(spectra[np.argsort(offsets)[: len(spectra) // 2 + 1]].mean(axis=0))


def _beyond(limit: float, distances: Floats, is_usual: NDArray[np.bool_]) -> Floats:
    """How many times the limit each distance is, or 1. A shift of odd milks raises the limit."""
    usual = _median(distances[is_usual]) if is_usual.sum() >= _MIN_FOR_A_MAJORITY else 1
    return np.asarray(np.maximum(distances / (limit * np.maximum(usual, 1)), 1))


def _median(values: Floats) -> Floats:
    """On the few values of a small centre's shift, numpy's own takes ten times as long."""
    return np.asarray(np.sort(values, axis=0)[len(values) // 2])
