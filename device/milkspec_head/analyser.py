"""Measures one sample, judges it, and stores its record on flash."""

from milkspec_head import assessment, check, messages, verdict
from milkspec_head.deliveries import Deliveries
from milkspec_head.errors import FaultError, refusal
from milkspec_head.journal import Journal
from milkspec_head.rules import Rules, are_numbers, limits_for, milk_kinds
from milkspec_head.slots import Slots
from milkspec_head.suppliers import UsualMilks
from milkspec_head.white import WhiteReference

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Clock, Sensor, Settings, Storage

WHITE = "white"


class Analyser:
    """Measures and judges samples.

    `place` is for an emulated head: it puts each sample in the holder, and its presence marks
    records as simulated.
    """

    def __init__(
        self,
        settings: "Settings",
        sensor: "Sensor",
        clock: "Clock",
        storage: "Storage",
        place: "Callable[[dict[str, Any]], None] | None" = None,
    ) -> None:
        self._settings = settings
        self._sensor = sensor
        self._clock = clock
        self._place = place
        self._booted_us = clock.now_us()
        self.simulated = place is not None
        self.journal = Journal(storage, settings["journal_records"])
        self.slots = Slots(storage)
        self.white = WhiteReference(storage, clock)
        self.deliveries = Deliveries(storage, self.journal, clock)
        self.usual_milks = UsualMilks(storage)
        were_stored = self.journal.has_booted_before or _shows_rules(self.journal.newest, settings)
        self.rules = Rules(storage, settings["limits"], self.slots, were_stored)
        self.storage_error = self.journal.save()  # last: it records that the rules were saved

    def uptime_s(self) -> int:
        return (self._clock.now_us() - self._booted_us) // 1_000_000

    def check_model(self, inputs: "dict[str, Any]") -> None:
        white = self.white.measurement
        exposure = white["exposure"] if white else self._settings["exposure"]
        assessment.check_inputs(inputs, exposure, self._settings["holder"])

    def read_white(self, set_up: bool = False) -> float:
        if self._place:
            self._place({"kind": WHITE})
        return self.white.read(self._sensor, self._settings["exposure"], set_up)

    def measure(
        self, request: "dict[str, Any]", retest_chosen: "Callable[[], int | None] | None" = None
    ) -> "dict[str, Any]":
        """Measure what is in the holder. The record that it returns is already on flash.

        `retest_chosen` is asked after the reading, so that nobody waits for a second tap.
        """
        record = messages.sample_details(request)
        if record["supplier"] and not record["milk"] and record["retest_of"] is None:
            record["milk"] = self.usual_milks.of(record["supplier"])
        kinds = milk_kinds(self.rules.limits)
        if record["milk"] and record["milk"] not in kinds:
            raise refusal(f"There are no limits for {record['milk']} milk: use {', '.join(kinds)}.")
        self.deliveries.identify(record)
        record["expected"] = None
        if record["kind"] == messages.CHECK:
            self._expect(record, request.get("expected"))
        white = self.white.measurement
        if white is None:
            raise FaultError("no_reference", "Read the white standard first.")
        if self.slots.fault and record["kind"] != messages.CALIBRATION:
            raise self.slots.fault
        self.journal.make_room()

        if self._place:
            about = {"journal": self.journal.id, "sequence": self.journal.last + 1}
            self._place(dict(record, time=self._clock.utc(), poured=request.get("poured"), **about))
        record["measurement"] = self._sensor.measure(white["exposure"])
        if retest_chosen and (number := retest_chosen()):
            record["retest_of"], record["delivery"] = number, None
            self.deliveries.identify(record)
        record["reference"] = white
        record["time"] = self._clock.utc()
        record["uptime_s"] = self.uptime_s()
        record["request"] = request.get("id")
        record["holder"] = self._settings["holder"]
        is_untrained_milk = self._is_untrained_milk(record)
        readings, unknown = self._predict(record, is_untrained_milk)
        self._judge(record, readings, unknown, is_untrained_milk)

        self.journal.append(record)
        self.deliveries.note(record)
        return record

    def _expect(self, record: "dict[str, Any]", expected: "Any") -> None:
        """Fill in a check's known values.

        With none given, reuse the last check's: no host needed.
        """
        name, known = self.rules.last_check
        if not expected and record["sample_id"] in (None, name):
            record["sample_id"], expected = name, known
        if not isinstance(expected, dict) or not expected or not are_numbers(expected.values()):
            raise refusal(
                "Give the check sample's known values once, like this: *check A7 fat=4.1 snf=8.6"
            )
        names = [target["name"] for target in self.slots.live.targets] if self.slots.live else []
        if not any(name in names for name in expected):
            raise refusal("The live model predicts none of the check's values.")
        self.rules.remember_check(record["sample_id"], expected)
        record["expected"] = expected

    def _is_untrained_milk(self, record: "dict[str, Any]") -> bool:
        """Whether the model was not trained on this kind of milk. Unnamed is the default kind."""
        model, limits = self.slots.live, self.rules.limits
        milk = record["milk"] or limits.get("milk")
        if not model or not milk or record["kind"] == messages.CHECK:
            return False
        learnt = model.inputs.get("milks") or [""]
        return not (milk in learnt or ("" in learnt and milk == milk_kinds(limits)[0]))

    def _predict(
        self, record: "dict[str, Any]", is_untrained_milk: bool
    ) -> "tuple[assessment.Readings, bool]":
        model = self.slots.live
        record["model"] = self.slots.live_id
        adjustment = self.rules.adjustment_for(record["model"])
        record["adjustment"] = adjustment.get("id")
        record["factors"] = None
        readings: assessment.Readings = {}
        unknown = False
        if model and is_untrained_milk:
            readings = {target["name"]: None for target in model.targets}
        elif model:
            self.check_model(model.inputs)  # a new set-up may have changed the exposure
            if model.inputs["kind"] == "calibrated":
                record["factors"] = self._sensor.factory_factors()
            outputs = model.outputs(assessment.model_bands(model.inputs, record, adjustment))
            readings, unknown = assessment.readings_of(outputs, model.targets, adjustment)
        record.update(messages.stored_readings(readings, model.targets if model else []))
        return readings, unknown

    def _judge(
        self,
        record: "dict[str, Any]",
        readings: "assessment.Readings",
        unknown: bool,
        is_untrained_milk: bool,
    ) -> None:
        model = self.slots.live
        is_sample = record["kind"] == messages.SAMPLE
        is_retest = record["retest_of"] is not None
        drifted = self.white.use_for(record)
        old = self.white.is_old() and not drifted

        if is_untrained_milk and is_sample:
            findings = ["not_learnt"]
        elif drifted:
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
            limits = limits_for(self.rules.limits, record["milk"])
            findings = verdict.compare(readings, model.targets, limits, is_retest)

        flags = (
            ("simulated", self.simulated or (model and model.simulated)),
            ("no_model", not model),
            ("unknown_sample", unknown),
            ("check_failed", self.rules.hold),
            ("reference_drifted", drifted),
            ("reference_old", old),
            ("milk_not_learnt", is_untrained_milk),
            ("lab_sample_wanted", is_sample and self.rules.wants_lab_sample(record["supplier"])),
        )
        record["flags"] = [name for name, raised in flags if raised]
        record["findings"] = messages.stored_findings(findings + ["old"] * old)
        record["verdict"] = verdict.verdict_of(findings) if is_sample else None
        record["limits"] = self.rules.limits["id"]

    def _check(self, readings: "assessment.Readings", record: "dict[str, Any]") -> list[str]:
        targets = self.slots.live.targets if self.slots.live else []
        limits = limits_for(self.rules.limits, None)
        missed = check.past_action_limit(readings, record["expected"], targets, limits)
        if missed:
            sample = f"{record['sample_id'] or 'with no name'} (result {self.journal.last + 1})"
            self.rules.put_on_hold(f"Check sample {sample}: {check.miss_in_words(*missed[0])}.")
        return ["off:" + name for name, _, _ in missed]


def _shows_rules(record: "dict[str, Any] | None", settings: "Settings") -> bool:
    """Whether a record was judged by rules that were sent to the head after its enrolment."""
    if not record:
        return False
    is_held = "check_failed" in record["flags"]
    return bool(is_held or record["adjustment"] or record["limits"] != settings["limits"]["id"])
