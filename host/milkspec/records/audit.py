"""Checks that a stored result is what its head signed, and matches its raw counts."""

import json
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal

from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.key_history import all_signers
from milkspec.fleet.limits import kept_limits
from milkspec.fleet.model_store import pushed_model
from milkspec.fleet.results import Result
from milkspec.records.adjustments import find_adjustment
from milkspec.records.first_release import first_release_findings
from milkspec.records.record import UNSOUND_FLAGS, Arrival, Record
from milkspec.records.replay import reading_in, replay
from milkspec.records.settling import DETAILS, edited_details
from milkspec.records.store import Store
from milkspec_head import assessment, verdict
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import SAMPLE
from milkspec_models.model import Model
from milkspec_models.model.file import model_id

# With any of these the head does not look at the limits.
_UNJUDGED_FLAGS = UNSOUND_FLAGS | {"no_model"}
_AS_SENT = (
    *("head", "journal", "sequence", "kind", "sample_id", "retest_of", "expected"),
    *("verdict", "reason", "flags", "model", "adjustment"),
)


@dataclass(frozen=True)
class AuditOutcome:
    outcome: Literal["agrees", "differs", "unchecked"]
    detail: str
    readings: "assessment.Readings"
    """As recomputed here."""


class Auditor:
    def __init__(self, home: Home, store: Store) -> None:
        self._home = home
        self._store = store
        self._signers = cache(partial(all_signers, home))
        self._model = lru_cache(8)(self._load_model)
        self._adjustment = lru_cache(64)(partial(find_adjustment, store))
        self._limits = lru_cache(64)(partial(kept_limits, home))

    def audit(self, record: Record, payload: bytes) -> AuditOutcome:
        """`payload` is the record's own, from `Store.payload` or `Store.with_payloads`."""
        signers = self._signers(record.head) if record.verified else []
        if not signers:
            return AuditOutcome("unchecked", "No head that was ever enrolled here signed it.", {})
        if not payload:
            return AuditOutcome("differs", "Its stored message is damaged.", {})
        if not any(signer.is_genuine("result", payload) for signer in signers):
            return AuditOutcome("differs", "It was altered after its head signed it.", {})
        result = json.loads(payload)
        differences = _edits(record, result, Arrival(result, payload, verified=True).row())
        differences += self._delivery_edits(record)
        readings: assessment.Readings = {}
        try:
            if result["model"]:
                model, _ = self._model(result["model"])
                again = replay(model, result, self._adjustment(result["adjustment"]))
                readings, differences = again.readings, differences + again.differences
            differences += self._misjudgements(result)
        except MilkspecError as error:
            outcome: Literal["differs", "unchecked"] = "differs" if differences else "unchecked"
            return AuditOutcome(outcome, " ".join([*differences, str(error)]), readings)
        except (ArithmeticError, LookupError, ValueError):
            differences.append("It is signed, but no head could have computed it.")
        return AuditOutcome("differs" if differences else "agrees", " ".join(differences), readings)

    def _delivery_edits(self, record: Record) -> list[str]:
        if record.delivery is None:
            return []
        with self._store.reading() as connection:
            names = edited_details(connection, record.delivery, record.id)
        return [
            f"The delivery's {name} is not what its tests and corrections give." for name in names
        ]

    def _misjudgements(self, result: Result) -> list[str]:
        """Check the verdict against the head's own readings: a recomputed one may cross a limit."""
        if result["kind"] != SAMPLE:
            return []
        findings = result["findings"]
        if _UNJUDGED_FLAGS.isdisjoint(result["flags"]):
            readings = {name: reading_in(result, name) for name in result["values"]}
            is_retest = result["retest_of"] is not None
            _, targets = self._model(result["model"])
            limits = self._limits(result["limits"], result.get("milk"))
            findings = verdict.compare(readings, targets, limits, is_retest)
            if "uptime_s" not in result:
                findings = first_release_findings(readings, limits, is_retest)
        ours = verdict.verdict_of(findings)
        if ours == result["verdict"]:
            return []
        return [f"The verdict works out as {ours}, not {result['verdict']}."]

    def _load_model(self, name: str) -> tuple[Model, list[dict[str, Any]]]:
        model = pushed_model(self._home, name)
        if model_id(model) != name:
            raise MilkspecError(f"{self._home.model_file(name)} holds another model.")
        return model, head_targets(model)


def _edits(record: Record, result: Result, row: dict[str, Any]) -> list[str]:
    """Where the stored columns differ from the signed message, and the `row` that it makes."""
    names = [name for name in _AS_SENT if getattr(record, name) != result.get(name)]
    derived = ("source", "sound", "undecided")
    names += [name for name in derived if getattr(record, name) != row[name]]
    names += ["range_only"] * (";".join(record.range_only) != row["range_only"])
    names += ["time"] * (record.time != row["head_time"] and not record.time_is_estimate)
    for name in DETAILS:
        # The first release gave a retest that lacked them those of its first test.
        is_inherited = result.get(name) is None and result["retest_of"] is not None
        is_edited = getattr(record, f"entered_{name}") != row[f"entered_{name}"]
        names += [name] * (is_edited and not is_inherited)
    for name, value in record.values.items():
        stored = None if value is None else [value, *(record.intervals[name] or ())]
        names += [name] * (stored != reading_in(result, name))
    return [f"The stored {name} is not what the head signed." for name in names]
