"""What the host has told a head to judge by: limits, an adjustment, a hold, and whom to sample."""

import math

from milkspec_head import documents
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import FaultError, fault_of, refusal
from milkspec_head.messages import is_id
from milkspec_head.suppliers import supplier_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Limits, Storage, TargetLimits
    from milkspec_head.slots import Slots

NOT_TRANSFERRED = "Model {} has not been transferred to this head."
USUAL_MILKS = ("cow", "buffalo", "mixed")
MAX_LAB_SAMPLES = 100

_DOCUMENT = "rules.json"


class Rules:
    """The stored rules, of which any may be missing.

    `adjustment` is `{id, model, targets: {name: [slope, bias]}, bands}`, where `bands` is null
    or has `[below, own, above, bias]` for each band.
    `hold` says why the head may not judge milk, until somebody clears it.
    `lab_samples` is `{id, suppliers}`: those whose milk the lab should see.
    `were_stored` says that there must be a document, so that a missing one is a lost one.
    """

    def __init__(
        self,
        storage: "Storage",
        enrolled_limits: "Limits",
        slots: "Slots",
        were_stored: bool,
    ) -> None:
        self._slots = slots
        self._storage = storage
        self._enrolled_limits = enrolled_limits
        hold = "The head lost its limits and adjustment: send them again, then clear this hold."
        lost: dict[str, Any] = {"hold": hold, "limits_lost": True}
        self._stored = documents.load(storage, _DOCUMENT, if_damaged=lost)
        if not self._stored:
            self._stored = lost if were_stored else {"hold": None}
            try:
                documents.save(storage, _DOCUMENT, self._stored)
            except OSError:
                pass  # the head reports its storage as it boots

    @property
    def limits(self) -> "Limits":
        return self._stored.get("limits") or self._enrolled_limits

    @property
    def hold(self) -> "str | None":
        """Why the head may not judge milk, or None.

        A model from another head needs a calibration transfer, as does any new model on a head that
        has had one. That hold is not stored, so it ends by itself after a transfer or a rollback.
        """
        hold: str | None = self._stored.get("hold")
        model_id, adjustment = self._slots.live_id, self._stored.get("adjustment") or {}
        accepted = (None, adjustment.get("model"), self._stored.get("untransferred"))
        is_needed = adjustment.get("bands") or (
            self._slots.live and self._slots.live.needs_transfer
        )
        if not hold and is_needed and model_id not in accepted:
            return NOT_TRANSFERRED.format(model_id)
        return hold

    @property
    def lab_samples_id(self) -> "str | None":
        return (self._stored.get("lab_samples") or {}).get("id")

    def wants_lab_sample(self, supplier: "str | None") -> bool:
        wanted = self._stored.get("lab_samples")
        return bool(supplier and wanted and f" {supplier_key(supplier)} " in wanted["keys"])

    def adjustment_for(self, model_id: "str | None") -> "dict[str, Any]":
        """An adjustment corrects one model's errors, and would add to any other's."""
        adjustment = self._stored.get("adjustment")
        return adjustment if adjustment and adjustment["model"] == model_id else {}

    @property
    def last_check(self) -> "list[Any]":
        """The name and known values of the last check sample, for a check with no host."""
        return self._stored.get("last_check") or [None, None]

    def remember_check(self, name: "str | None", expected: "dict[str, float]") -> None:
        if self.last_check != [name, expected]:
            self._stored["last_check"] = [name, expected]
            documents.save(self._storage, _DOCUMENT, self._stored)

    def put_on_hold(self, reason: str) -> None:
        self._stored["hold"] = reason  # first, so that it holds even if the flash is full
        try:
            documents.save(self._storage, _DOCUMENT, self._stored)
        except OSError as error:
            fault = fault_of(error)
            raise FaultError(fault.code, f"{reason} {fault}")

    def change(self, changes: "dict[str, Any]") -> None:
        stored = dict(self._stored)
        if changes.get("hold", "") is None and self.hold and not stored.get("hold"):
            stored["untransferred"] = self._slots.live_id  # somebody accepts the model as is
        checks: dict[str, Any] = {"limits": _limits, "adjustment": _adjustment, "hold": _hold}
        for key, is_valid in dict(checks, lab_samples=_lab_samples).items():
            if key in changes:
                if changes[key] is not None and not is_valid(changes[key]):
                    raise refusal(f"The head cannot use the {key} it was sent.")
                stored[key] = changes[key]
        if wanted := changes.get("lab_samples"):
            # One string takes a fifth of the heap that a list would, and no key has a space.
            keys = " ".join(supplier_key(supplier) for supplier in wanted["suppliers"])
            stored["lab_samples"] = {"id": wanted["id"], "keys": f" {keys} "}
        if stored.get("limits_lost") and not stored.get("limits") and not stored["hold"]:
            raise refusal("The head has lost its limits: send them before you clear the hold.")
        documents.save(self._storage, _DOCUMENT, stored)
        self._stored = stored


def milk_kinds(limits: "Limits") -> list[str]:
    """The kinds of milk that an operator may name, with the one that is assumed first."""
    usual = limits.get("milk", USUAL_MILKS[0])
    return [usual] + [kind for kind in sorted(limits.get("kinds") or USUAL_MILKS) if kind != usual]


def limits_for(limits: "Limits", milk: "str | None") -> "TargetLimits":
    """Each target's limit for that kind of milk."""
    return dict(
        limits["targets"], **limits.get("kinds", {}).get(milk or limits.get("milk", ""), {})
    )


def are_numbers(values: "Any") -> bool:
    return all(type(value) in (int, float) and math.isfinite(value) for value in values)


def _limits(limits: "Limits") -> bool:
    kinds = limits.get("kinds", {})
    return all(is_id(name) for name in [limits["id"]] + milk_kinds(limits)) and all(
        are_numbers(limit.values()) and "resolution" in limit and ("min" in limit or "max" in limit)
        for targets in [limits["targets"]] + list(kinds.values())
        for limit in targets.values()
    )


def _lab_samples(wanted: "dict[str, Any]") -> bool:
    suppliers = wanted["suppliers"]
    is_bounded = isinstance(suppliers, list) and len(suppliers) <= MAX_LAB_SAMPLES
    return is_bounded and all(is_id(text) for text in suppliers + [wanted["id"]])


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
