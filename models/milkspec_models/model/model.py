"""A trained calibration: what it reads, what it predicts, and how far to trust it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from milkspec_models.arrays import Floats
from milkspec_models.model.program import Program

InputKind = Literal["reflectance", "counts", "calibrated", "unstated"]
Grade = Literal["quantitative", "screening", "unusable"]
Board = Literal["pi", "pico", "esp32"]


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
    name: str
    grade: Grade
    rmse: float  # held out
    method: str  # the learner and features that won, in words
    figures: dict[str, Any] = field(default_factory=dict)  # the rest of the validation, as JSON


@dataclass(frozen=True)
class Prediction:
    """A row per sample and, but for `novelty`, a column per target."""

    values: Floats
    low: Floats
    high: Floats
    novelty: Floats  # above 1, the sample is unlike any that the model was trained on


@dataclass(frozen=True, eq=False)
class Model:
    """The program's outputs are value, low and high (90 %) of each target, then the novelty."""

    inputs: Inputs
    targets: tuple[Target, ...]
    program: Program
    examples: Floats  # training inputs: for known answers, explanations and filling gaps
    board: Board = "pi"
    simulated: bool = False
    training: dict[str, Any] = field(default_factory=dict)  # how it was validated, as JSON

    def predict(self, rows: Floats) -> Prediction:
        outputs = self.program.run(rows)
        triples = outputs[:, :-1]
        return Prediction(triples[:, 0::3], triples[:, 1::3], triples[:, 2::3], outputs[:, -1])
