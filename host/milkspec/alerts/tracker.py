"""One head's supplier screen and each supplier's standing, with their saved form."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from milkspec.alerts.checkpoints import Stream
from milkspec.records.record import Record
from milkspec.records.standings import Alert, Outcome, Standing
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.supplier_screen import Assessment, Directions, SupplierScreen

_FORMAT = b"1"
_STANDINGS = TypeAdapter(dict[str, Standing])
_LISTED_FOR = timedelta(days=30)  # after a supplier's last delivery


class Can(NamedTuple):
    delivery: int
    time: datetime
    supplier: str
    milk: str | None
    reflectance: list[float]
    """Before any transfer, which would put a jump in every supplier's history."""


class Tracker:
    def __init__(
        self, stream: Stream, directions: Directions, state: bytes | None, usual_milk: str
    ) -> None:
        """Raises MilkspecError if the state is from another release, or for other bands."""
        self._stream, self._usual_milk = stream, usual_milk
        self._bands = [WAVELENGTHS_NM.index(int(nm)) for nm in directions.wavelengths_nm]
        self._standings: dict[str, Standing] = {}
        self._screen = SupplierScreen(directions)
        if state is None:
            return
        try:
            version, standings, screen = zlib.decompress(state).split(b"\n", 2)
            self._standings = _STANDINGS.validate_json(standings)
        except (zlib.error, ValueError):
            version = b""
        if version != _FORMAT:
            raise MilkspecError("The saved state of the supplier screen cannot be used.")
        self._screen = SupplierScreen.from_bytes(screen, directions)

    @property
    def standings(self) -> list[Standing]:
        return list(self._standings.values())

    def to_bytes(self) -> bytes:
        parts = _FORMAT, _STANDINGS.dump_json(self._standings), self._screen.to_bytes()
        return zlib.compress(b"\n".join(parts), 1)

    def add_shift(self, cans: Sequence[Can]) -> list[Standing]:
        """Return each can's standing."""
        if not cans:
            return []
        keys = [self._key(can) for can in cans]
        bands = np.array([can.reflectance for can in cans])[:, self._bands]
        found = zip(keys, cans, self._screen.add_shift(keys, bands), strict=True)
        after = [self._follow(key, can, assessment) for key, can, assessment in found]
        since = cans[-1].time - _LISTED_FOR
        self._standings = {key: s for key, s in self._standings.items() if s.time >= since}
        return after

    def add_lab_result(
        self, of: Record, finding_on: Callable[[Alert], tuple[Outcome, str] | None]
    ) -> None:
        """Call it after the sample's own shift."""
        standing = self._standings.get(key := self._key(of))
        if not standing or not standing.alert or not (found := finding_on(standing.alert)):
            return
        outcome, finding = found
        standing = replace(standing, outcome=outcome, finding=finding)
        if outcome == "cleared":
            self._screen.clear(key)
            standing = replace(standing, alert=None, since=None, evidence=0.0)
        self._standings[key] = standing

    def _follow(self, key: str, can: Can, found: Assessment) -> Standing:
        before = self._standings.get(key)
        standing = Standing(
            **self._stream._asdict(),
            supplier=can.supplier,
            milk=can.milk,
            time=can.time,
            evidence=found.evidence,
            alert=found.alert,
            since=can.time if found.alert else None,
            deliveries=found.deliveries,
            change_pct=found.change_pct,
            is_lifelong=found.is_lifelong,
        )
        if before and (before.alert or not found.alert):  # only a new alert needs a new sample
            since = before.since if found.alert else None
            standing = replace(
                standing, since=since, outcome=before.outcome, finding=before.finding
            )
        self._standings[key] = standing
        return standing

    def _key(self, of: Can | Record) -> str:
        """Cow's milk after buffalo's would look watered, so each kind has its own history."""
        return f"{of.supplier}\t{of.milk or self._usual_milk}"
