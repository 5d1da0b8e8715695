"""Pass, retest or send to lab, from a sample's intervals and the centre's limits.

A finding is a code, with the target after a colon where there is one: `low:fat_pct`.
"""

from milkspec_head.assessment import in_steps
from milkspec_head.targets import MILK_TARGETS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.assessment import Readings

PASS = "pass"
RETEST = "retest"
SEND_TO_LAB = "send_to_lab"

# What each finding calls for, if anything, and its words.
_FINDINGS = {
    "no_model": (SEND_TO_LAB, "The head has no model to judge by."),
    "check_failed": (SEND_TO_LAB, "The head is on hold, so it cannot judge this milk."),
    "not_learnt": (SEND_TO_LAB, "The model has not learnt this kind of milk, so it cannot judge."),
    "unknown": (RETEST, "This is unlike the calibration's milk: check the tube and stir."),
    "still_unknown": (SEND_TO_LAB, "This is unlike the calibration's milk, on a retest too."),
    "drifted": (RETEST, "The sensor has warmed or cooled: read the white standard, then retest."),
    "low": (SEND_TO_LAB, "Below the limit: {}."),
    "high": (SEND_TO_LAB, "Above the limit: {}."),
    "likely": (RETEST, "Probably outside the limit: {}."),
    "still_likely": (SEND_TO_LAB, "Probably outside the limit, on a retest too: {}."),
    "near": (RETEST, "Too near the limit to tell: {}."),
    "still_near": (SEND_TO_LAB, "Too near the limit to tell, on a retest too: {}."),
    "unjudged": (SEND_TO_LAB, "The model measures nothing that has a limit."),
    "within": (PASS, "No limit is seen to be missed."),
    "coarse": (None, "The model is too coarse to judge, short of a gross miss: {}."),
    "unmeasured": (None, "Not measured: {}."),
    "old": (None, "Read the white standard: the reference is old."),
    "off": (None, "Far from the check sample's known value: {}."),
}


def compare(
    readings: "Readings", targets: "list[dict[str, Any]]", limits: "dict[str, Any]", is_retest: bool
) -> list[str]:
    """The findings against each limit, which has `min` or `max`, and `resolution`."""
    decimals = {target["name"]: target["decimals"] for target in targets}
    findings = []
    for name in sorted(limits):
        code = "unmeasured"
        if reading := readings.get(name):
            limit = {key: in_steps(x, decimals[name]) for key, x in limits[name].items()}
            code = _compare([in_steps(x, decimals[name]) for x in reading], limit, is_retest)
        if code:
            findings.append(f"{code}:{name}")
    if verdict_of(findings) is None:
        findings.insert(0, "within" if any(readings.get(name) for name in limits) else "unjudged")
    return findings


def _compare(reading: list[int], limit: dict[str, int], is_retest: bool) -> str:
    """In whole steps, with no division, so that a Pi and a board agree on a tie."""
    value, low, high = reading
    least, most = limit.get("min", low), limit.get("max", high)
    width = high - low
    if least <= low and high <= most:
        return ""
    if high < least or low > most:
        # One sound milk in twenty has a 90 % interval that misses on this side, and few miss
        # by half as much again; the others get a second tube before they cost a farmer anything.
        if is_retest or 4 * max(least - high, low - most) > width:
            return "low" if high < least else "high"
        return "likely"
    # Such an interval straddles the limit for sound milk too, so only a value far out counts.
    if width > 2 * limit["resolution"]:
        if 2 * max(least - value, value - most) <= max(high - value, value - low):
            return "coarse"
        return "still_likely" if is_retest else "likely"
    if not is_retest:
        return "near"
    return "" if least <= value <= most else "still_near"


def verdict_of(findings: list[str]) -> "str | None":
    """The gravest that any finding calls for."""
    called_for = [_FINDINGS[finding.split(":")[0]][0] for finding in findings]
    for verdict in (SEND_TO_LAB, RETEST, PASS):
        if verdict in called_for:
            return verdict
    return None


def reason_of(findings: list[str]) -> str:
    """A sentence for each kind of finding, those behind the verdict first."""
    labels = {target[0]: target[1] for target in MILK_TARGETS}
    parts = [finding.partition(":") for finding in findings]
    sentences = []
    for verdict in (SEND_TO_LAB, RETEST, PASS, None):
        for code in sorted({code for code, _, _ in parts if _FINDINGS[code][0] == verdict}):
            names = [labels.get(name, name) for other, _, name in parts if other == code]
            sentences.append(_FINDINGS[code][1].format(", ".join(names)))
    return " ".join(sentences)
