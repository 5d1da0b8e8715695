"""A trained model: what it reads, what it predicts, and how far to trust it."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats, Indices
from milkspec_models.columns import as_inputs
from milkspec_models.errors import InputError
from milkspec_models.model.program import Program
from milkspec_models.options import with_terminal_hint
from milkspec_models.preprocessing.imputation import fill_gaps

InputKind = Literal["reflectance", "counts", "calibrated", "unstated"]
# The best grade is `quantitative` for an amount, and `reliable` for classes.
Grade = Literal["quantitative", "reliable", "screening", "unusable"]
Board = Literal["pi", "pico", "esp32"]

_MAX_EXAMPLES = 2_000


def example_places(samples: int) -> Indices:
    """Which of its training samples a model keeps as examples."""
    return np.linspace(0, samples - 1, min(samples, _MAX_EXAMPLES)).astype(int)


@dataclass(frozen=True)
class Inputs:
    """What a row of inputs holds: the bands in ascending order, then the other features.

    `reflectance` is against the white standard. `counts` and `calibrated` are the chip's own
    values, which mean something only at one `exposure`. No head takes an `unstated` model.
    """

    kind: InputKind
    wavelengths_nm: tuple[float, ...]
    features: tuple[str, ...] = ()
    exposure: dict[str, Any] | None = None
    holder: str | None = None  # the revision of the tube holder, where it is known


@dataclass(frozen=True)
class Target:
    """An amount or, if it has `classes`, one of those."""

    name: str
    grade: Grade
    rmse: float  # held out; NaN for classes
    method: str  # the learner and features that won, in words
    figures: dict[str, Any] = field(default_factory=dict, repr=False)  # the validation, as JSON
    classes: tuple[str, ...] = ()

    @property
    def is_range_only(self) -> bool:
        """On unwatered milk its value is no better than the average: only its interval counts."""
        return bool(self.figures.get("unwatered", {}).get("grade") == "unusable")

    def as_json(self) -> dict[str, Any]:
        """In this order of keys, since a model's ID is a hash of the text."""
        keys = ("classes", "grade") if self.classes else ("grade", "rmse")
        return {key: getattr(self, key) for key in ("name", *keys, "method", "figures")}


@dataclass(frozen=True)
class Prediction:
    """A row for each sample, unless one flat spectrum was given, and a column for each target.

    `prediction["fat_pct"]` is that target's values. numpy and scikit-learn take it as `values`.
    """

    targets: tuple[str, ...]
    values: NDArray[Any]  # amounts, or names of classes; NaN or "" for a sample with no reading
    low: Floats  # the ends of the 90 % interval; NaN for classes
    high: Floats
    novelty: Floats  # one for each sample; above 1, it is unlike any that the model learnt from

    def __getitem__(self, target: str) -> Any:
        if target not in self.targets:
            raise KeyError(f"There is no target {target!r}: choose from {', '.join(self.targets)}.")
        return self.values.T[self.targets.index(target)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)


@dataclass(frozen=True, eq=False)
class Model:
    """From `milkspec.train` or `milkspec.load`. It needs only numpy.

    The program gives each target's value, low and high, or a score for each of its classes, and
    then the novelty.
    """

    inputs: Inputs
    targets: tuple[Target, ...]
    program: Program = field(repr=False)
    # Training inputs: for known answers, explanations and filling gaps.
    examples: Floats = field(repr=False)
    board: Board = "pi"
    simulated: bool = False
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # the validation, as JSON
    # Each `FittedFold` of the validation, which explanations use. They are never saved.
    fitted_folds: tuple[Any, ...] = field(default=(), repr=False)

    @property
    def is_classifier(self) -> bool:
        return any(target.classes for target in self.targets)

    def predict(self, spectra: Any) -> Prediction:
        """Predict every target.

        Args:
            spectra: One spectrum, or a row for each. The columns of a DataFrame, Series, dict or
                Dataset are matched by wavelength or name, and others are ignored. Those of an array
                are in the order of `inputs`. A NaN is filled in from the rest of its row.

        Raises:
            MilkspecError: If a column is absent, or the shape is wrong.
        """
        given = as_inputs(spectra, self.inputs.wavelengths_nm, self.inputs.features)
        rows = np.atleast_2d(given)
        with np.errstate(all="ignore"):
            outputs = self.program.run(fill_gaps(rows, self.examples))
        outputs[~np.isfinite(rows).any(axis=1)] = np.nan
        if self.is_classifier:
            values = self._name_classes(outputs[:, :-1])
            parts = [values, *np.full((2, *values.shape), np.nan)]
        else:
            parts = [outputs[:, first:-1:3] for first in range(3)]
        parts.append(np.where(np.isnan(outputs[:, -1]), np.inf, outputs[:, -1]))
        names = tuple(target.name for target in self.targets)
        return Prediction(names, *(part[0] if given.ndim == 1 else part for part in parts))

    def example_labels(self) -> tuple[dict[str, Floats], Indices]:
        """The examples' lab values by target, NaN where there was none, and their groups."""
        groups = self.training.get("held_out", {}).get("group")
        if self.is_classifier or not groups:
            return {}, np.arange(len(self.examples))
        places = example_places(len(groups))
        labels = {
            target.name: np.array(target.figures["held_out"]["reference"], dtype=float)[places]
            for target in self.targets
        }
        return labels, np.unique(groups, return_inverse=True)[1][places]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file in one step, so that a failure leaves an earlier one whole.

        Args:
            path: The file, usually named with `.milkspec`.
        """
        from milkspec_models.model.file import save_model

        save_model(self, Path(path))

    def require_amounts(self, name: str = "This model") -> None:
        if self.is_classifier:
            raise with_terminal_hint(
                InputError(f"{name} predicts classes, and heads and exports give only amounts."),
                "Use it on this computer, with `milkspec inspect` and `milkspec predict`.",
            )

    def _name_classes(self, scores: Floats) -> NDArray[Any]:
        ends = np.cumsum([len(target.classes) for target in self.targets])
        names = [
            np.where(np.isfinite(own).all(axis=1), np.take(target.classes, own.argmax(axis=1)), "")
            for target, own in zip(self.targets, np.hsplit(scores, ends[:-1]), strict=True)
        ]
        return np.column_stack(names)
