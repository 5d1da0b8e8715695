"""The head: takes commands and button presses, one at a time, and publishes what comes of them."""

from binascii import a2b_base64, unhexlify

from milkspec_head import messages
from milkspec_head.errors import FaultError, fault_of
from milkspec_head.gate import Gate
from milkspec_head.outbox import Outbox
from milkspec_head.signing import Signer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    from milkspec_head.analyser import Analyser
    from milkspec_head.desk import Desk
    from milkspec_head.interfaces import Transport, WallClock

    Message: TypeAlias = dict[str, Any]


class Head:
    def __init__(
        self,
        settings: "Message",
        analyser: "Analyser",
        clock: "WallClock",
        transports: "list[Transport]",
        desk: "Desk | None" = None,
    ) -> None:
        self._settings = settings
        self._analyser = analyser
        self._journal = journal = analyser.journal
        self._clock = clock
        self._desk = desk
        self._signer = Signer(unhexlify(settings["key"]))
        self._gate = Gate(self._signer, settings["max_message_bytes"], self._act)
        self._outboxes = [
            Outbox(transport, journal, self._send_record, settings["window"])
            for transport in transports
        ]
        self._fault = analyser.slots.fault
        self._published_status: Message = {}
        if journal.newest and journal.newest["request"]:
            # The power may have failed between that record and its reply.
            self._gate.remember(journal.newest["request"], {"ok": True, "sequence": journal.last})

    def step(self) -> bool:
        """Do what is waiting. Return whether there was anything, as more may follow at once."""
        busy = self._serve_desk()
        for outbox in self._outboxes:
            for topic, payload, retained in outbox.transport.receive():
                self._serve_host(outbox.transport, topic, payload, retained)
                busy = True
            if outbox.has_reconnected():
                self._published_status = {}
                self._send_latest(outbox.transport)
            busy |= outbox.pump()
        self._send_status()
        return busy

    def status(self) -> "Message":
        analyser, journal = self._analyser, self._journal
        model_id, white = analyser.slots.live_id, analyser.white.measurement
        fault = self._fault or analyser.slots.fault
        needs = (
            ("reference", analyser.white.is_old()),
            ("model", not model_id),
            ("check", analyser.rules.hold),
            ("network", journal.backlog > journal.capacity * 0.8),
        )
        return {
            "schema": messages.SCHEMA,
            "head": self._settings["head"],
            "board": self._settings["board"],
            "needs": [need for need, lacking in needs if lacking],
            "fault": fault and {"code": fault.code, "reason": str(fault)},
            "hold": analyser.rules.hold,
            "model": model_id,
            "previous_model": analyser.slots.previous_id,
            "adjustment": analyser.rules.adjustment_for(model_id).get("id"),
            "limits": analyser.rules.limits["id"],
            "reference_time": white and white["time"],
            "exposure": white and white["exposure"],
            "ageing_pct": analyser.white.ageing_pct,
            "journal": journal.id,
            "first_sequence": journal.first,
            "last_sequence": journal.last,
            "backlog": journal.backlog,
            "clock_set": self._clock.utc() is not None,
            "refused": self._gate.refused,
            "simulated": analyser.simulated,
        }

    def _serve_desk(self) -> bool:
        request = self._desk.poll(self._analyser.white.is_old()) if self._desk else None
        if request is None:
            return False
        try:
            self._operate(request)
        except FaultError:
            pass  # the desk has shown it, and there is nobody else to tell
        return True

    def _serve_host(self, transport: "Transport", topic: str, payload: bytes, kept: bool) -> None:
        reply = self._gate.answer(topic, payload, kept)
        if reply is None:
            return
        # Filled in only now, since the gate remembers replies and a board's heap is small.
        if "status" in reply:
            reply["status"] = self.status()
        if "sequence" in reply:
            for record in self._journal.read(reply["sequence"], reply["sequence"]):
                reply["result"] = self._result(record)
        self._publish(transport, "reply", reply)

    def _act(self, command: "Message") -> "Message":
        action, slots = command["action"], self._analyser.slots
        if self._clock.utc() is None and command.get("unix_s"):
            self._clock.set_utc(command["unix_s"])
        for key, value in command.get("expect", {}).items():
            if self.status()[key] != value:
                what = key.replace("_", " ")
                raise FaultError("changed", f"The head's {what} has changed, so nothing was done.")
        if action in ("measure", "reference"):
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
        elif action == "resend":
            for outbox in self._outboxes:
                outbox.resend(int(command["first"]), int(command["last"]))
        elif action != "status":
            raise FaultError("bad_request", "The head does not know that command: upgrade it.")
        return {"status": None}

    def _operate(self, request: "Message") -> "Message":
        """Use the sensor, and show the outcome at the desk and on `latest`, whatever it is."""
        outcome: Message
        if self._desk:
            self._desk.show_busy()
        try:
            if request["action"] == "reference":
                outcome = {"change_pct": self._read_white(bool(request.get("set_up")))}
            else:
                outcome = {"sequence": self._measure(request)}
            self._fault = None
        except Exception as error:  # noqa: BLE001 (else `latest` would keep the last farmer's)
            self._fault = fault_of(error)
            if self._desk:
                self._desk.show_fault(str(self._fault))
            raise self._fault
        finally:
            if self._fault or request["action"] == "measure":
                for outbox in self._outboxes:
                    self._send_latest(outbox.transport)
        return outcome

    def _read_white(self, set_up: bool) -> float:
        change_pct = self._analyser.read_white(set_up)
        if self._desk:
            self._desk.show_reference(change_pct)
        return change_pct

    def _measure(self, request: "Message") -> int:
        record = self._analyser.measure(request)
        if self._desk:
            self._desk.show_result(self._result(record))
        return self._journal.last

    def _result(self, record: "Message") -> "Message":
        return messages.result_of(record, self._settings["head"], self._journal.id)

    def _send_record(self, transport: "Transport", topic: str, record: "Message") -> None:
        self._publish(transport, topic, self._result(record), retain=topic == "latest")

    def _send_latest(self, transport: "Transport") -> None:
        if not transport.session:
            return
        if self._fault:
            model = self._analyser.slots.live
            names = [target["name"] for target in model.targets] if model else []
            notice = messages.fault_notice(self._fault, self._settings["head"], names)
            self._publish(transport, "latest", notice, retain=True)
        elif self._journal.newest:
            self._send_record(transport, "latest", self._journal.newest)

    def _send_status(self) -> None:
        ready = [outbox.transport for outbox in self._outboxes if outbox.transport.ready()]
        status = self.status() if ready else self._published_status
        if status != self._published_status:
            self._published_status = status
            for outbox in self._outboxes:
                self._publish(outbox.transport, "status", status, retain=True)

    def _publish(
        self, transport: "Transport", topic: str, message: "Message", retain: bool = False
    ) -> None:
        if transport.session:
            transport.publish(topic, self._signer.seal(topic, message), retain)
