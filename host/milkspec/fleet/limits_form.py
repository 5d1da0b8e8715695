"""The limits as the fields of a form. Saving them keeps the file's comments and its other keys."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from milkspec.fleet.home import Home
from milkspec.fleet.limits import note_sent_to_all, read_limits
from milkspec.fleet.limits_file import parse_limits
from milkspec.quantities import Quantity
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.atomic import write_atomically

_CHECKED_MARK = "limits-checked"
_SIDES = ("min", "max")
# For a limit that the file did not have.
_RESOLUTIONS = dict(zip(MILK_TARGET_NAMES, (0.4, 0.2, 0.3, 0.001, 0.02, 4.0), strict=True))


@dataclass(frozen=True)
class LimitField:
    key: str
    """The form's fields are `KEY.min` and `KEY.max`."""
    quantity: Quantity
    min: float | None
    max: float | None


def limits_are_checked(home: Home) -> bool:
    return (home.path / _CHECKED_MARK).exists()


def limits_edition(home: Home) -> str:
    read_limits(home)  # which starts the file from the presets
    return hashlib.sha256(home.limits_file.read_bytes()).hexdigest()[:12]


def limit_fields(home: Home) -> dict[str, list[LimitField]]:
    """By the kind of milk."""
    tables = read_limits(home)["targets"]
    return {
        "": [
            LimitField(name, Quantity.of(name, 0), *map(tables.get(name, {}).get, _SIDES))
            for name in MILK_TARGET_NAMES
        ]
    }


def save_limits(home: Home, form: Mapping[str, Any]) -> dict[str, Any]:
    """Return them as a head takes them. `form` has the `edition` that it was filled in from."""
    if form.get("edition") != limits_edition(home):
        raise MilkspecError("The limits have changed since this page was opened: reload it.")
    document: Any = tomlkit.parse(home.limits_file.read_text("utf-8-sig"))
    for field in limit_fields(home)[""]:
        given = {side: _number(field, str(form.get(f"{field.key}.{side}", ""))) for side in _SIDES}
        _set(document, field.quantity.name, given)
    text = tomlkit.dumps(document)
    parse_limits(text.encode(), "the limits")
    write_atomically(home.limits_file, text)
    (home.path / _CHECKED_MARK).touch()
    note_sent_to_all(home, limits := read_limits(home))
    return limits


def _number(field: LimitField, text: str) -> float | None:
    if not text.strip():
        return None
    try:
        if math.isfinite(number := float(text.replace(",", ".").replace("−", "-"))):
            return number
    except ValueError:
        pass
    raise MilkspecError(f"{field.quantity.label}: write a number, or leave the box empty.")


def _set(tables: Any, target: str, given: Mapping[str, float | None]) -> None:
    if all(value is None for value in given.values()):
        tables.pop(target, None)
        return
    tables.setdefault(target, {"resolution": _RESOLUTIONS[target]})
    for side, value in given.items():
        if value is None:
            tables[target].pop(side, None)
        elif tables[target].get(side) != value:
            tables[target][side] = value
