"""What an operator scans or types, at a head or in the console, as a request to the head."""

from milkspec_head.errors import refusal
from milkspec_head.messages import CHECK
from milkspec_head.targets import MILK_TARGET_NAMES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMMANDS = ("retest", "new", "white", "setup", "check", "help")

_DIGITS = "0123456789"


def usage() -> str:
    return (
        "Scan or type the supplier's ID. Add litres or a kind of milk like this: "
        "F017*12.5*buffalo. To test the same can again, also in a dispute: F017*retest, or "
        "*retest 41 for result 41. *check measures the check sample. *white reads the white "
        "standard."
    )


def asks_for_help(text: str) -> bool:
    return text.strip().strip("* ").lower() in ("help", "?")


def parse_entry(text: str) -> "dict[str, Any]":
    """Parse an entry into the keys that it gives. `retest` or `new` sets `is_retest`."""
    parts = [part.strip() for part in text.split("*")]
    if asks_for_help(parts[0]):
        raise refusal(usage())
    if parts[0].lower() in COMMANDS:
        raise refusal(f"Put a star before it, like this: *{parts[0].lower()}")
    entry: dict[str, Any] = {"action": "measure"}
    if parts[0]:
        entry["supplier"] = parts[0]
    value: Any
    for part in parts[1:]:
        words = part.split() or [""]
        word = words[0].lower()
        if word in ("white", "setup", "check", "help"):
            if len(parts) > 2 or parts[0] or word == "help":
                raise refusal(usage())
            is_check = word == "check"
            return (
                _check(words[1:])
                if is_check
                else {"action": "reference", "set_up": word == "setup"}
            )
        if word in ("retest", "new"):
            key, value = "is_retest", word == "retest"
            if len(words) > 1:
                number = "".join(words[1:]).lstrip("#")
                if word == "new" or len(words) > 2 or len(number) > 9 or number.strip(_DIGITS):
                    raise refusal(usage())
                entry["retest_of"] = int("0" + number)
        elif word[:1] in _DIGITS + ".,-+":  # also true of an empty word
            key, value = "litres", parse_litres(part)
        else:
            key, value = "milk", part.lower()
        if key in entry:
            raise refusal(usage())
        if value is not None:
            entry[key] = value
    return entry


def parse_litres(text: str) -> "Any":
    """The number, or None for an empty text."""
    text = text.strip().rstrip("lL ") or text.strip()
    whole, comma, part = text.partition(",")
    if comma and len(part) == 3:
        raise refusal(f"{whole},{part} can be read two ways: write the litres without a comma.")
    return parse_number(text) if text else None


def parse_number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise refusal("Write the amount as a number, such as 12.5.")


def _check(words: list[str]) -> "dict[str, Any]":
    """Parse words such as `A7 fat=4.1 snf=8.6`. The name and the values are both optional."""
    expected = {}
    for word in words:
        label, equals, number = word.lower().partition("=")
        names = [name for name in MILK_TARGET_NAMES if label == name or label in name.split("_")]
        if equals and len(names) != 1:
            raise refusal("Give the check sample's values like this: *check A7 fat=4.1 snf=8.6")
        if equals:
            expected[names[0]] = parse_number(number)
    name = " ".join(word for word in words if "=" not in word)
    return {"action": "measure", "kind": CHECK, "sample_id": name or None, "expected": expected}
