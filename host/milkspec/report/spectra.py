"""Charts of the training spectra, with any that were removed as outliers."""

from collections.abc import Collection, Sequence

import numpy as np

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot
from milkspec.report.blocks import Block, Figure, Heading, Table
from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.explanations.effort import some_rows
from milkspec_models.explanations.inputs import InputCovariance
from milkspec_models.preprocessing.imputation import complete
from milkspec_models.wording import counted, listed

_MAX_LINES = 25
_MAX_POINTS = 120  # on a line
_READINGS = {"reflectance": "Reflectance", "counts": "Counts", "calibrated": "Calibrated value"}


def spectra(dataset: Dataset, outliers: Collection[str]) -> list[Block]:
    axis_nm = np.array(dataset.inputs.wavelengths_nm)
    if len(axis_nm) < 2:
        return []
    bands = complete(dataset.rows)[:, : len(axis_nm)]
    odd = [row for row, name in enumerate(dataset.sample_ids) if name in outliers]
    lines = some_rows(len(bands), _MAX_LINES)
    drawn = np.unique(np.linspace(0, len(axis_nm) - 1, _MAX_POINTS).astype(int))

    def figure(title: str, axis_title: str, values: Floats, caption: str) -> Figure:
        x, values = axis_nm[drawn], values[:, drawn]
        low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=0)
        usual, removed = values[lines], values[odd[:_MAX_LINES]]
        y = Axis.around(axis_title, low, high, usual, removed)
        plot = Plot(title, Axis.around("Wavelength, nm", x), y).ribbon(x, low, high)
        for spectrum in usual:
            plot.line(x, spectrum, "quiet", thin=True)
        for spectrum in removed:
            plot.line(x, spectrum, "other", thin=True)
        return Figure(title, plot.line(x, middle).svg(), caption)

    key = f"Blue: the median and the middle 90 %. Grey: {len(lines)} samples at random."
    return [
        [
            figure(
                "Spectra",
                _READINGS.get(dataset.inputs.kind, "Reading"),
                bands,
                key + " Orange: removed outliers." * bool(odd),
            ),
            figure(
                "Spectra against their average",
                "Standard deviations",
                InputCovariance.of(bands).standardise(bands),
                "The same samples. Where the lines run level, the bands move together.",
            ),
        ]
    ]


def removed_outliers(sample_ids: Sequence[str]) -> list[Block]:
    if not sample_ids:
        return ["No sample was removed as an outlier."]
    return [
        Heading("Removed outliers"),
        f"{counted(len(sample_ids), 'sample')} with unusual spectra: {listed(sample_ids, 30)}. "
        "These were not used for training, but they were predicted, and their errors count above.",
        Table("Removed outliers", ["sample_id"], [[name] for name in sample_ids], shown=False),
    ]
