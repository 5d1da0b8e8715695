"""The limits as the fields of a form. Saving them keeps the file's comments and its other keys."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

from milkspec.fleet.home import Home
from milkspec.fleet.limits import milk_kinds, note_sent_to_all, read_limits
from milkspec.fleet.limits_file import parse_limits, plausible_range
from milkspec.output.quantities import Quantity
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Limits
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.atomic import write_atomically

_CHECKED_MARK = "limits-checked"
_SIDES = ("min", "max")
# For a limit that the file did not have.
_RESOLUTIONS = dict(zip(MILK_TARGET_NAMES, (0.4, 0.2, 0.3, 0.001, 0.02, 4.0), strict=True))


@dataclass(frozen=True)
class LimitField:
    kind: str
    """Of milk. Empty for the limits that hold unless a kind has its own."""
    quantity: Quantity
    own: Mapping[str, float]
    inherited: Mapping[str, float]
    """What holds for a side that is left empty."""

    def name(self, side: str) -> str:
        return ".".join(filter(None, (self.kind, self.quantity.name, side)))


def limits_are_checked(home: Home) -> bool:
    return (home.path / _CHECKED_MARK).exists()


def limits_edition(home: Home) -> str:
    read_limits(home)  # which starts the file from the presets
    return hashlib.sha256(home.limits_file.read_bytes()).hexdigest()[:12]


def limit_fields(home: Home) -> dict[str, list[LimitField]]:
    """By the kind of milk."""
    shared, document = read_limits(home)["targets"], _document(home).unwrap()
    kinds = {name: each for name, each in document.items() if isinstance(each, dict)}
    kinds = {"": shared} | {name: each for name, each in kinds.items() if name not in shared}
    return {
        kind: [
            LimitField(
                kind, Quantity.of(name, 0), own.get(name, {}), shared.get(name, {}) if kind else {}
            )
            for name in MILK_TARGET_NAMES
        ]
        for kind, own in kinds.items()
    }


def save_limits(home: Home, form: Mapping[str, Any]) -> Limits:
    """Save the form and return the limits. Its `edition` detects changes made meanwhile."""
    if form.get("edition") != limits_edition(home):
        raise MilkspecError("The limits have changed since this page was opened: reload it.")
    document = _document(home)
    for kind, fields in limit_fields(home).items():
        for field in fields:
            _set(document[kind] if kind else document, field, _typed_limit(field, form))
    usual, *others = milk_kinds(home)
    if form.get("milk") in others:
        document["milk"] = form["milk"]
        document.setdefault(usual, {})  # which stays a kind, though it is no longer assumed
    text = tomlkit.dumps(document)
    if document.keys().isdisjoint(MILK_TARGET_NAMES):
        raise MilkspecError("Give at least one limit, or the heads have nothing to judge by.")
    parse_limits(text.encode(), "limits.toml")
    write_atomically(home.limits_file, text)
    (home.path / _CHECKED_MARK).touch()
    note_sent_to_all(home, limits := read_limits(home))
    return limits


def _document(home: Home) -> Any:
    text = home.limits_file.read_text("utf-8-sig")
    document = tomlkit.parse(text)
    # The file may be typed in any letter case, and is read in lower case.
    return document if document == (lower := tomlkit.parse(text.lower())) else lower


def _typed_limit(field: LimitField, form: Mapping[str, Any]) -> dict[str, float]:
    label = f"{field.quantity.label} of {field.kind} milk" if field.kind else field.quantity.label
    texts = {side: str(form.get(field.name(side), "")).strip() for side in _SIDES}
    try:
        typed = {s: float(t.replace(",", ".").replace("−", "-")) for s, t in texts.items() if t}
    except ValueError:
        raise MilkspecError(f"{label}: write a number, or leave the box empty.") from None
    least, most = plausible_range(field.quantity.name)
    if not all(least <= value <= most for value in typed.values()):
        raise MilkspecError(f"{label}: write a number from {least:g} to {most:g}.")
    if typed.get("min", least) > typed.get("max", most):
        raise MilkspecError(f"{label}: the lower limit is above the upper one.")
    return typed


def _set(tables: Any, field: LimitField, typed: Mapping[str, float]) -> None:
    target = field.quantity.name
    if not typed:
        tables.pop(target, None)
        return
    if target not in tables:
        tables[target] = tomlkit.inline_table() if field.kind else tomlkit.table()
    limit = tables[target]
    for side in _SIDES:
        if side not in typed:
            limit.pop(side, None)
        elif limit.get(side) != typed[side]:
            limit[side] = typed[side]
    if "resolution" not in limit:
        limit["resolution"] = field.inherited.get("resolution", _RESOLUTIONS[target])
