"""What a model will do in a queue: how often it stops honest milk, and what dilution it catches."""

from typing import Any

import numpy as np

from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.limits import usual_limits
from milkspec_head import assessment, verdict
from milkspec_head.targets import MILK_TARGET_NAMES, UNUSABLE
from milkspec_models.dilution import WATER
from milkspec_models.model import Model

# Past either of these, more samples are worth their cost.
_MAX_STOPPED_SHARE, _MAX_CAUGHT_PCT = 0.15, 45
_ENOUGH_CANS, _ENOUGH_DILUTED_MILKS = 150, 14


def outlook(model: Model, home: Home | None = None) -> list[str]:
    """Sentences, from the held-out samples and the home's limits. None unless it is of milk."""
    by_name = {target.name: target for target in model.targets}
    if model.is_classifier or not model.training or by_name.keys().isdisjoint(MILK_TARGET_NAMES):
        return []
    if WATER not in by_name:
        return ["It cannot see added water in one tube, because it was trained on no watered milk."]
    if "is_ordinary" not in (held_out := model.training["held_out"]):
        return [
            "It was made by an earlier release, and finds water in honest milk: train it again."
        ]

    limits, targets = usual_limits(home or Home.at(None)), head_targets(model)
    ordinary = np.flatnonzero(held_out["is_ordinary"]).tolist()
    stopped = sum(_is_stopped(model, row, targets, limits) for row in ordinary)
    sentences = [
        f"It will stop about {100 * stopped / len(ordinary):.0f} in 100 unwatered milks for a "
        f"retest or the lab ({stopped} of {len(ordinary)} in the test, counting any that are truly "
        "below a limit)."
        if ordinary
        else "Its table had no unwatered milk, so how often it stops honest milk is not known."
    ]
    water = next(target for target in targets if target["name"] == WATER)
    caught_pct = verdict.caught_pct(water, limits.get(WATER, {}).get("max", 0))
    is_blind = water["grade"] == UNUSABLE
    sentences.append(
        "It cannot see added water in one tube."
        if is_blind
        else (
            f"One tube is caught nine times in ten from about {caught_pct} % added water. Less "
            "water is found only by the supplier screen, over several deliveries."
        )
    )
    stops_many = stopped > _MAX_STOPPED_SHARE * len(ordinary)
    if is_blind or stops_many or caught_pct > _MAX_CAUGHT_PCT or len(ordinary) < _ENOUGH_CANS:
        sentences.append(_advice(model, len(ordinary), stops_many))
    return sentences


def _is_stopped(
    model: Model, row: int, targets: list[dict[str, Any]], limits: dict[str, Any]
) -> bool:
    outputs = [
        target.figures["held_out"][part][row]
        for target in model.targets
        for part in ("predicted", "low", "high")
    ]
    outputs = np.array([*outputs, model.training["held_out"]["novelty"][row]], float).tolist()
    readings, is_unknown = assessment.readings_of(outputs, targets, {})
    findings = verdict.compare(readings, targets, limits, False)
    return is_unknown or verdict.verdict_of(findings) != verdict.PASS


def _advice(model: Model, ordinary: int, stops_many: bool) -> str:
    labels, groups = model.example_labels()
    diluted = len(np.unique(groups[labels[WATER] > 0]))
    wanted = []
    if ordinary < _ENOUGH_CANS:
        wanted.append("read 200 ordinary cans from many suppliers, which need no lab")
    if diluted < _ENOUGH_DILUTED_MILKS:
        wanted.append(f"dilute {_ENOUGH_DILUTED_MILKS - diluted} more milks, by up to half")
    if wanted:
        return f"To do better, {', and '.join(wanted)}. Then train again."
    if stops_many:
        return "Check that the limits suit this milk, and send 10 more ordinary milks to the lab."
    return "It has enough samples, so check the tube holder, the white standard and the stirring."
