"""The error of a calibration on new simulated heads, before and after a transfer.

The model learns 200 simulated samples on the nominal head. It is then transferred, with 10 other
milks, to heads that differ within the datasheet's tolerances. The errors include the samples that a
head would withhold as unknown.
"""

from functools import cache
from itertools import islice

import numpy as np

from milkspec.emulator.optics import Optics
from milkspec.emulator.readings import as_measured
from milkspec.quality.transfer import fit_transfer
from milkspec.simulator.appearance import placed, reflectance_of
from milkspec.simulator.samples import simulated_samples
from milkspec_head.assessment import standardised
from milkspec_head.targets import MILK_TARGETS

HEADS = range(101, 121)
SHARED = 10


@cache
def unseen_milks():
    samples = list(islice(simulated_samples(seed=77), 500))
    return [s.reflectance for s in samples], np.array([list(s.labels.values()) for s in samples])


def shared_readings(optics, seed, readings=3):
    """Ten milks on the nominal head and on this one, with the tube put in anew each time."""
    random = np.random.default_rng(seed)
    milks = [reflectance_of(s.milk) for s in islice(simulated_samples(1000 + seed), SHARED)]

    def read(head):
        return as_measured([placed(milk, random) for milk in milks], random.integers(2**31), head)

    return [np.mean([read(head) for _ in range(readings)], axis=0) for head in (Optics(), optics)]


def errors_on(model, optics, lines):
    """Each target's RMSE, withheld samples included, and the share that is withheld."""
    tubes, labels = unseen_milks()
    spectra = as_measured(tubes, 1, optics)
    if "bands" in lines:
        spectra = np.column_stack(standardised(list(spectra.T), lines["bands"]))
    found = model.predict(spectra)
    return np.sqrt(np.mean((found.values - labels) ** 2, axis=0)), np.mean(found.novelty > 1)


def run(data):
    from milkspec_models.training import train
    from tests.calibration import simulated_milk

    model = train(simulated_milk(200))
    first, withheld = errors_on(model, Optics(), {})
    names = [str(number) for number in range(SHARED)]
    yield (
        f"RMSE on 500 simulated milks as a multiple of the first head's, which withholds "
        f"{withheld:.0%}: the mean of {len(HEADS)} simulated heads, and the worst.\n"
    )
    titles = [label for _, label, _, _ in MILK_TARGETS]
    yield f"| | {' | '.join(titles)} | Heads within 1.2× on all | Withheld as unknown |"
    yield "|---" * (len(titles) + 3) + "|"
    for title, readings in (("Before", 0), ("After, 1 reading", 1), ("After, 3 readings", 3)):
        found = []
        for number in HEADS:
            optics, lines = Optics.of_head(number), {}
            if readings:
                lines = fit_transfer(model, names, *shared_readings(optics, number, readings)).lines
            found.append(errors_on(model, optics, lines))
        ratios = np.array([errors / first for errors, _ in found])
        cells = [f"{column.mean():.2f} ({column.max():.2f})" for column in ratios.T]
        cells.append(f"{np.sum(ratios.max(axis=1) <= 1.2)} of {len(HEADS)}")
        cells.append(f"{np.mean([share for _, share in found]):.0%}")
        yield f"| {title} | {' | '.join(cells)} |"
