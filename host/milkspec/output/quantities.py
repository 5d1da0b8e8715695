"""A target as people read it: its label, its unit, and the decimals worth showing."""

import math
from dataclasses import dataclass
from typing import Self

from milkspec_head.targets import MILK_TARGETS


@dataclass(frozen=True)
class Quantity:
    name: str
    label: str
    unit: str
    decimals: int

    @classmethod
    def of(cls, name: str, error: float) -> Self:
        """A target that is not one of milk's is shown to two digits of its typical error."""
        for target in MILK_TARGETS:
            if target[0] == name:
                return cls(*target)
        return cls(name, name, "", min(max(1 - math.floor(math.log10(error or 1)), 0), 8))

    def titled(self, title: str) -> str:
        return f"{title}, {self.unit}" if self.unit else title

    def number(self, value: float, sign: str = "", finer: int = 0) -> str:
        return format(value, f"{sign}z.{self.decimals + finer}f").replace("-", "−")

    def amount(self, value: float) -> str:
        return f"{self.number(value)}\N{NO-BREAK SPACE}{self.unit}".rstrip()

    def interval(self, low: float, high: float, is_rough: bool = False) -> str:
        """A rough one has a decimal less. Added water is never shown below zero."""
        finer = -1 if is_rough and self.decimals else 0
        if self.name == "added_water_pct" and low <= 0:
            return f"up to {self.number(max(high, 0), finer=finer)}"
        return f"{self.number(low, finer=finer)} to {self.number(high, finer=finer)}"
