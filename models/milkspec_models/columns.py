"""Converts arrays and DataFrames to rows of inputs. Named columns are matched by name."""

from collections.abc import Sequence
from dataclasses import is_dataclass
from os import PathLike
from typing import Any

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.arrays import Floats
from milkspec_models.errors import InputError
from milkspec_models.tables.bands import channels_misnamed, find_bands, wavelength_named
from milkspec_models.tables.column_report import FEATURE
from milkspec_models.tables.table import TextTable
from milkspec_models.wording import counted, in_nm


def as_inputs(spectra: Any, wavelengths_nm: Sequence[float], features: Sequence[str]) -> Floats:
    """One spectrum or a row for each, with these bands and then these features."""
    if isinstance(spectra, str | PathLike):
        raise InputError("Read the file first, such as with pandas.read_csv, and give its rows.")
    if is_dataclass(type(spectra)):  # a Dataset
        inputs = spectra.inputs
        spectra = dict(zip((*inputs.wavelengths_nm, *inputs.features), spectra.X.T, strict=True))
    if names := column_names(spectra):
        table = _header_only(names)
        others = [table.require(name) for name in features]
        table.taken = dict.fromkeys(others, FEATURE)
        bands = find_bands(table) if wavelengths_nm else {}
        bands |= {centre: bands[stray] for stray, centre in channels_misnamed(bands).items()}
        if absent_nm := [nm for nm in wavelengths_nm if nm not in bands]:
            raise InputError(f"The model needs {in_nm(absent_nm)}, and no column has that name.")
        wanted = [*(bands[nm] for nm in wavelengths_nm), *others]
        return _as_numbers([spectra[names[column]] for column in wanted]).T
    rows, width = _as_numbers(spectra), len(wavelengths_nm) + len(features)
    if rows.ndim not in (1, 2) or rows.shape[-1] != width:
        raise InputError(
            f"The model reads {counted(width, 'value')} for each sample: give an array of shape "
            f"({width},) or (samples, {width}), not {rows.shape}."
        )
    return rows


def find_columns(
    X: Any, width: int, wavelengths_nm: Sequence[float] | None
) -> tuple[tuple[float, ...], list[str] | None, list[int]]:
    """The wavelengths in ascending order, the names of the other columns, and the places of both.

    Columns that are named as bands are those bands. Otherwise `wavelengths_nm` are of the first
    columns. With neither, every column is a band: the sensor's 18, or else evenly spaced over its
    range. The other names are None unless every column could later be found by name.
    """
    names = [str(name) for name in column_names(X)]
    do_names_tell = wavelengths_nm is None or any(map(wavelength_named, names))
    bands = find_bands(_header_only(names)) if names and do_names_tell else {}
    if names and (wavelengths_nm is None or set(bands) == set(wavelengths_nm)):
        others = sorted(set(range(width)) - set(bands.values()))
        return tuple(bands), [names[at] for at in others], [*bands.values(), *others]
    if wavelengths_nm is None and width == len(WAVELENGTHS_NM):
        wavelengths_nm = WAVELENGTHS_NM
    evenly = np.linspace(WAVELENGTHS_NM[0], WAVELENGTHS_NM[-1], width)
    given_nm = evenly if wavelengths_nm is None else np.array(wavelengths_nm, dtype=float)
    if not len(set(given_nm)) == len(given_nm) <= width:
        raise InputError(f"Give at most {width} wavelengths, each of them once.")
    are_all_known = not names and wavelengths_nm is not None and len(given_nm) == width
    places = [*np.argsort(given_nm).tolist(), *range(len(given_nm), width)]
    return tuple(np.sort(given_nm).tolist()), [] if are_all_known else None, places


def column_names(spectra: Any) -> list[Any]:
    """Of a DataFrame, a Series or a mapping. pandas counts from 0 where it was given no names."""
    names = list(spectra.keys() if hasattr(spectra, "keys") else getattr(spectra, "columns", ()))
    return [] if names == list(range(len(names))) else names


def _header_only(names: Sequence[Any]) -> TextTable:
    return TextTable("The data", tuple(map(str, names)), ((),) * len(names), ())


def _as_numbers(values: Any) -> Floats:
    try:
        masked = np.ma.isMaskedArray(values)  # numpy would hand over what the mask hides
        return np.asarray(values.astype(float).filled(np.nan) if masked else values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Spectra must be rows of numbers, with NaN for a gap: {error}") from error
