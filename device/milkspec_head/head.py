"""The head's main loop: runs commands and button presses in turn, and publishes the results."""

from binascii import a2b_base64, unhexlify

from milkspec_head import messages
from milkspec_head.command_auth import CommandAuth
from milkspec_head.deliveries import chosen_retest, question_about
from milkspec_head.errors import FaultError, fault_of, refusal
from milkspec_head.outbox import Outbox
from milkspec_head.rules import milk_kinds
from milkspec_head.signing import Signer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    from milkspec_head.analyser import Analyser
    from milkspec_head.interfaces import Settings, Transport, WallClock
    from milkspec_head.panel import Panel

    Message: TypeAlias = dict[str, Any]

_STATUS_US = 2_000_000  # how often the status is checked for changes that come with time


class Head:
    def __init__(
        self,
        settings: "Settings",
        analyser: "Analyser",
        clock: "WallClock",
        transports: "list[Transport]",
        panel: "Panel | None" = None,
    ) -> None:
        self._settings = settings
        self._analyser = analyser
        self._journal = journal = analyser.journal
        self._clock = clock
        self._panel = panel
        self._signer = Signer(unhexlify(settings["key"]))
        self._auth = CommandAuth(
            self._signer, settings["max_message_bytes"], journal, clock, self._act
        )
        self._outboxes = [
            Outbox(transport, journal, self._send_record, settings["window"])
            for transport in transports
        ]
        self._fault = analyser.slots.fault
        if analyser.storage_error:
            self._fault = fault_of(analyser.storage_error)
        if self._fault:
            journal.note_fault(self._fault)
        self._faulted: str | None = None  # the supplier who got no result
        self._published_status: Message = {}
        self._status_due_us = self._status_progress = 0
        self._cached_result: Message | None = None
        self._is_clock_confirmed = False

    def step(self) -> bool:
        """Do what is waiting. Return whether there was anything, as more may follow at once."""
        try:
            busy = self._serve_panel()
            for outbox in self._outboxes:
                busy |= self._serve_transport(outbox)
            self._cached_result = None
            self._send_status(busy)
        except MemoryError:
            # The host repeats its command, and the outbox its record, after garbage collection.
            self._free_heap()
            return True
        return busy

    def status(self) -> "Message":
        return self._full_status(self._state())

    def _full_status(self, state: "Message") -> "Message":
        """Add the fields that change all the time, or are too large to keep for comparing."""
        analyser = self._analyser
        offers = analyser.deliveries.open_retests()
        return dict(
            state, time=self._clock.utc(), uptime_s=analyser.uptime_s(), open_retests=offers
        )

    def _state(self) -> "Message":
        analyser, journal = self._analyser, self._journal
        model_id, white = analyser.slots.live_id, analyser.white.measurement
        has_room = journal.backlog < journal.capacity
        if self._fault and self._fault.code == "journal_full" and has_room:
            self._fault = None
        fault, faulted = self._fault or analyser.slots.fault, self._fault and self._faulted
        needs = (
            ("reference", analyser.white.is_old()),
            ("model", not model_id),
            ("check", analyser.rules.hold),
            ("network", journal.backlog > journal.capacity * 0.8),
        )
        state = {
            "schema": messages.SCHEMA,
            "head": self._settings["head"],
            "board": self._settings["board"],
            "needs": [need for need, lacking in needs if lacking],
            "fault": fault and {"code": fault.code, "reason": str(fault), "supplier": faulted},
            "hold": analyser.rules.hold,
            "model": model_id,
            "previous_model": analyser.slots.previous_id,
            "adjustment": analyser.rules.adjustment_for(model_id).get("id"),
            "limits": analyser.rules.limits["id"],
            "reference_time": white and white["time"],
            "exposure": white and white["exposure"],
            "ageing_pct": analyser.white.ageing_pct,
            "milks": milk_kinds(analyser.rules.limits),
            "usual_milks": analyser.usual_milks.id,
            "lab_samples": analyser.rules.lab_samples_id,
            "open_retests": analyser.deliveries.open_numbers(),
            "first_sequence": journal.first,
            "last_sequence": journal.last,
            "backlog": journal.backlog,
            "clock_set": self._clock.utc() is not None,
            "clock_synchronised": self._clock.is_synchronised(),
            "refused": self._auth.refused,
            "simulated": analyser.simulated,
        }
        state.update(zip(messages.ORIGIN_FIELDS, journal.origin))
        return state

    def _serve_panel(self) -> bool:
        request = self._panel.poll(self._analyser.white.is_old()) if self._panel else None
        if request is None or not self._panel:
            return False
        question = question_about(request, self._analyser.deliveries.open_retests())
        if question:
            self._panel.ask(question, request)
            return True
        self._free_heap()
        try:
            self._operate(request)
        except FaultError:
            pass  # the panel has shown it, and no host is waiting for a reply
        self._auth.note_panel_use()
        return True

    def _serve_transport(self, outbox: Outbox) -> bool:
        busy = False
        for topic, payload, retained in outbox.transport.receive():
            self._serve_host(outbox.transport, topic, payload, retained)
            busy = True
        if outbox.has_reconnected():
            self._published_status, self._status_due_us = {}, 0
            self._send_latest(outbox.transport)
        return outbox.pump() or busy

    def _serve_host(self, transport: "Transport", topic: str, payload: bytes, kept: bool) -> None:
        reply = self._auth.answer(topic, payload, kept)
        if reply is None:
            return
        # Added only now: replies are cached, and a board's heap is too small to cache these.
        if "status" in reply:
            reply["status"] = self.status()
        if "sequence" in reply and (record := self._journal.get(reply["sequence"])):
            reply["result"] = self._result(record)
        self._publish(transport, "reply", reply)

    def _act(self, command: "Message") -> "Message":
        action, slots = command["action"], self._analyser.slots
        if command.get("unix_s"):
            self._set_clock(command["unix_s"], bool(command.get("set_clock")))
        for key, value in command.get("expect", {}).items():
            if self.status()[key] != value:
                what = key.replace("_", " ")
                raise FaultError("changed", f"The head's {what} has changed, so nothing was done.")
        if action not in ("status", "resend"):
            self._free_heap()
        if action in messages.SENSOR_ACTIONS:
            return self._operate(command)
        if action == "offer":
            self._analyser.check_model(command["manifest"]["inputs"])
            return {"received": slots.offer(command["manifest"], self._journal.bytes_to_grow())}
        if action == "chunk":
            return {"received": slots.receive(command["offset"], a2b_base64(command["data"]))}
        if action == "commit":
            slots.commit()
            self._fault = None
        elif action == "rollback":
            slots.roll_back(command["model"])
            self._fault = None
        elif action == "configure":
            self._analyser.rules.change(command)
            if "usual_milks" in command:
                self._analyser.usual_milks.change(command["usual_milks"])
        elif action == "resend":
            for outbox in self._outboxes:
                outbox.resend(int(command["first"]), int(command["last"]))
        elif action != "status":
            raise refusal("The head does not know that command: upgrade it.")
        return {"status": None}

    def _free_heap(self) -> None:
        """Free memory for the model. The outbox finds its place in the journal again later."""
        self._cached_result = None
        for outbox in self._outboxes:
            outbox.close_reader()

    def _set_clock(self, unix_s: int, is_meant: bool) -> None:
        """Any command carries its sender's time, which may be wrong.

        So once two have agreed, only one that is meant to set the clock can move it.
        """
        if is_meant or not self._is_clock_confirmed:
            before = self._clock.utc()
            self._clock.set_utc(unix_s)
            has_moved = self._clock.utc() != before
            self._is_clock_confirmed = is_meant or not has_moved
            if has_moved:
                self._published_status = {}

    def _operate(self, request: "Message") -> "Message":
        """Use the sensor, and show the result or the fault on the panel and on `latest`."""
        panel, last = self._panel, self._journal.last
        if panel:
            panel.show_busy()
        try:
            if request["action"] == "reference":
                outcome = {"change_pct": self._read_white(bool(request.get("set_up")))}
                self._fault = None
                return outcome
            record = self._measure(request)
            if panel:
                panel.show_verdict(record)  # first, as a board is slow to build the text
                panel.show_result(self._result(record))
        except Exception as error:  # noqa: BLE001 (else `latest` would keep the last farmer's)
            if self._journal.last == last:  # a stored result stands, whatever failed after it
                raise self._report(fault_of(error), request.get("supplier"))
        self._fault = None
        self._send_all_latest()
        return {"sequence": self._journal.last}

    def _report(self, fault: FaultError, supplier: "str | None") -> FaultError:
        if fault.code != "bad_request":  # a refused request is not a lasting fault
            self._fault, self._faulted = fault, supplier
        if self._panel:
            self._panel.show_fault(str(fault))
        self._journal.note_fault(fault)
        self._send_all_latest()
        return fault

    def _read_white(self, set_up: bool) -> float:
        change_pct = self._analyser.read_white(set_up)
        if self._panel:
            self._panel.show_reference(change_pct)
        return change_pct

    def _measure(self, request: "Message") -> "Message":
        if request.get("is_retest") and "retest_of" not in request:
            offers = self._analyser.deliveries.open_retests()
            request["retest_of"] = chosen_retest(request, offers, self._journal.newest)
        return self._analyser.measure(request, self._panel.retest_chosen if self._panel else None)

    def _result(self, record: "Message") -> "Message":
        """The result message, cached: the panel, `latest` and the reply all need the same one."""
        result = self._cached_result
        if not result or result["sequence"] != record["sequence"]:
            result = self._cached_result = None  # so that the heap never holds two
            result = messages.result_of(record, self._settings["head"], self._journal.id)
        self._cached_result = result
        return result

    def _send_record(self, transport: "Transport", topic: str, record: "Message") -> None:
        self._publish(transport, topic, self._result(record), retain=topic == "latest")

    def _send_all_latest(self) -> None:
        for outbox in self._outboxes:
            try:
                self._send_latest(outbox.transport)
            except MemoryError:
                self._free_heap()  # the reply to the command matters more

    def _send_latest(self, transport: "Transport") -> None:
        if not transport.session:
            return
        if self._journal.fault:
            model = self._analyser.slots.live
            names = [target["name"] for target in model.targets] if model else []
            notice = messages.fault_notice(self._journal.fault, self._settings["head"], names)
            self._publish(transport, "latest", notice, retain=True)
        elif self._journal.newest:
            self._send_record(transport, "latest", self._journal.newest)

    def _send_status(self, was_busy: bool) -> None:
        """Publish the status if it has changed. It runs on every loop, so it returns early."""
        if was_busy:
            self._status_due_us = 0
        now_us, progress = self._clock.now_us(), self._journal.last + self._journal.sent
        if now_us < self._status_due_us and progress == self._status_progress:
            return
        if not any(outbox.transport.ready() for outbox in self._outboxes):
            return
        self._status_due_us, self._status_progress = now_us + _STATUS_US, progress
        state = self._state()
        if state != self._published_status:
            for outbox in self._outboxes:
                self._publish(outbox.transport, "status", self._full_status(state), retain=True)
            self._published_status = state

    def _publish(
        self, transport: "Transport", topic: str, message: "Message", retain: bool = False
    ) -> None:
        if transport.session:
            transport.publish(topic, self._signer.seal(topic, message), retain)
