"""What the screen takes from a model: which way water and skimming move a spectrum."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.dilution import fit_dilution
from milkspec_models.model import Model

Alert = Literal["water", "skimmed"]

# A spectrometer's neighbouring bands are averaged, or their covariance would take years to learn.
_MAX_BANDS = 32
_FAT_SHARE_OF_SCATTERING = 0.78  # in ordinary milk; casein does the rest


@dataclass(frozen=True, eq=False)
class Directions:
    wavelengths_nm: tuple[float, ...]
    takes_logarithm: bool  # not of absorbances or derivatives, which cross zero
    alerts: tuple[Alert, ...]  # those that the model's lab values can show
    moves: Floats  # bands × alerts, for each percent of added water, or of the fat taken
    scatter: Floats  # the covariance among the calibration's milks

    @classmethod
    def of(cls, model: Model) -> Self:
        wavelengths_nm = model.inputs.wavelengths_nm
        if not wavelengths_nm:
            raise MilkspecError("The supplier screen needs a model that was trained on spectra.")
        bands = model.examples[:, : len(wavelengths_nm)]
        takes_logarithm = bool(_averaged(bands).min() > 0)
        found = fit_dilution(_spectra(bands, takes_logarithm), *model.example_labels())
        moves: dict[Alert, Floats] = {}
        if found.water is not None:
            moves["water"] = found.water
        if found.fat is not None:
            moves["skimmed"] = -_FAT_SHARE_OF_SCATTERING * found.fat
        if not moves:
            raise MilkspecError(
                "This model cannot show what water does to a spectrum: train one on a table that "
                "has added water, or fat and protein."
            )
        matrix = np.column_stack(list(moves.values()))
        return cls(wavelengths_nm, takes_logarithm, tuple(moves), matrix, found.scatter)

    def spectra(self, bands: Floats) -> Floats:
        """Rows of the model's bands as the screen sees them. An unreadable row is not finite."""
        return _spectra(bands[:, : len(self.wavelengths_nm)], self.takes_logarithm)


def _spectra(bands: Floats, takes_logarithm: bool) -> Floats:
    with np.errstate(all="ignore"):
        return np.log(_averaged(bands)) if takes_logarithm else _averaged(bands)


def _averaged(bands: Floats) -> Floats:
    if bands.shape[1] <= _MAX_BANDS:
        return bands
    return np.column_stack([run.mean(axis=1) for run in np.array_split(bands, _MAX_BANDS, axis=1)])
