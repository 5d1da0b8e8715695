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
UNDECIDED = "undecided"  # a finding: a pass that is not shown as green

# A miss is how far an interval's middle is past its limit, in hundredths of half its width. So
# from 100 the whole interval is outside. These send under 1 in 100 sound milks to the lab.
_RETEST_MISS, _LAB_MISS = 100, 180
_FAT_SHARE_PCT = 60  # of its miss, when added to another
_FAT = "fat_pct"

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
    "within": (PASS, "Nothing is clearly outside the limits."),
    UNDECIDED: (PASS, "The model is too rough to judge this milk."),
    "catches": (None, "One test finds added water only from about {} %."),
    "coarse": (None, "Measured only roughly: {}."),
    "unmeasured": (None, "Not measured: {}."),
    "old": (None, "Read the white standard: the reference is old."),
    "off": (None, "Far from the check sample's known value: {}."),
}


def compare(
    readings: "Readings", targets: "list[dict[str, Any]]", limits: "dict[str, Any]", is_retest: bool
) -> list[str]:
    """The findings against each limit, which has `min` or `max`, and `resolution`.

    It works in whole steps, so that a Pi and a board agree on a tie.
    """
    findings, remarks, misses, is_judged = [], [], {}, False
    for target in targets:
        name = target["name"]
        if name not in limits or not readings.get(name):
            continue
        value, low, high = (in_steps(x, target["decimals"]) for x in readings[name] or ())
        limit = {key: in_steps(x, target["decimals"]) for key, x in limits[name].items()}
        least, most = limit.get("min", low), limit.get("max", high)
        below, above = 2 * least - low - high, low + high - 2 * most
        miss = 100 * max(below, above) // max(high - low, 1)
        is_fine = high - low <= 2 * limit["resolution"]
        is_judged = is_judged or is_fine or miss <= -100
        if not least <= value <= most and is_fine:
            findings.append(("still_near:" if is_retest else "near:") + name)
        elif "catches_pct" in target and not is_fine:
            is_judged = True
            remarks.append(f"catches:{caught_pct(target, limits[name].get('max', 0))}")
        elif miss > -100 and not is_fine and not target.get("range_only"):
            remarks.append("coarse:" + name)
        misses[name] = miss, "low" if below > above else "high"
    findings = _missed(misses, is_retest) or findings
    if not findings:
        findings = ["unjudged" if not misses else "within" if is_judged else UNDECIDED] + remarks
    return findings + ["unmeasured:" + name for name in sorted(limits) if name not in misses]


def caught_pct(water: "dict[str, Any]", limit_pct: float) -> int:
    """The dilution from which one tube goes to the lab nine times in ten, to the nearest 5 %."""
    return (int(water["catches_pct"]) + int(limit_pct) + 2) // 5 * 5


def _missed(misses: "dict[str, tuple[int, str]]", is_retest: bool) -> list[str]:
    """Water thins the fat and the rest together, so misses of both add up to more evidence."""
    fat = misses.get(_FAT, (0, ""))[0]
    rest = max([0] + [miss for name, (miss, _) in misses.items() if name != _FAT])
    worst = max(fat, rest, rest + fat * _FAT_SHARE_PCT // 100)
    if worst <= _RETEST_MISS:
        return []
    findings = []
    for name, (miss, side) in sorted(misses.items()):
        if miss > _RETEST_MISS and (is_retest or worst > _LAB_MISS):
            findings.append(f"{side}:{name}")
        elif 3 * miss >= worst:
            findings.append(("still_likely:" if is_retest else "likely:") + name)
    return findings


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
