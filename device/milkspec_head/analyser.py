"""One sample, from lighting it to its record on flash."""

from milkspec_head import assessment, check, messages, verdict
from milkspec_head.errors import FaultError
from milkspec_head.journal import Journal
from milkspec_head.rules import Rules, are_numbers
from milkspec_head.slots import Slots
from milkspec_head.white import WhiteReference

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Clock, Sensor, Storage

WHITE = "white"
_RETEST_WITHIN_US = 600 * 1_000_000


class Analyser:
    """`place` is told of a sample, and fills an emulated holder. It marks records as simulated."""

    def __init__(
        self,
        settings: "dict[str, Any]",
        sensor: "Sensor",
        clock: "Clock",
        storage: "Storage",
        place: "Callable[[dict[str, Any]], None] | None" = None,
    ) -> None:
        self._settings = settings
        self._sensor = sensor
        self._clock = clock
        self._place = place
        self._retest_by_us = 0
        self.simulated = place is not None
        self.journal = Journal(storage, settings["journal_records"])
        self.slots = Slots(storage)
        self.white = WhiteReference(storage, clock)
        self.rules = Rules(storage, settings["limits"], self.slots)

    def check_model(self, inputs: "dict[str, Any]") -> None:
        white = self.white.measurement
        exposure = white["exposure"] if white else self._settings["exposure"]
        assessment.check_inputs(inputs, exposure, self._settings["holder"])

    def read_white(self, set_up: bool = False) -> float:
        if self._place:
            self._place({"kind": WHITE})
        return self.white.read(self._sensor, self._settings["exposure"], set_up)

    def measure(self, request: "dict[str, Any]") -> "dict[str, Any]":
        """Measure what is in the holder. The record that it returns is already on flash."""
        record = messages.sample_details(request)
        record["expected"] = self._expected(request) if record["kind"] == messages.CHECK else None
        record["retest_of"] = self._first_test(record)
        white = self.white.measurement
        if white is None:
            raise FaultError("no_reference", "Read the white standard first.")
        if self.slots.fault and record["kind"] != messages.CALIBRATION:
            raise self.slots.fault
        self.journal.make_room()

        if self._place:
            self._place(record)
        record["measurement"] = self._sensor.measure(white["exposure"])
        record["reference"] = white
        record["time"] = self._clock.utc()
        record["request"] = request.get("id")
        record["holder"] = self._settings["holder"]
        readings, unknown = self._predict(record)
        self._judge(record, readings, unknown)

        self.journal.append(record)
        is_asked = record["verdict"] == verdict.RETEST
        self._retest_by_us = self._clock.now_us() + _RETEST_WITHIN_US if is_asked else 0
        return record

    def _expected(self, request: "dict[str, Any]") -> "dict[str, float]":
        expected = request.get("expected")
        if not isinstance(expected, dict) or not expected or not are_numbers(expected.values()):
            raise FaultError("bad_request", "A check needs the check sample's known values.")
        names = [target["name"] for target in self.slots.live.targets] if self.slots.live else []
        if not any(name in names for name in expected):
            raise FaultError("bad_request", "The live model predicts none of the check's values.")
        return expected

    def _first_test(self, record: "dict[str, Any]") -> "int | None":
        """The result that this one retests: the one named, or one that has just asked for it."""
        named: int | None = record["retest_of"]
        if named is not None and not 0 < named <= self.journal.last:
            raise FaultError("bad_request", f"This head has no result {named} to retest.")
        last = self.journal.newest
        if named is None and last and self._clock.now_us() < self._retest_by_us:
            return self.journal.last if _is_same_milk(last, record) else None
        return named

    def _predict(self, record: "dict[str, Any]") -> "tuple[assessment.Readings, bool]":
        model = self.slots.live
        record["model"] = self.slots.live_id
        adjustment = self.rules.adjustment_for(record["model"])
        record["adjustment"] = adjustment.get("id")
        record["factors"] = None
        readings: assessment.Readings = {}
        unknown = False
        if model:
            self.check_model(model.inputs)  # a new set-up may have changed the exposure
            if model.inputs["kind"] == "calibrated":
                record["factors"] = self._sensor.factory_factors()
            outputs = model.outputs(assessment.model_bands(model.inputs, record, adjustment))
            readings, unknown = assessment.readings_of(outputs, model.targets, adjustment)
        record.update(messages.stored_readings(readings, model.targets if model else []))
        return readings, unknown

    def _judge(
        self, record: "dict[str, Any]", readings: "assessment.Readings", unknown: bool
    ) -> None:
        model = self.slots.live
        is_sample = record["kind"] == messages.SAMPLE
        is_retest = record["retest_of"] is not None
        drifted = self.white.use_for(record)
        old = self.white.is_old() and not drifted

        if drifted:
            findings = ["drifted"]
        elif unknown:
            findings = ["still_unknown" if is_retest else "unknown"]
        elif record["expected"]:
            findings = self._check(readings, record)
        elif not is_sample:
            findings = []
        elif not model:
            findings = ["no_model"]
        elif self.rules.hold:
            findings = ["check_failed"]
        else:
            limits = self.rules.limits["targets"]
            findings = verdict.compare(readings, model.targets, limits, is_retest)

        flags = (
            ("simulated", self.simulated or (model and model.simulated)),
            ("no_model", not model),
            ("unknown_sample", unknown),
            ("check_failed", self.rules.hold),
            ("reference_drifted", drifted),
            ("reference_old", old),
        )
        record["flags"] = [name for name, raised in flags if raised]
        record["findings"] = messages.stored_findings(findings + ["old"] * old)
        record["verdict"] = verdict.verdict_of(findings) if is_sample else None
        record["limits"] = self.rules.limits["id"]

    def _check(self, readings: "assessment.Readings", record: "dict[str, Any]") -> list[str]:
        targets = self.slots.live.targets if self.slots.live else []
        limits = self.rules.limits["targets"]
        missed = check.past_action_limit(readings, record["expected"], targets, limits)
        if missed:
            sample = f"{record['sample_id'] or 'with no name'} (result {self.journal.last + 1})"
            self.rules.put_on_hold(f"Check sample {sample}: {check.miss_in_words(*missed[0])}.")
        return ["off:" + name for name, _, _ in missed]


def _is_same_milk(first: "dict[str, Any]", second: "dict[str, Any]") -> bool:
    """A retest replaces the first test in the totals, so another bottle must not pass for one."""
    if second["kind"] != messages.SAMPLE or first["supplier"] != second["supplier"]:
        return False
    labels = first["sample_id"], second["sample_id"]
    return labels[0] == labels[1] or (first["supplier"] is not None and None in labels)
