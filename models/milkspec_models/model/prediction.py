"""A model's answers for a table of samples, with the flags that qualify them."""

import math
from typing import Any

import numpy as np

from milkspec_models.arrays import Floats
from milkspec_models.classes.classifier import Classifier
from milkspec_models.dataset import Dataset
from milkspec_models.model import Model
from milkspec_models.preprocessing.imputation import fill_gaps


def prediction_table(
    model: Model | Classifier, samples: Dataset
) -> tuple[list[str], list[list[object]]]:
    """A header and a row per sample. Only a sample with no reading at all has no answers."""
    ends = ("", "_low", "_high") if isinstance(model, Model) else ("",)
    names = [target.name + end for target in model.targets for end in ends]
    missing = ~np.isfinite(samples.rows)
    with np.errstate(all="ignore"):
        outputs = model.program.run(fill_gaps(samples.rows, model.examples))
    outputs[missing.all(axis=1)] = np.nan
    bands = len(model.inputs.wavelengths_nm)
    flags: dict[str, Any] = {
        "unknown_sample": ~(outputs[:, -1] <= 1),
        "missing_band": missing[:, :bands].any(axis=1),
        "missing_feature": missing[:, bands:].any(axis=1),
        "simulated": np.full(len(outputs), model.simulated or samples.simulated),
    }
    rows: list[list[object]] = [
        [
            sample_id,
            *(_rounded(numbers) if isinstance(model, Model) else model.name_classes(numbers)),
            ";".join(flag for flag, raised in flags.items() if raised[row]),
        ]
        for row, (sample_id, numbers) in enumerate(
            zip(samples.sample_ids, outputs[:, :-1], strict=True)
        )
    ]
    return ["sample_id", *names, "flags"], rows


def _rounded(numbers: Floats) -> list[float | str]:
    return [float(f"{value:.8g}") if math.isfinite(value) else "" for value in numbers.tolist()]
