"""Datasets for the tests and benchmarks of training."""

import tempfile
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import numpy as np

from milkspec.emulator.readings import as_measured
from milkspec.output.csv_file import write_csv
from milkspec.simulator.appearance import WHITE_STANDARD, placed, reflectance_of
from milkspec.simulator.milk import Milk
from milkspec.simulator.samples import HEADER, simulated_table
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.tables.reading import read_dataset


@cache
def simulated_milk(samples=200, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "milk.csv"
        with path.open("w", newline="") as file:
            write_csv(HEADER, simulated_table(samples, seed), file)
        return read_dataset(path)


def planted(samples=80, seed=0, wavelengths_nm=WAVELENGTHS_NM, noise=0.002):
    """Spectra in which `fat` is a faint shape under a strong level and tilt, four to a group."""
    random, axis = np.random.default_rng(seed), np.linspace(-1, 1, len(wavelengths_nm))
    level, tilt, fat = random.normal(size=(3, samples, 1))
    logs = 0.2 * level + 0.1 * tilt * axis + 0.02 * fat * np.cos(4 * axis)
    rows = 0.4 * np.exp(logs + noise * random.normal(size=logs.shape))
    return Dataset(
        Inputs("reflectance", tuple(wavelengths_nm)),
        tuple(f"s{number}" for number in range(samples)),
        rows,
        {"fat": 4 + 0.7 * fat[:, 0]},
        tuple(f"g{number // 4}" for number in range(samples)),
    )


def only(dataset, *targets):
    return replace(dataset, labels={name: dataset.labels[name] for name in targets})


def subset(dataset, chosen):
    """The samples that a mask or a list of positions picks."""
    chosen = np.arange(len(dataset.rows))[chosen]

    def pick(column):
        return column and tuple(column[sample] for sample in chosen)

    return replace(
        dataset,
        sample_ids=pick(dataset.sample_ids),
        rows=dataset.rows[chosen],
        labels={name: labels[chosen] for name, labels in dataset.labels.items()},
        groups=pick(dataset.groups),
        replicates=pick(dataset.replicates),
        columns={title: pick(column) for title, column in dataset.columns.items()},
    )


def first_release_calibration(milks, seed):
    """Each milk as it came, and six mixes of 1.5 to 6.5 % fat, four with 2 to 40 % water."""
    random, made = np.random.default_rng(seed), []
    for _ in range(milks):
        made.append(parent := Milk.natural(random))
        for water_pct in (0, 0, *random.uniform(2, 40, 4)):
            fat_pct = random.uniform(1.5, 6.5) / (1 - water_pct / 100)
            made.append(parent.with_fat(fat_pct).diluted(water_pct))
    tubes = [placed(reflectance_of(milk), random) for milk in made]
    rows = as_measured(tubes, seed, whites=[placed(WHITE_STANDARD, random) for _ in range(milks)])
    values = np.array([astuple(milk.composition) for milk in made])
    labels = dict(zip(MILK_TARGET_NAMES, values.T, strict=True))
    return Dataset(
        inputs=Inputs("reflectance", tuple(map(float, WAVELENGTHS_NM))),
        sample_ids=tuple(map(str, range(len(made)))),
        rows=rows,
        labels=labels,
        groups=tuple(str(place // 7) for place in range(len(made))),
        simulated=True,
    )
