"""The editable file of limits, and the form that a head keeps them in."""

import hashlib
import json
import tomllib
from importlib.resources import files
from typing import Any

from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from milkspec_head.rules import are_numbers
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.atomic import write_atomically

FORMAT = 1
_MAX_BYTES = 100_000
# A limit outside these is in another unit or has lost its sign, and would fail every farmer.
_PLAUSIBLE = {"density_g_ml": (0.9, 1.2), "freezing_point_c": (-1.0, 0.0)}
_PLAUSIBLE_PCT = (0.0, 100.0)


def read_limits(home: Home) -> dict[str, Any]:
    """The home's limits, starting from the presets. A copy is kept under their ID, for audits."""
    path = home.limits_file
    if not path.exists():
        home.private_folder()
        write_atomically(path, files(__package__).joinpath("limits.toml").read_text("utf-8"))
    if path.stat().st_size > _MAX_BYTES:
        raise MilkspecError(f"{path} is past the limit of {_MAX_BYTES // 1000} kB.")
    tables = parse_limits(path.read_bytes(), str(path))
    text = json.dumps(tables, sort_keys=True)
    limits = {"id": hashlib.sha256(text.encode()).hexdigest()[:8], "targets": tables}
    kept = home.private_folder("limits") / f"{limits['id']}.json"
    write_atomically(kept, json.dumps({"format": FORMAT} | limits))
    return limits


def kept_limits(home: Home, limits_id: str) -> dict[str, Any]:
    """Each target's limit, in the set that a head or a result names."""
    folder = home.path / "limits"
    path = next((path for path in folder.glob("*.json") if path.stem == limits_id), None)
    if path is None:
        raise MilkspecError(f"Limits {limits_id} are not in {folder}.")
    try:
        return dict(json.loads(path.read_bytes())["targets"])
    except (ValueError, LookupError, TypeError):
        raise MilkspecError(f"{path} is damaged.") from None


def parse_limits(content: bytes, name: str) -> dict[str, Any]:
    """`name` is what a refusal calls the file."""
    try:
        tables = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise MilkspecError(f"{name} is not TOML in UTF-8: {error}.") from error
    if tables.pop("format", FORMAT) != FORMAT:
        raise MilkspecError(f"{name} is in a newer format: upgrade milkspec.")
    for target, limit in tables.items():
        if problem := _problem(target, limit):
            raise MilkspecError(f"In {name}, [{target}] {problem}.")
    return tables


def _problem(name: str, limit: Any) -> str | None:
    if name not in MILK_TARGET_NAMES:
        return f"is not one of {', '.join(MILK_TARGET_NAMES)}"
    keys = set(limit) if isinstance(limit, dict) else set()
    if not {"resolution"} < keys <= {"min", "max", "resolution"}:
        return "needs `resolution`, and `min` or `max` or both, and nothing else"
    if not are_numbers(limit.values()) or limit["resolution"] <= 0:
        return "needs plain numbers, and a resolution above 0"
    least, most = _PLAUSIBLE.get(name, _PLAUSIBLE_PCT)
    if not least <= limit.get("min", least) <= limit.get("max", most) <= most:
        return f"needs `min` below `max`, both between {least:g} and {most:g}"
    return None


def milk_kinds(home: Home) -> list[str]:
    return ["cow", "buffalo", "mixed"]
