"""A pair of axes and the marks on them, as SVG that is safe to put in a page.

    plot = Plot("Check sample", Axis.around("Day", days), Axis.around("Error", errors, limits))
    plot.rule(limits[0], "action", tone="alert").line(days, errors).dots(days, errors).svg()

The page must include `STYLE`. Colours come from there, so that a page can give its own.
"""

import math
from importlib.resources import files
from itertools import groupby
from typing import Literal, Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from milkspec.charts.axis import Axis
from milkspec_models.arrays import Floats

STYLE = Markup(files(__package__).joinpath("charts.css").read_text("utf-8"))
Tone = Literal["main", "other", "quiet", "alert"]

_CHARACTER = 7  # a character's width in pixels, in a wide font
_MAX_LABEL_CHARACTERS = 22
_TOP, _RIGHT, _BOTTOM = 8, 12, 38
_CROWD = 400  # more dots than this are drawn small


class Plot:
    """Sizes are those of a phone's screen in pixels; the picture scales to its container."""

    def __init__(self, title: str, x: Axis, y: Axis, width: int = 360, height: int = 250) -> None:
        self._title, self._x, self._y, self._size = title, x, y, (width, height)
        widest = max((len(_cut(label)) for _, label in y.ticks), default=0)
        self._left = round(8 + _CHARACTER * widest + (18 if y.title else 0))
        self._right, self._bottom = width - _RIGHT, height - _BOTTOM
        self._marks: list[Markup] = []

    def dots(self, x: ArrayLike, y: ArrayLike, tone: Tone = "main", small: bool = False) -> Self:
        """Dots that land on one pixel are drawn once, so the size of the picture has a bound."""
        points = np.column_stack(self._place(x, y))
        points = np.unique(points[np.isfinite(points).all(axis=1)].round().astype(int), axis=0)
        hops = np.diff(points, axis=0, prepend=0).tolist()
        kind = "dots small" if small or len(points) > _CROWD else "dots"
        return self._path(kind, tone, "".join(f"m{across} {down}h0" for across, down in hops))

    def line(self, x: ArrayLike, y: ArrayLike, tone: Tone = "main", thin: bool = False) -> Self:
        """It breaks where a value is missing."""
        points = np.column_stack(self._place(x, y))
        runs = groupby(points.tolist(), lambda point: math.isfinite(sum(point)))
        paths = (_through(list(run)) for is_there, run in runs if is_there)
        return self._path("line thin" if thin else "line", tone, "".join(paths))

    def ribbon(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, tone: Tone = "main") -> Self:
        there, back = (np.column_stack(self._place(x, y)) for y in (low, high))
        points = np.vstack([there, back[::-1]])
        return self._path("ribbon", tone, _through(points[np.isfinite(points).all(axis=1)]))

    def bars(self, places: ArrayLike, lengths: ArrayLike, tone: Tone = "main") -> Self:
        """From zero and across the page, on a named y axis."""
        ends, middles = self._place(lengths, places)
        zero = float(self._place(0, 0)[0])
        outlines = (
            f"M{zero:.1f} {y:.1f}H{x:.1f}"
            for x, y in zip(ends, middles, strict=True)
            if np.isfinite(x)
        )
        return self._path("bars", tone, "".join(outlines))

    def rule(self, y: float, label: str = "", tone: Tone = "quiet") -> Self:
        """A dashed level across the plot, such as a limit."""
        level = float(self._place(0, y)[1])
        self._path("line dashed", tone, f"M{self._left} {level:.1f}H{self._right}")
        if label:
            above = level - 4 if level > _TOP + 10 else level + 12
            self._marks.append(_text(self._right - 2, above, label, "end note"))
        return self

    def svg(self) -> Markup:
        width, height = self._size
        opening = '<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">'
        parts = [Markup(opening).format(width, height, self._title), *self._frame(), *self._marks]
        return Markup("").join([*parts, Markup("</svg>")])

    def _frame(self) -> list[Markup]:
        grid, texts = [], []
        for value, label in self._y.ticks:
            y = float(self._place(0, value)[1])
            texts.append(_text(self._left - 5, y + 4, _cut(label), "end"))
            grid += [] if self._y.is_named else [f"M{self._left} {y:.1f}H{self._right}"]
        free_from = -np.inf
        for value, label in self._x.ticks:
            x, half = float(self._place(value, 0)[0]), _CHARACTER * len(_cut(label)) / 2
            grid.append(f"M{x:.1f} {_TOP}V{self._bottom}")
            if x - half >= free_from and x + half <= self._size[0]:
                texts.append(_text(x, self._bottom + 15, _cut(label)))
                free_from = x + half + _CHARACTER
        texts.append(_text((self._left + self._right) / 2, self._size[1] - 5, self._x.title))
        upright = Markup('<g transform="rotate(-90)">{}</g>')
        texts.append(upright.format(_text(-(_TOP + self._bottom) / 2, 11, self._y.title)))
        return [Markup('<path class="grid" d="{}"/>').format("".join(grid)), *texts]

    def _place(self, x: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        across = self._left + self._x.share(x) * (self._right - self._left)
        return across, self._bottom - self._y.share(y) * (self._bottom - _TOP)

    def _path(self, kind: str, tone: Tone, outline: str) -> Self:
        if outline:
            self._marks.append(Markup('<path class="{} {}" d="{}"/>').format(kind, tone, outline))
        return self


def _through(points: ArrayLike) -> str:
    pairs = " ".join(f"{x:.1f} {y:.1f}" for x, y in np.asarray(points).tolist())
    return pairs and "M" + pairs


def _text(x: float, y: float, text: str, kind: str = "middle") -> Markup:
    return Markup('<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>').format(kind, x, y, text)


def _cut(label: str) -> str:
    return (
        label if len(label) <= _MAX_LABEL_CHARACTERS else label[: _MAX_LABEL_CHARACTERS - 1] + "…"
    )
