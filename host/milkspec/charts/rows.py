"""Charts with a named row for each thing."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot, Tone
from milkspec_models.arrays import Floats

_ROW_HEIGHT = 15
_SWARM_BINS = 60
_USUAL = 0.5  # standard deviations


def rows_plot(title: str, names: Sequence[str], x: Axis) -> Plot:
    return Plot(title, x, Axis.named(names, downwards=True), height=50 + _ROW_HEIGHT * len(names))


def bar_chart(title: str, names: Sequence[str], values: ArrayLike, axis_title: str) -> Markup:
    """Bars below zero have the other colour."""
    lengths, places = np.asarray(values, dtype=float), np.arange(len(names))
    plot = rows_plot(title, names, Axis.around(axis_title, lengths, 0))
    plot.bars(places[lengths >= 0], lengths[lengths >= 0])
    return plot.bars(places[lengths < 0], lengths[lengths < 0], "other").svg()


def beeswarm(
    title: str, names: Sequence[str], values: Floats, deviations: Floats, axis_title: str
) -> Markup:
    """A dot for each sample in each row, coloured by its deviation: high, usual or low."""
    x = Axis.around(axis_title, values, 0)
    heights = np.column_stack([row + _piled(x.share(own)) for row, own in enumerate(values.T)])
    tones: dict[Tone, np.ndarray] = {
        "quiet": np.abs(deviations) <= _USUAL,
        "main": deviations < -_USUAL,
        "other": deviations > _USUAL,
    }
    plot = rows_plot(title, names, x)
    for tone, chosen in tones.items():
        plot.dots(values[chosen], heights[chosen], tone, small=True)
    return plot.svg()


def _piled(shares: Floats) -> Floats:
    """Offsets that stack dots of similar value on both sides of their row, staying inside it."""
    bins = (shares * _SWARM_BINS).astype(int)
    earlier = np.tril(bins[:, None] == bins, -1).sum(axis=1)
    offsets = (earlier + 1) // 2 * (-1.0) ** earlier
    return np.asarray(0.36 * offsets / max(np.abs(offsets).max(), 3))
