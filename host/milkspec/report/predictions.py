"""A model's answers for a table of samples, with the flags that qualify them."""

from typing import Any

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.dataset import Dataset
from milkspec_models.model import Model


def prediction_table(model: Model, samples: Dataset) -> tuple[list[str], list[list[object]]]:
    """A header and a row per sample. Only a sample with no reading at all has no answers."""
    found = model.predict(samples.rows)
    names, answers = list(found.targets), found.values.tolist()
    if not model.is_classifier:
        names = [name + end for name in names for end in ("", "_low", "_high")]
        triples = np.dstack([found.values, found.low, found.high]).reshape(-1, len(names))
        answers = _rounded(triples)
    missing, bands = ~np.isfinite(samples.rows), len(model.inputs.wavelengths_nm)
    flags: dict[str, Any] = {
        "unknown_sample": found.novelty > 1,
        "missing_band": missing[:, :bands].any(axis=1),
        "missing_feature": missing[:, bands:].any(axis=1),
        "simulated": np.full(len(missing), model.simulated or samples.simulated),
    }
    rows: list[list[object]] = [
        [sample_id, *answers[row], ";".join(flag for flag in flags if flags[flag][row])]
        for row, sample_id in enumerate(samples.sample_ids)
    ]
    return ["sample_id", *names, "flags"], rows


def _rounded(values: Floats) -> Any:
    """Rows of cells: each value to 8 significant digits, or blank."""
    with np.errstate(all="ignore"):
        scale = 10 ** np.clip(7 - np.floor(np.log10(np.abs(values))), 0, 22)
        cells = (np.round(values * scale) / scale).astype(object)
    cells[~np.isfinite(values)] = ""
    return cells.tolist()
