"""What the host has told a head to judge by: limits, an adjustment, and a hold."""

import math

from milkspec_head import documents
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import FaultError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Storage
    from milkspec_head.slots import Slots

NOT_TRANSFERRED = "Model {} has not been transferred to this head."
_DOCUMENT = "rules.json"


class Rules:
    """`limits` is `{id, targets: {name: {min, max, resolution}}}`.

    `adjustment` is `{id, model, targets: {name: [slope, bias]}, bands}`, where `bands` is null
    or has `[below, own, above, bias]` for each band.
    `hold` says why the head may not judge milk, until somebody clears it.
    """

    def __init__(
        self, storage: "Storage", enrolled_limits: "dict[str, Any]", slots: "Slots"
    ) -> None:
        self._slots = slots
        self._storage = storage
        self._enrolled_limits = enrolled_limits
        lost = {"hold": "The head lost its limits and adjustment: send them again."}
        self._stored = documents.load(storage, _DOCUMENT, if_damaged=lost)

    @property
    def limits(self) -> "dict[str, Any]":
        return self._stored.get("limits") or self._enrolled_limits

    @property
    def hold(self) -> "str | None":
        """A head's optics need a transfer under any model, but each transfer serves only one.

        That hold is not stored, so it ends with its cause: at a transfer or a rollback.
        """
        hold: str | None = self._stored.get("hold")
        model_id, adjustment = self._slots.live_id, self._stored.get("adjustment") or {}
        accepted = (None, adjustment.get("model"), self._stored.get("untransferred"))
        if not hold and adjustment.get("bands") and model_id not in accepted:
            return NOT_TRANSFERRED.format(model_id)
        return hold

    def adjustment_for(self, model_id: "str | None") -> "dict[str, Any]":
        """An adjustment corrects one model's errors, and would add to any other's."""
        adjustment = self._stored.get("adjustment")
        return adjustment if adjustment and adjustment["model"] == model_id else {}

    def put_on_hold(self, reason: str) -> None:
        self._stored["hold"] = reason  # first, so that it holds even if the flash is full
        try:
            documents.save(self._storage, _DOCUMENT, self._stored)
        except OSError:
            raise FaultError("storage_full", f"{reason} The head's storage is full too.")

    def change(self, changes: "dict[str, Any]") -> None:
        stored = dict(self._stored)
        if changes.get("hold", "") is None and self.hold and not stored.get("hold"):
            stored["untransferred"] = self._slots.live_id  # somebody accepts it as it is
        for key, is_valid in (("limits", _limits), ("adjustment", _adjustment), ("hold", _hold)):
            if key in changes:
                if changes[key] is not None and not is_valid(changes[key]):
                    raise FaultError("bad_request", f"The head cannot use the {key} it was sent.")
                stored[key] = changes[key]
        documents.save(self._storage, _DOCUMENT, stored)
        self._stored = stored


def are_numbers(values: "Any") -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _limits(limits: "dict[str, Any]") -> bool:
    return isinstance(limits["id"], str) and all(
        are_numbers(limit.values()) and "resolution" in limit and ("min" in limit or "max" in limit)
        for limit in limits["targets"].values()
    )


def _adjustment(adjustment: "dict[str, Any]") -> bool:
    bands = adjustment.get("bands") or []
    lines = adjustment["targets"].values()
    return (
        isinstance(adjustment["id"], str)
        and isinstance(adjustment["model"], str)
        and len(bands) in (0, len(WAVELENGTHS_NM))
        and all(len(weights) == 4 and are_numbers(weights) for weights in bands)
        and all(len(line) == 2 and are_numbers(line) and line[0] > 0 for line in lines)
    )


def _hold(reason: object) -> bool:
    return isinstance(reason, str)
