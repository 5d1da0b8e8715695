"""Arrays and DataFrames as rows of inputs. Where columns have names, the names decide."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.arrays import Floats
from milkspec_models.errors import InputError
from milkspec_models.tables.bands import channels_misnamed, find_bands
from milkspec_models.tables.table import Table
from milkspec_models.wording import counted, in_nm


def as_inputs(spectra: Any, wavelengths_nm: Sequence[float], features: Sequence[str]) -> Floats:
    """One spectrum or a row for each, with these bands and then these features."""
    if inputs := getattr(spectra, "inputs", None):  # a Dataset
        spectra = dict(zip((*inputs.wavelengths_nm, *inputs.features), spectra.X.T, strict=True))
    if names := _column_names(spectra):
        table = _header_only(names)
        others = [table.require(name) for name in features]
        bands = find_bands(table, others) if wavelengths_nm else {}
        bands |= {centre: bands[stray] for stray, centre in channels_misnamed(bands).items()}
        if absent_nm := [nm for nm in wavelengths_nm if nm not in bands]:
            raise InputError(f"The model reads {in_nm(absent_nm)}, and no column is named so.")
        wanted = [*(bands[nm] for nm in wavelengths_nm), *others]
        return _as_numbers([spectra[names[column]] for column in wanted]).T
    rows, width = _as_numbers(spectra), len(wavelengths_nm) + len(features)
    if rows.ndim not in (1, 2) or rows.shape[-1] != width:
        raise InputError(
            f"The model reads {counted(width, 'value')} for each sample: give an array of shape "
            f"({width},) or (samples, {width}), not {rows.shape}."
        )
    return rows


def find_band_columns(
    X: Any, width: int, wavelengths_nm: Sequence[float] | None
) -> tuple[tuple[float, ...], list[int]]:
    """The wavelengths in ascending order; and the columns of those bands, then of the rest.

    `wavelengths_nm` are of the first columns. Without them, the columns' names tell. Without
    names too, every column is a band: the sensor's 18, or else evenly spaced over its range.
    """
    if wavelengths_nm is None and (names := _column_names(X)):
        bands = find_bands(_header_only(names), ())
    else:
        if wavelengths_nm is None:
            evenly = np.linspace(WAVELENGTHS_NM[0], WAVELENGTHS_NM[-1], width).tolist()
            wavelengths_nm = WAVELENGTHS_NM if width == len(WAVELENGTHS_NM) else evenly
        bands = dict(sorted((float(nm), column) for column, nm in enumerate(wavelengths_nm)))
        if not len(bands) == len(wavelengths_nm) <= width:
            raise InputError(f"Give at most {width} wavelengths, each of them once.")
    return tuple(bands), [*bands.values(), *sorted(set(range(width)) - set(bands.values()))]


def _column_names(spectra: Any) -> list[Any]:
    """Of a DataFrame, a Series or a mapping. pandas counts from 0 where it was given no names."""
    names = list(spectra.keys() if hasattr(spectra, "keys") else getattr(spectra, "columns", ()))
    return [] if names == list(range(len(names))) else names


def _header_only(names: Sequence[Any]) -> Table:
    return Table("The data", tuple(map(str, names)), (), ())


def _as_numbers(values: Any) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Spectra must be rows of numbers, with NaN for a gap: {error}") from error
