"""The report's opening: what a model can and cannot be used for, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from milkspec.quantities import Quantity
from milkspec.report.blocks import Block, Points, percent
from milkspec.report.classes import how_often_right
from milkspec.report.model import NOT_FOR_HEADS
from milkspec_models.model import Model, Target
from milkspec_models.wording import listed

_SIMULATED = "These are simulated samples. Nothing here says how well real ones would be measured."
_SCREENING_ONLY = "Settling a dispute or judging a supplier: a doubtful result goes to the lab."

_RELIABLY = 0.9  # the share of watered samples that must be flagged


def opening(simulated: bool, can: Sequence[str], cannot: Sequence[str]) -> list[Block]:
    """Of every report. Being simulated, and being for screening only, are never left unsaid."""
    sides = [
        Points("It can be used for", can or ["Nothing yet. Add samples, or check the lab values."]),
        Points("It cannot be used for", [*cannot, _SCREENING_ONLY]),
    ]
    return [*[_SIMULATED] * simulated, sides]


def uses(model: Model) -> list[Block]:
    if model.is_classifier:
        return _classifier_uses(model)
    usable = [target for target in model.targets if target.grade != "unusable"]
    can = [line for target in usable for line in _uses_of(target)]
    return [*opening(model.simulated, can, list(_misuses(model))), *model.training["warnings"]]


def _classifier_uses(model: Model) -> list[Block]:
    can, cannot = list[str](), list[str]()
    for target in model.targets:
        finding = f"{target.name}, graded {target.grade}. {how_often_right(target.figures)}"
        (cannot if target.grade == "unusable" else can).append(finding)
    cannot.append("Classes that it did not learn: it always answers with one that it knows.")
    return [*opening(model.simulated, can, cannot), NOT_FOR_HEADS, *model.training["warnings"]]


def _uses_of(target: Target) -> Iterator[str]:
    quantity, figures = Quantity.of(target.name, target.rmse), target.figures
    low, high = figures["range"]
    sides = [figures["held_out"][side] for side in ("predicted", "reference")]
    errors = np.abs(np.subtract(*np.array(sides, dtype=float)))
    purpose = "as a number" if target.grade == "quantitative" else "to tell high from low"
    yield (
        f"{quantity.label}, {purpose}, from {quantity.number(low)} to {quantity.amount(high)}. "
        f"Nine results in ten are off by {quantity.number(np.nanquantile(errors, 0.9))} or less."
    )
    if (least_pct := _least_detected_pct(target)) is not None:
        alarms = figures["false_alarm_rate"]
        yield (
            f"Flagging milk with {least_pct:.0f} % added water or more, nine times in ten. "
            + (
                "False alarms are unknown, as no undiluted milk was tested."
                if alarms is None
                else f"It also flags {percent(alarms)} of undiluted milk."
            )
        )


def _misuses(model: Model) -> Iterator[str]:
    def labels(grade: str) -> str:
        return listed(
            [Quantity.of(t.name, t.rmse).label for t in model.targets if t.grade == grade]
        )

    if model.simulated:
        yield "Real milk. Train on your own samples first."
    if unusable := labels("unusable"):
        yield f"{unusable}: little or no better than guessing the mean, and withheld by a head."
    if screening := labels("screening"):
        yield f"Acting on the exact number for {screening}: confirm it in the lab."
    for target in model.targets:
        if target.figures.get("detection") and target.grade != "unusable":
            least_pct = _least_detected_pct(target)
            amount = "added water" if least_pct is None else f"less than {least_pct:.0f} % water"
            yield f"Ruling out {amount}: it was not shown to catch that reliably."
    yield "Samples unlike those that it learnt from, or outside the ranges given here."
    if model.inputs.kind == "unstated" and model.inputs.wavelengths_nm:
        yield "Running on a head, until it is trained with --inputs to say what its bands are."
    yield "Hygiene, antibiotics or any adulterant that it was not trained on."


def _least_detected_pct(target: Target) -> float | None:
    """The least added water from which every level that was tested is reliably flagged."""
    least_pct = None
    for level in reversed(target.figures.get("detection", [])):
        if level["rate"] < _RELIABLY:
            break
        least_pct = level["from_pct"]
    return least_pct
