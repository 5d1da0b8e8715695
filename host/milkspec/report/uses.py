"""The report's opening: what a model can and cannot be used for, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from milkspec.fleet.home import Home
from milkspec.output.quantities import Quantity
from milkspec.report.blocks import Block, Points
from milkspec.report.classes import how_often_right
from milkspec.report.model import NOT_FOR_HEADS, SIMULATED
from milkspec.report.outlook import outlook
from milkspec_models.model import Model, Target
from milkspec_models.wording import listed

_SCREENING_ONLY = "Settling a dispute or judging a supplier: a doubtful result goes to the lab."


def opening(simulated: bool, can: Sequence[str], cannot: Sequence[str]) -> list[Block]:
    """The opening of every report. It always says "screening only", and if it is simulated."""
    sides = [
        Points("It can be used for", can or ["Nothing yet. Add samples, or check the lab values."]),
        Points("It cannot be used for", [*cannot, _SCREENING_ONLY]),
    ]
    return [*[SIMULATED] * simulated, sides]


def uses(model: Model, home: Home | None = None) -> list[Block]:
    if model.is_classifier:
        return _classifier_uses(model)
    can = [_use_of(target) for target in model.targets if target.grade != "unusable"]
    sides = opening(model.simulated, can, list(_misuses(model)))
    return [*sides, *outlook(model, home), *model.training["warnings"]]


def _classifier_uses(model: Model) -> list[Block]:
    can, cannot = list[str](), list[str]()
    for target in model.targets:
        finding = f"{target.name}, graded {target.grade}. {how_often_right(target.figures)}"
        (cannot if target.grade == "unusable" else can).append(finding)
    cannot.append("Classes that it was not trained on: it always answers with one that it knows.")
    return [*opening(model.simulated, can, cannot), NOT_FOR_HEADS, *model.training["warnings"]]


def _use_of(target: Target) -> str:
    quantity, figures = Quantity.of(target.name, target.rmse), target.figures
    low, high = figures["range"]
    span = f"from {quantity.number(low)} to {quantity.amount(high)}"
    if target.is_range_only:
        return f"{quantity.label}, as a wide range that shows heavy watering, {span}."
    sides = [figures["held_out"][side] for side in ("predicted", "reference")]
    errors = np.abs(np.subtract(*np.array(sides, dtype=float)))
    purpose = "as a number" if target.grade == "quantitative" else "to tell high from low"
    return (
        f"{quantity.label}, {purpose}, {span}. "
        f"Nine results in ten are off by {quantity.number(np.nanquantile(errors, 0.9))} or less."
    )


def _misuses(model: Model) -> Iterator[str]:
    def labels(grade: str, is_range_only: bool | None = None) -> str:
        graded = [target for target in model.targets if target.grade == grade]
        chosen = [own for own in graded if is_range_only in (None, own.is_range_only)]
        return listed([Quantity.of(own.name, own.rmse).label for own in chosen])

    if model.simulated:
        yield "Real milk. Train on your own samples first."
    if unusable := labels("unusable"):
        yield f"{unusable}: little or no better than guessing the mean, so a head leaves it out."
    if ranges := labels("screening", is_range_only=True):
        yield f"Measuring {ranges} in unwatered milk: there it is no better than the average."
    if screening := labels("screening", is_range_only=False):
        yield f"Acting on the exact number for {screening}: confirm it in the lab."
    yield "Samples unlike its training samples, or outside the ranges given here."
    if model.inputs.kind == "unstated" and model.inputs.wavelengths_nm:
        yield "Running on a head, until it is trained again with its kind of inputs stated."
    yield "Hygiene, antibiotics or any adulterant that it was not trained on."
