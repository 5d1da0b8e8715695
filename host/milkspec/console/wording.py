"""Codes, numbers and times as an operator reads them."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import NamedTuple

from milkspec.fleet.results import Result
from milkspec.output.quantities import Quantity
from milkspec_head.messages import KEEP_A_SAMPLE
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB
from milkspec_models.wording import counted as counted  # the templates call it from here

VERDICTS = {PASS: "Pass", RETEST: "Retest", SEND_TO_LAB: "Send to lab"}
KINDS = {"sample": "Delivery", "check": "Check", "calibration": "Calibration"}
BOARDS = {"pi": "Raspberry Pi", "pico": "Pico", "esp32": "ESP32"}
MILK = tuple(Quantity.of(name, 0) for name in MILK_TARGET_NAMES)
NO_VALUE = "–"
quantity = Quantity.of

FLAGS = {
    "no_model": "The head had no model.",
    "unknown_sample": "This is unlike the milk that the model learnt from, so no values are given.",
    "check_failed": "The head was on hold. Do not rely on these values.",
    "reference_drifted": "The sensor had warmed or cooled since the white standard was read.",
    "reference_old": "The white standard was due to be read again.",
    "milk_not_learnt": "The model has not learnt this kind of milk, so no values are given.",
    "lab_sample_wanted": KEEP_A_SAMPLE,
}
CANNOT_JUDGE = ("no_model", "check_failed")  # flags with which every milk is sent to the lab
NEEDS = {
    "reference": "Read the white standard.",
    "model": "The head has no model, so it cannot judge milk yet.",
    "check": "The head is on hold, and sends all milk to the lab.",
    "network": "The head is nearly full of unsent results. Connect it to the network.",
}
# The flag that a finding's own words explain.
_FLAG_OF = {"old": "reference_old", "no_model": "no_model", "not_learnt": "milk_not_learnt"}
_NEAR_DAYS = 180  # within which a date needs no year
_CONCERNS = {"low": "low", "high": "high"} | dict.fromkeys(
    ("near", "still_near", "likely", "still_likely"), "doubtful"
)


class Reading(NamedTuple):
    label: str
    value: str
    """Empty if the head gave only a range, or nothing."""
    unit: str
    interval: str
    concern: str


def readings(result: Result) -> list[Reading]:
    """Of a result as its head sent it, milk's own targets first."""
    values = result["values"]
    findings = (finding.partition(":") for finding in result["findings"])
    concerns = {name: _CONCERNS[code] for code, _, name in findings if code in _CONCERNS}
    names = [name for name in MILK_TARGET_NAMES if name in values]
    rows = []
    for name in names + sorted(values.keys() - names):
        ends = result["intervals"].get(name) or ()
        quantity = Quantity.of(name, abs(ends[1] - ends[0]) / 3 if ends else 0)
        measured = None if name in result.get("range_only", ()) else values[name]
        value = "" if measured is None else quantity.number(measured)
        interval = quantity.interval(ends[0], ends[1], is_rough=not value) if ends else ""
        rows.append(Reading(quantity.label, value, quantity.unit, interval, concerns.get(name, "")))
    return rows


def further_flags(result: Result) -> list[str]:
    """Those that a verdict's card does not show in another way."""
    shown = {"lab_sample_wanted", "simulated", *map(_FLAG_OF.get, result["findings"])}
    return [flag for flag in result["flags"] if flag not in shown]


def sentences(text: str) -> list[str]:
    """A number is kept on one line with its percent sign."""
    return re.split(r"(?<=\.) (?=[A-Z])", text.replace(" %", "\N{NO-BREAK SPACE}%"))


def measured_in(rows: Iterable[Mapping[str, float | None]]) -> list[Quantity]:
    """The columns that a table of these values needs."""
    names = {name for row in rows for name, value in row.items() if value is not None}
    return [quantity for quantity in MILK if quantity.name in names]


def number(value: float | None, quantity: Quantity) -> str:
    return NO_VALUE if value is None else quantity.number(value)


def litres(amount: float | None) -> str:
    """With the decimals that were entered, so that rows add up to their total."""
    return f"{amount:,.3f}".removesuffix("0").removesuffix("0") if amount else NO_VALUE


def day(of: date) -> str:
    is_near = abs(of.toordinal() - date.today().toordinal()) < _NEAR_DAYS
    return f"{of.day} {of:%b}" + ("" if is_near else f" {of.year}")


def when(moment: datetime | str | None) -> str:
    """In this computer's time zone."""
    if moment is None:
        return "date unknown"
    aware = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    try:
        local = aware.astimezone()
    except (OverflowError, ValueError):
        return "date unknown"  # a head's clock at one end of the calendar
    return f"{'Today' if local.date() == date.today() else day(local)} {local:%H:%M}"


def in_words(codes: Iterable[str], words: Mapping[str, str]) -> list[str]:
    """A code from a newer head is shown as it is."""
    return [words.get(code, code) for code in codes]
