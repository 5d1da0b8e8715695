"""Files, DataFrames and dicts of arrays, all read by the rules for tables."""

import csv
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from milkspec_models.dataset import Dataset
from milkspec_models.errors import InputError
from milkspec_models.tables.reading import read_dataset

Source: TypeAlias = str | PathLike[str] | Mapping[Any, Any]  # or a DataFrame, which acts as one


def read_table(
    source: Source,
    *,
    targets: Sequence[str] = (),
    classify: Sequence[str] = (),
    group: str | None = None,
    features: Sequence[str] = (),
    lab: Source | None = None,
    **options: Any,
) -> Dataset:
    """Read spectra and lab values to learn from.

    Args:
        source: The path of a CSV, TSV or Excel file, a DataFrame, or a dict of columns. Bands are
            found by their names, such as 410 or "410 nm". Rows with one `sample_id` are averaged.
        targets: The columns to predict. By default, the milk targets that the table has.
        classify: Columns to predict as classes, or tests such as "added_water_pct>0".
        group: The column whose samples are held out together. By default, one named `group`.
        features: Names or patterns of columns that are inputs besides the bands.
        lab: A second table that has the lab values, by `sample_id`.
        options: Further ones of `milkspec_models.tables.reading.read_dataset`, such as
            `kind="reflectance"` to say what the bands are.

    Returns:
        A `Dataset`, with `X`, `y` and `groups` for scikit-learn. Its `notes` say what was assumed
        or left out.

    Raises:
        MilkspecError: If the table cannot be read in only one way. It says what to change.
    """
    targets, classify, features = (
        [names] if isinstance(names, str) else [] if names is None else list(map(str, names))
        for names in (targets, classify, features)
    )
    with ExitStack() as stack:

        def as_file(table: Any, name: str) -> Path:
            if isinstance(table, str | PathLike):
                return Path(table)
            return _write(table, Path(stack.enter_context(TemporaryDirectory())) / name)

        return read_dataset(
            as_file(source, "data.csv"),
            targets=targets,
            classify=classify,
            group=group,
            features=features,
            lab=None if lab is None else as_file(lab, "lab.csv"),
            **options,
        )


def _write(table: Any, path: Path) -> Path:
    if hasattr(table, "to_csv"):
        table.to_csv(path, index=any(table.index.names))
        return path
    shapes = {np.shape(column) for column in table.values()} if isinstance(table, Mapping) else ()
    if [len(shape) for shape in shapes] != [1]:
        raise InputError(
            "A table is a path, a DataFrame, or a dict of columns of one length, such as "
            "{**dict(zip(wavelengths_nm, X.T)), 'fat_pct': y}."
        )
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])
    return path
