"""The topics, and the shapes of what goes in to and out of a head.

docs/reference/mqtt.md describes them.
"""

from milkspec_head.errors import refusal
from milkspec_head.sensor.spectrum import mean_counts, reflectance, spread_counts
from milkspec_head.targets import MILK_TARGET_NAMES, MILK_TARGETS
from milkspec_head.verdict import reason_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from milkspec_head.assessment import Readings

SCHEMA = 1
PREFIX = "milkspec"
INBOUND_TOPICS = ("command", "model/+")
SENSOR_ACTIONS = ("measure", "reference")

SAMPLE = "sample"  # a delivery, which gets a verdict
CHECK = "check"  # a milk of known values, which tests the head
CALIBRATION = "calibration"  # a spectrum to train on

MAX_ID_CHARACTERS = 40
MAX_LITRES = 100_000
KEEP_A_SAMPLE = "Keep a sample of this milk for the lab."

# The journal and boot that made a record, that boot's first record, and the boot before it.
ORIGIN_FIELDS = ("journal", "boot", "boot_first", "previous_boot")

# Journals hold positions in these, so their order is part of the format.
_STORED_CODES = ("within", "coarse", "low", "high", "near", "unmeasured", "old", "likely")
_STORED_NAMES = ("",) + MILK_TARGET_NAMES


def topic_of(head: str, topic: str) -> str:
    return f"{PREFIX}/{head}/{topic}"


def command_topic(action: str) -> str:
    return "model/" + action if action in ("offer", "chunk", "commit") else "command"


def sample_details(request: "dict[str, Any]") -> "dict[str, Any]":
    """What the operator said about the sample, checked."""
    details = {"kind": request.get("kind", SAMPLE)}
    if details["kind"] not in (SAMPLE, CHECK, CALIBRATION):
        raise refusal("The kind must be sample, check or calibration.")
    for key in ("supplier", "sample_id", "milk", "delivery"):
        text = request.get(key)
        details[key] = text.strip() if isinstance(text, str) else text
        if text is not None and not is_id(details[key]):
            raise refusal(f"An ID must be 1 to {MAX_ID_CHARACTERS} printable characters.")
    details["milk"] = details["milk"] and details["milk"].lower()
    litres = details["litres"] = request.get("litres")
    if litres is not None and not (type(litres) in (int, float) and 0 < litres <= MAX_LITRES):
        raise refusal(f"Litres must be above 0 and at most {MAX_LITRES}.")
    retest_of = details["retest_of"] = request.get("retest_of")
    if retest_of is not None and type(retest_of) is not int:
        raise refusal("A retest must name the first result by its number.")
    return details


def is_id(text: object) -> bool:
    return (
        isinstance(text, str)
        and 0 < len(text) <= MAX_ID_CHARACTERS
        and all(32 <= ord(c) < 127 or 160 <= ord(c) < 0xD800 or ord(c) > 0xDFFF for c in text)
    )


def stored_readings(readings: "Readings", targets: "list[dict[str, Any]]") -> "dict[str, Any]":
    """Readings as the journal keeps them: in whole steps, which take the least flash."""
    steps: list[int | None] = []
    for target in targets:
        scale = 10 ** target["decimals"]
        reading = readings[target["name"]]
        steps += [round(x * scale) for x in reading] if reading else [None] * 3
    return {
        "targets": [[t["name"], t["decimals"]] for t in targets],
        "steps": steps,
        "range_only": [t["name"] for t in targets if t.get("range_only")],
    }


def stored_findings(findings: list[str]) -> "list[int | str]":
    """Encode the usual findings as small numbers. As text they would be a quarter of a record."""
    stored: list[int | str] = []
    for finding in findings:
        code, _, name = finding.partition(":")
        if code in _STORED_CODES and name in _STORED_NAMES:
            stored.append(8 * _STORED_CODES.index(code) + _STORED_NAMES.index(name))
        else:
            stored.append(finding)
    return stored


def result_of(record: "dict[str, Any]", head: str, journal_id: str) -> "dict[str, Any]":
    """The result message for a journal record, with its derived fields filled in."""
    result = dict(record)
    result.update(schema=SCHEMA, head=head, journal=journal_id, values={}, intervals={})
    result.update(zip(ORIGIN_FIELDS, result.pop("origin", ())))
    steps = result.pop("steps")
    for i, (name, decimals) in enumerate(result.pop("targets")):
        reading = [step / 10**decimals for step in steps[3 * i : 3 * i + 3] if step is not None]
        result["values"][name] = reading[0] if reading else None
        result["intervals"][name] = reading[1:] or None
    result["findings"] = [
        f"{_STORED_CODES[f // 8]}:{_STORED_NAMES[f % 8]}".rstrip(":") if isinstance(f, int) else f
        for f in record["findings"]
    ]
    result["reason"] = reason_of(result["findings"])
    measurement = record["measurement"]
    result["measurement"] = dict(
        measurement,
        mean=[round(count, 1) for count in mean_counts(measurement)],
        spread=[round(count, 1) for count in spread_counts(measurement)],
        reflectance=[round(r, 6) for r in reflectance(measurement, record["reference"])],
    )
    return result


def fault_notice(fault: list[str], head: str, names: list[str]) -> "dict[str, Any]":
    """What `latest` holds after a fault, so that no dashboard keeps the last farmer's numbers."""
    return {
        "schema": SCHEMA,
        "head": head,
        "sequence": None,
        "supplier": None,
        "values": {name: None for name in names},  # noqa: C420 (MicroPython may lack fromkeys)
        "verdict": None,
        "fault": fault[0],
        "reason": fault[1],
    }


def summary_of(result: "Mapping[str, Any]") -> str:
    """A result in words, for a terminal."""
    known = {target[0]: target for target in MILK_TARGETS}
    names = [name for name, _, _, _ in MILK_TARGETS if name in result["values"]]
    figures = []
    for name in names + sorted(name for name in result["values"] if name not in known):
        value = result["values"][name]
        _, label, unit, decimals = known.get(name, (name, name, "", None))
        form = "{:g}" if decimals is None else "{:." + str(decimals) + "f}"
        shown = result["intervals"][name] if name in result.get("range_only", ()) else [value]
        text = "–" if value is None else f"{' to '.join(map(form.format, shown))} {unit}".rstrip()
        figures.append(f"{label} {text}")
    who = result["supplier"] or result["sample_id"] or "no ID"
    outcome = (result["verdict"] or result["kind"]).replace("_", " ").upper()
    flags = f" [{', '.join(result['flags'])}]" if result["flags"] else ""
    lines = [f"{result['head']} #{result['sequence']} {who}: {outcome}{flags}"]
    lines += [", ".join(figures), result["reason"]]
    if first := result.get("first_verdict"):
        was = first.replace("_", " ")
        lines.append(f"This is a retest of #{result['retest_of']}. The first test said: {was}.")
    if "lab_sample_wanted" in result["flags"]:
        lines.append(KEEP_A_SAMPLE)
    return "\n  ".join(line for line in lines if line)
