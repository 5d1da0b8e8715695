"""What an axis spans, and where it has labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from milkspec_models.arrays import Floats

_MARGIN = 0.04  # of the span, on each side
_MAX_STEPS = 7


@dataclass(frozen=True)
class Axis:
    title: str
    start: float
    end: float
    ticks: tuple[tuple[float, str], ...]
    is_named: bool = False

    @classmethod
    def around(cls, title: str, *values: ArrayLike, whole: bool = False) -> Self:
        """Round numbers, or `whole` ones, around all the finite values."""
        every = np.concatenate([np.asarray(some, dtype=float).ravel() for some in values])
        finite = every[np.isfinite(every)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        is_flat = high - low <= 1e-9 * abs(high) + 1e-300
        margin = (abs(high) / 10 or 1) if is_flat else _MARGIN * (high - low)
        low, high = low - margin, high + margin

        least = max((high - low) / _MAX_STEPS, float(whole))
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        decimals = max(0, -math.floor(math.log10(step)))
        digits = 1 + math.ceil(math.log10(max(abs(low), abs(high)) / step))
        form = f".{decimals}f" if decimals <= 5 and step < 1e6 else f".{digits}g"
        marks = [
            count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)
        ]
        return cls(title, low, high, tuple((x, format(x, form).replace("-", "−")) for x in marks))

    @classmethod
    def named(cls, names: Sequence[str], title: str = "", downwards: bool = False) -> Self:
        """The first name is at 0, the next at 1, and so on."""
        ends = (-0.6, len(names) - 0.4)
        start, end = ends[::-1] if downwards else ends
        return cls(title, start, end, tuple(enumerate(names)), is_named=True)

    def share(self, values: ArrayLike) -> Floats:
        """From 0 at the start to 1 at the end."""
        return np.asarray(np.subtract(values, self.start) / (self.end - self.start), dtype=float)
