"""The home's limits: the editable file, a copy of each set sent, and per-head exceptions."""

import json
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from milkspec.fleet.home import Home, load_private, save_private
from milkspec.fleet.limits_file import FORMAT, MAX_BYTES, parse_limits
from milkspec_head import rules
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Limits, TargetLimits
from milkspec_models.atomic import write_atomically

_ASSIGNMENTS = "limits-sent.json"
_PRESETS = files(__package__).joinpath("limits.toml")


def read_limits(home: Home, path: Path | None = None) -> Limits:
    """By default the home's, which start from the presets. A copy is kept by ID, for audits."""
    if path is None and not home.limits_file.exists():
        home.private_folder()
        write_atomically(home.limits_file, _PRESETS.read_text("utf-8"))
    limits = _parse(path or home.limits_file)
    kept = home.private_folder("limits") / f"{limits['id']}.json"
    write_atomically(kept, json.dumps({"format": FORMAT, **limits}))
    return limits


def milk_kinds(home: Home) -> list[str]:
    """The kinds that the home's limits know, with the one that is assumed first."""
    return rules.milk_kinds(_present_or_presets(home))


def usual_limits(home: Home) -> TargetLimits:
    """Each target's limit for the kind of milk that is assumed. It writes nothing to the home."""
    return rules.limits_for(_present_or_presets(home), None)


def kept_limits(home: Home, limits_id: str, milk: str | None = None) -> TargetLimits:
    """Each target's limit for that kind of milk, in the set that a head or a result names."""
    return rules.limits_for(_kept(home, limits_id), milk)


def kept_or_present_limits(home: Home, limits_id: str, milk: str | None = None) -> TargetLimits:
    """As `kept_limits`, or the home's present ones if that set was sent from another home."""
    try:
        return kept_limits(home, limits_id, milk)
    except MilkspecError:
        return rules.limits_for(read_limits(home), milk)


def own_limits(home: Home, head: str) -> Limits | None:
    """The limits that were sent to this head alone, if any."""
    limits_id = _assignments(home).get("own", {}).get(head)
    return _kept(home, limits_id) if limits_id else None


def note_sent_to_one(home: Home, head: str, limits: Limits, *, from_other_file: bool) -> bool:
    """Record limits sent to one head. Return whether it keeps them as its own.

    The only head of a home follows the home's file, even when it is sent that file by name.
    """
    sent = _assignments(home)
    own = {name: limits_id for name, limits_id in sent.get("own", {}).items() if name != head}
    shared = sent.get("shared") or home.settings_of(head)["limits"]["id"]
    if limits["id"] != shared and (from_other_file or len(home.heads()) > 1):
        own[head] = limits["id"]
    save_private(home.path / _ASSIGNMENTS, sent | {"own": own})
    return head in own


def note_sent_to_all(home: Home, limits: Limits, ends_own: bool = False) -> None:
    earlier = {} if ends_own else _assignments(home).get("own", {})
    own = {head: limits_id for head, limits_id in earlier.items() if limits_id != limits["id"]}
    save_private(home.path / _ASSIGNMENTS, {"shared": limits["id"], "own": own})


def _assignments(home: Home) -> dict[str, Any]:
    return load_private(home.path / _ASSIGNMENTS)


def _present_or_presets(home: Home) -> Limits:
    with suppress(MilkspecError, OSError):  # sending the file says what is wrong with it
        return _parse(home.limits_file)
    return parse_limits(_PRESETS.read_bytes(), "The preset limits")


def _parse(path: Path) -> Limits:
    with path.open("rb") as file:
        return parse_limits(file.read(MAX_BYTES + 1), str(path))


def _kept(home: Home, limits_id: str) -> Limits:
    folder = home.path / "limits"
    path = next((path for path in folder.glob("*.json") if path.stem == limits_id), None)
    if path is None:
        raise MilkspecError(f"Limits {limits_id} are not in {folder}.")
    try:
        stored = json.loads(path.read_bytes())
        del stored["format"]
        limits: Limits = stored | {"targets": dict(stored["targets"])}
        return limits
    except (ValueError, LookupError, TypeError):
        raise MilkspecError(f"{path} is damaged.") from None
