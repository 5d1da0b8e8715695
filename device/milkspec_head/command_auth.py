"""Accepts a command only if it is signed and recent, and runs it only once.

A command must carry the head's current ticket. The ticket is random, and changes with every
command, every use of the panel and every boot. So a recorded command cannot be replayed, and the
head needs neither the date nor a write to flash. A host with the wrong ticket is sent the right
one.

For a command that uses the sensor, the ticket must also be only a few seconds old, because a
delayed command would measure the wrong tube.
"""

import json

from milkspec_head.errors import FaultError, fault_of
from milkspec_head.messages import MAX_ID_CHARACTERS, SCHEMA, SENSOR_ACTIONS, command_topic
from milkspec_head.signing import random_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    from milkspec_head.interfaces import Clock
    from milkspec_head.journal import Journal
    from milkspec_head.signing import Signer

    Message: TypeAlias = dict[str, Any]

_MAX_CACHED_REPLIES = 8
_TICKET_US = 6_000_000
# These are harmless if repeated, and so frequent that they would fill the reply cache.
_UNCACHED_ACTIONS = ("status", "resend", "chunk")


class CommandAuth:
    def __init__(
        self,
        signer: "Signer",
        max_bytes: int,
        journal: "Journal",
        clock: "Clock",
        act: "Callable[[Message], Message]",
    ) -> None:
        self._signer = signer
        self._max_bytes = max_bytes
        self._journal = journal
        self._clock = clock
        self._act = act
        self._answered: list[tuple[str, Message]] = []
        self._panel_used_us: int | None = None
        self.refused = 0
        self._renew()

    def note_panel_use(self) -> None:
        """Cancel commands that are on their way: the operator may have changed the tube."""
        self._renew()
        self._panel_used_us = self._issued_us

    def answer(self, topic: str, payload: bytes, retained: bool) -> "Message | None":
        """The reply, or None if the command is retained, malformed or wrongly signed."""
        command = None if retained else self._open(topic, payload)
        if command is None:
            self.refused += 1
            return None
        outcome = self._earlier_outcome(command) or self._refuse_stale(command)
        if outcome is None:
            outcome = self._carry_out(command)
            self._renew()
            if command["action"] not in _UNCACHED_ACTIONS:
                self._answered = self._answered[1 - _MAX_CACHED_REPLIES :] + [
                    (command["id"], outcome)
                ]
        return dict(outcome, schema=SCHEMA, id=command["id"], ticket=self._ticket)

    def _renew(self) -> None:
        # It starts with the number that a measurement under this ticket would get.
        self._ticket = f"{self._journal.last + 1}-{random_id(8)}"
        self._issued_us = self._clock.now_us()

    def _earlier_outcome(self, command: "Message") -> "Message | None":
        """The outcome of a repeated command. The repeat may come after a power cut."""
        outcome = dict(self._answered).get(command["id"])
        if outcome or command["action"] != "measure":
            return outcome
        number, last = str(command.get("ticket")).split("-")[0], self._journal.last
        record = self._journal.get(min(int(number), last) if number.isdigit() else last)
        if record and record["request"] == command["id"]:
            return {"ok": True, "sequence": record["sequence"]}
        return None

    def _refuse_stale(self, command: "Message") -> "Message | None":
        now_us = self._clock.now_us()
        age_us = now_us - self._issued_us if command["action"] in SENSOR_ACTIONS else 0
        if command.get("ticket") == self._ticket and age_us <= _TICKET_US:
            return None
        if age_us > _TICKET_US // 2:  # so that the ticket in the reply has time left to be used
            self._renew()
        used_us = self._panel_used_us
        idle_s = None if used_us is None else (now_us - used_us) // 1_000_000
        return {"ok": False, "code": "stale", "desk_idle_s": idle_s}

    def _open(self, topic: str, payload: bytes) -> "Message | None":
        if len(payload) > self._max_bytes or not self._signer.is_genuine(topic, payload):
            return None
        try:
            command: Message = json.loads(payload)
            has_id = isinstance(command["id"], str) and len(command["id"]) <= MAX_ID_CHARACTERS
            return command if has_id and command_topic(command["action"]) == topic else None
        except (ValueError, KeyError, RuntimeError):
            return None

    def _carry_out(self, command: "Message") -> "Message":
        try:
            if command["schema"] != SCHEMA:
                raise FaultError("schema", "The host is newer than the head: upgrade the head.")
            return dict(self._act(command), ok=True)
        except Exception as error:  # noqa: BLE001 (no command may stop the head)
            fault = fault_of(error)
            return {"ok": False, "code": fault.code, "reason": str(fault)}
