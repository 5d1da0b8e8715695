"""What the demo trains on, and the unseen tubes that it then measures."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, cycle

import numpy as np

from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.emulator.playback import as_reflectances, bands_of
from milkspec.emulator.readings import as_measured
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.validation.splits import deal_folds, find_grouping

NEWCOMERS = ("301", "302", "303")


@dataclass(frozen=True, eq=False)
class DemoTube:
    name: str
    reflectance: Floats | None  # None for a simulated supplier's can, which the holder pours itself
    known: dict[str, float]  # what the lab says is in it


@dataclass(frozen=True, eq=False)
class Milks:
    training: Dataset
    tubes: Iterator[DemoTube]
    known_by: str


def simulated_milks() -> Milks:
    tubes = (DemoTube(str(supplier), None, {}) for supplier in count(int(NEWCOMERS[0])))
    return Milks(simulated_calibration(), tubes, "simulated")


def table_milks(table: Dataset) -> Milks:
    """A fifth of the groups are kept back. The rest are learnt as the emulated head reads them."""
    if table.inputs.features or not table.inputs.wavelengths_nm:
        raise MilkspecError("A head reads only its bands, so the demo takes no --feature.")
    bands = bands_of(table.inputs.wavelengths_nm)
    played = as_reflectances(table.rows, table.inputs.wavelengths_nm)
    groups = find_grouping(table).groups
    unseen = deal_folds(groups, 5) == 0
    seen = np.flatnonzero(~unseen)
    training = replace(
        table,
        inputs=Inputs("reflectance", tuple(float(WAVELENGTHS_NM[band]) for band in bands)),
        sample_ids=tuple(table.sample_ids[i] for i in seen),
        rows=as_measured(played[seen])[:, bands],
        labels={name: labels[seen] for name, labels in table.labels.items()},
        groups=tuple(str(groups[i]) for i in seen),
        replicates=(),
        columns={},
    )
    tubes = [
        DemoTube(
            table.sample_ids[i],
            played[i],
            {name: float(lab[i]) for name, lab in table.labels.items() if np.isfinite(lab[i])},
        )
        # Shuffled, so that a short demo does not see one group only.
        for i in np.random.default_rng(0).permutation(np.flatnonzero(unseen))
    ]
    return Milks(training, cycle(tubes), "lab")
