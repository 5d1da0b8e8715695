"""limits.toml, checked and turned into the form that a head keeps."""

import hashlib
import json
import re
import tomllib
from typing import Any, NoReturn, cast

from milkspec_head.entries import COMMANDS
from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Limits, TargetLimits
from milkspec_head.rules import USUAL_MILKS, are_numbers
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.wording import folded

FORMAT = 1
MAX_BYTES = 100_000
MAX_MILK_KINDS = 6  # with every limit, they still fit a board's largest message

_MILK_KIND = re.compile(r"[^\W\d_][^\s*.,;:]{0,19}")  # an operator types it between stars
_KEYS = ("min", "max", "resolution")
# A limit outside these is in another unit or has lost its sign, and would fail every farmer.
_PLAUSIBLE = {"density_g_ml": (0.9, 1.2), "freezing_point_c": (-1.0, 0.0)}
_PLAUSIBLE_PCT = (0.0, 100.0)


def parse_limits(content: bytes, name: str) -> Limits:
    """`name` is for refusals."""
    if len(content) > MAX_BYTES:
        raise MilkspecError(f"{name} is past the limit of {MAX_BYTES // 1000} kB.")
    try:
        text = folded(content.decode("utf-8-sig"))
        tables = tomllib.loads(text)
    except UnicodeError:
        raise MilkspecError(f"{name} is not UTF-8 text: save it again as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise MilkspecError(
            f"{name} cannot be read: {error}. Write each limit like this: min = 3.2"
        ) from error
    return _Reader(name, text).limits(tables)


def plausible_range(target: str) -> tuple[float, float]:
    return _PLAUSIBLE.get(target, _PLAUSIBLE_PCT)


class _Reader:
    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._lines = text.split("\n")

    def limits(self, tables: dict[str, Any]) -> Limits:
        version, milk = tables.pop("format", FORMAT), tables.pop("milk", None)
        if type(version) is not int:
            self._refuse(("format",), f"write format = {FORMAT}, with no quotation marks")
        if version != FORMAT:
            raise MilkspecError(f"{self._name} is in a newer format: upgrade milkspec.")
        targets = {n: self._limit((n,), t, {}) for n, t in tables.items() if n in MILK_TARGET_NAMES}
        kinds = {n: self._kind(n, t, targets) for n, t in tables.items() if n not in targets}
        if not targets:
            raise MilkspecError(
                f"{self._name} has no limits, so all milk would go to the lab: add a table such "
                "as [fat_pct], or delete the file to start again from the presets."
            )
        details: dict[str, Any] = {"targets": targets}
        if milk is not None:
            if milk not in (*USUAL_MILKS, *kinds):
                self._refuse(("milk",), "milk must be cow, buffalo, mixed or a kind with a table")
            details["milk"] = milk
        if kinds:
            details["kinds"] = {milk or USUAL_MILKS[0]: {}} | kinds
        if len(details.get("kinds", ())) > MAX_MILK_KINDS:
            raise MilkspecError(f"{self._name} has more than {MAX_MILK_KINDS} kinds of milk.")
        # Without kinds, hash only the targets, so that the IDs in stored results still match.
        named = json.dumps(details if len(details) > 1 else targets, sort_keys=True)
        return cast(Limits, {"id": hashlib.sha256(named.encode()).hexdigest()[:8]} | details)

    def _kind(self, kind: str, tables: Any, shared: TargetLimits) -> TargetLimits:
        """Only the limits in which this kind differs."""
        known = ", ".join(MILK_TARGET_NAMES)
        if not isinstance(tables, dict) or tables.keys() & _KEYS:
            self._refuse((kind,), f"{kind} is not one of {known}")
        if not (kind.isprintable() and _MILK_KIND.fullmatch(kind)) or kind in COMMANDS:
            self._refuse((kind,), "name a kind of milk with one word, such as buffalo")
        for name in tables.keys() - MILK_TARGET_NAMES:
            self._refuse((kind, name), f"{name} is not one of {known}")
        return {n: self._limit((kind, n), t, shared.get(n, {})) for n, t in tables.items()}

    def _limit(
        self, where: tuple[str, ...], given: Any, shared: dict[str, float]
    ) -> dict[str, float]:
        table = f"[{'.'.join(where)}]"
        limit = shared | given if isinstance(given, dict) else {}
        for key, value in limit.items():
            if key not in _KEYS:
                self._refuse((*where, key), f"{key} is not one of {', '.join(_KEYS)}")
            if not are_numbers([value]):
                self._refuse((*where, key), f"{key} needs a plain number, with no quotation marks")
        if len(limit) < 2 or limit.get("resolution", 0) <= 0:
            self._refuse(where, f"{table} needs `min` or `max`, and a `resolution` above 0")
        least, most = plausible_range(where[-1])
        if not least <= limit.get("min", least) <= limit.get("max", most) <= most:
            self._refuse(where, f"{table} needs `min` below `max`, both from {least:g} to {most:g}")
        return limit

    def _refuse(self, where: tuple[str, ...], problem: str) -> NoReturn:
        """The TOML reader gives no positions, so this looks for each part of the key in turn."""
        line = 0
        for part in where:
            found = re.compile(rf"^[^#]*(?<!\w){re.escape(part)}[\"']?\s*[]=.]")
            line = next(
                (n for n in range(line, len(self._lines)) if found.match(self._lines[n])), line
            )
        raise MilkspecError(f"In {self._name}, line {line + 1}: {problem}.")
