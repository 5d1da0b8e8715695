"""Which samples of a calibration are like an honest delivery."""

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats, Indices

_NO_WATER_PCT = 0.5


def is_unwatered(water_pct: Floats) -> NDArray[np.bool_]:
    return water_pct < _NO_WATER_PCT


def is_ordinary(water_pct: Floats, fat_pct: Floats | None, groups: Indices) -> NDArray[np.bool_]:
    """Unwatered, and with the fat that it came with.

    A milk that was diluted may have been skimmed or creamed too, so of its unwatered samples only
    the one with the most usual fat counts.
    """
    unwatered = np.flatnonzero(is_unwatered(water_pct))
    fat = np.zeros(len(unwatered)) if fat_pct is None else fat_pct[unwatered]
    usual_fat = np.nanmedian(fat) if np.isfinite(fat).any() else 0
    by_fat = unwatered[np.argsort(np.abs(fat - usual_fat), kind="stable")]
    ordinary = is_unwatered(water_pct) & ~np.isin(groups, groups[water_pct >= _NO_WATER_PCT])
    ordinary[by_fat[np.unique(groups[by_fat], return_index=True)[1]]] = True
    return ordinary
