"""The head's own test of a check sample. The host applies the run rules, which need history."""

from milkspec_head.assessment import in_steps
from milkspec_head.targets import MILK_TARGETS, UNUSABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.assessment import Readings

# A healthy head exceeds 3 SEP by chance about once a year for each target checked daily.
ACTION_SEP = 4


def is_controlled(target: "dict[str, Any]", limits: "dict[str, Any]") -> bool:
    """Whether a failed check of this target stops the intake: it is measured and has a limit."""
    is_measured = target["grade"] != UNUSABLE and not target.get("range_only")
    return target["name"] in limits and is_measured


def past_action_limit(
    readings: "Readings",
    expected: "dict[str, float]",
    targets: "list[dict[str, Any]]",
    limits: "dict[str, Any]",
) -> "list[tuple[str, float, float]]":
    """The name, reading and known value of each target that puts the head on hold at once."""
    missed = []
    for target in targets:
        reading, known = readings[target["name"]], expected.get(target["name"])
        if not reading or known is None or not is_controlled(target, limits):
            continue
        value, wanted, limit = (
            in_steps(x, target["decimals"]) for x in (reading[0], known, ACTION_SEP * target["sep"])
        )
        if abs(value - wanted) > limit:
            missed.append((target["name"], reading[0], known))
    return missed


def miss_in_words(name: str, value: float, known: float) -> str:
    for target, label, unit, decimals in MILK_TARGETS:
        if target == name:
            form = "{:." + str(decimals) + "f} " + unit
            return f"{label} read {form.format(value)}, but should be {form.format(known)}"
    return f"{name} read {value:g}, but should be {known:g}"
