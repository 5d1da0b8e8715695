"""Which bands moved one sample's results. It needs only numpy, and is quick enough for a page."""

from dataclasses import dataclass

import numpy as np

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.explanations.effort import affordable_rows, narrowed
from milkspec_models.explanations.inputs import InputCovariance, parts_of
from milkspec_models.explanations.shapley import shap_values
from milkspec_models.model import Model
from milkspec_models.preprocessing.imputation import fill_gaps

_SECONDS = 0.06
_ORDERS = (4, 72)


@dataclass(frozen=True)
class Contribution:
    part: str
    region: str
    amount: float  # the SHAP value, in the unit of what is explained
    deviation: float  # of the part's reading from the average, in standard deviations
    contrast: float  # the same, from what the other parts predict of it


@dataclass(frozen=True)
class TargetExplanation:
    """`base` is the answer for the average training spectrum; the moves take it to `value`."""

    value: float
    base: float
    moves: tuple[Contribution, ...]  # in the order of the inputs

    def largest_first(self) -> list[Contribution]:
        return sorted(self.moves, key=lambda move: -abs(move.amount))


@dataclass(frozen=True)
class Explanation:
    targets: dict[str, TargetExplanation]
    unknown: TargetExplanation | None = None  # of the novelty, if that is above 1
    filled: tuple[str, ...] = ()  # parts with no reading, which were filled in from the others


def explain_row(model: Model, row: Floats) -> Explanation:
    """Say how far each band moved each of one sample's results.

    Args:
        model: A model of amounts.
        row: The sample's inputs, in the model's order, with NaN where one is missing.
    """
    missing, parts = ~np.isfinite(row), parts_of(model.inputs)
    if missing.all():
        raise MilkspecError("The sample has no reading, so there is nothing to explain.")
    rows = fill_gaps(row[None], model.examples)
    with np.errstate(all="ignore"):
        answers = model.program.run(rows)[0]
        is_unknown = not answers[-1] <= 1
        outputs = [*range(0, len(answers) - 1, 3), *([-1] if is_unknown else [])]
        program = narrowed(model.program, outputs)
        orders = int(np.clip(affordable_rows(program, _SECONDS) // len(parts) // 2 * 2, *_ORDERS))
        bases, (values,) = shap_values(program, rows, model.examples, parts, orders)
    if not np.isfinite(values).all():
        raise MilkspecError("The sample is too far out of range to explain: check its readings.")

    covariance = InputCovariance.of(model.examples)
    standard, blocks = covariance.standardise(rows)[0], [list(part.columns) for part in parts]
    levels = [(float(standard[own].mean()), covariance.contrast(standard, own)) for own in blocks]
    explained = []
    for output, base, amounts in zip(outputs, bases, values.T.tolist(), strict=True):
        moves = (
            Contribution(part.name, part.region, amount, *level)
            for part, amount, level in zip(parts, amounts, levels, strict=True)
        )
        explained.append(TargetExplanation(float(answers[output]), float(base), tuple(moves)))
    return Explanation(
        {target.name: explained[at] for at, target in enumerate(model.targets)},
        explained[-1] if is_unknown else None,
        tuple(part.name for part in parts if missing[list(part.columns)].any()),
    )
