"""Commands to one head, signed, and repeated until it answers."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from milkspec.connection import Connection
from milkspec.fleet.home import Home, signer_in
from milkspec.fleet.links import Link, broker_link
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.interfaces import Settings
from milkspec_head.messages import SCHEMA, SENSOR_ACTIONS, command_topic, sample_details

if TYPE_CHECKING:  # pydantic would double the time that `measure` takes to start
    from milkspec.fleet.results import Result, Status

Message = dict[str, Any]

_MEASURE_S = 90  # room for the longest exposure, with retries and a reset
_MAX_START_S = 15  # any later, and the holder may have another tube in it


class RemoteHead:
    """A refusal or a fault on the head is raised as FaultError. Not for two threads at once."""

    def __init__(
        self, settings: Settings, link: Link, answer_s: float = 15, repeat_s: float = 2
    ) -> None:
        self.name: str = settings["head"]
        self._signer = signer_in(settings)
        self._max_bytes: int = settings["max_message_bytes"]
        self._link = link
        self._answer_s = answer_s
        self._repeat_s = repeat_s
        self._ticket: str | None = None
        self._saw_other_key = False

    def status(self, set_clock: bool = False) -> "Status":
        """With `set_clock`, the head first takes this computer's time in place of its own."""
        status: Status = self.ask("status", set_clock=set_clock)["status"]
        return status

    def read_white(self, set_up: bool = False) -> float:
        """Return the largest change since the last reference, in percent."""
        return float(self.ask("reference", _MEASURE_S, set_up=set_up)["change_pct"])

    def measure(self, *, work_s: float = _MEASURE_S, **details: Any) -> "Result":
        """Measure once, now or never.

        Takes `kind`, `supplier`, `litres`, `milk`, `sample_id`, `delivery`, `retest_of` and
        `expected`. A FaultError means that nothing was stored, unless its code is
        `outcome_unknown`: the head fell silent for `work_s` after it was told to measure.
        """
        sample_details(details)
        result: Result = self.ask("measure", work_s, **details)["result"]
        return result

    def configure(self, **changes: Any) -> "Status":
        """Set any of `limits`, `adjustment`, `hold`, `lab_samples` and `usual_milks`, or None."""
        status: Status = self.ask("configure", **changes)["status"]
        return status

    def resend(self, first: int, last: int) -> None:
        self.ask("resend", first=first, last=last)

    def roll_back(self, to: str | None = None) -> str:
        """Return the ID of the model that is now live. `to` must be the previous one, if given."""
        previous = self.status()["previous_model"]
        if previous is None:
            raise MilkspecError(f"{self.name} has no previous model to return to.")
        if to not in (None, previous):
            raise MilkspecError(f"The models of {self.name} have changed, so nothing was done.")
        return str(self.ask("rollback", _MEASURE_S, model=previous)["status"]["model"])

    def ask(self, action: str, work_s: float = 0, **fields: Any) -> Message:
        """The head's reply. It has `work_s` longer than usual once it is known to be there."""
        command = {"schema": SCHEMA, "id": secrets.token_hex(4), "action": action, **fields}
        if action in SENSOR_ACTIONS:
            return self._ask_once(command, work_s)
        started = time.monotonic()
        while time.monotonic() - started < self._answer_s + (work_s if self._ticket else 0):
            reply = self._exchange(command)
            if reply and reply["ok"]:
                return reply
        raise self._silence()

    def _ask_once(self, command: Message, work_s: float) -> Message:
        """The head acts only on a fresh ticket, so this takes a new one only while that is safe.

        Repeating the command with the old ticket does nothing but ask what became of it.
        """
        whose = f" for {command['supplier']}" if command.get("supplier") else ""
        start_s = min(self._answer_s, _MAX_START_S)
        started, may_have_begun, self._ticket = time.monotonic(), False, None
        while time.monotonic() - started < (self._answer_s + work_s if self._ticket else start_s):
            reply = self._exchange(command)
            if reply is None:
                may_have_begun = self._ticket is not None
            elif reply["ok"]:
                return reply
            else:
                waited_s, idle_s = time.monotonic() - started, reply.get("desk_idle_s")
                has_moved_on = idle_s is not None and idle_s + 1 < waited_s
                if may_have_begun or has_moved_on or waited_s > start_s:
                    raise FaultError(
                        "not_measured",
                        f"{self.name}: No result{whose}: measure again. The head restarted, or "
                        "the command reached it too late.",
                    )
        if not may_have_begun:
            raise self._silence()
        raise FaultError(
            "outcome_unknown",
            f"{self.name} stopped answering, and may have stored a result{whose}: look in the "
            "records once it is back, before you measure again.",
        )

    def _exchange(self, command: Message) -> Message | None:
        """One try. A reply that is not `ok` is a stale ticket's; any other refusal is raised."""
        command |= {"ticket": self._ticket, "unix_s": int(time.time())}
        topic = command_topic(command["action"])
        payload = self._signer.seal(topic, command)
        if len(payload) > self._max_bytes:
            raise MilkspecError(
                f"That takes {len(payload)} bytes to say, and {self.name} reads messages of "
                f"up to {self._max_bytes}: use fewer targets."
            )
        self._link.send(topic, payload)
        reply = self._await_reply(command)
        if reply:
            self._ticket = reply["ticket"]
            if not reply["ok"] and reply["code"] != "stale":
                raise FaultError(reply["code"], f"{self.name}: {reply['reason']}")
        return reply

    def _silence(self) -> FaultError:
        self._ticket = None
        if self._saw_other_key:
            return FaultError(
                "wrong_key", f"{self.name} has another key than this home: install it from here."
            )
        return FaultError(
            "no_answer", f"{self.name} does not answer on {self._link}: is it on and connected?"
        )

    def _await_reply(self, command: Message) -> Message | None:
        deadline = time.monotonic() + self._repeat_s
        while (left_s := deadline - time.monotonic()) > 0:
            message = self._link.receive(left_s)
            if message is None:
                break
            topic, payload, _ = message
            is_genuine = self._signer.is_genuine(topic, payload)
            if topic == "status":
                self._saw_other_key = not is_genuine
            if topic == "reply" and is_genuine:
                reply: Message = json.loads(payload)
                # A late refusal of an earlier try may name the ticket that this try already has.
                is_outdated = reply.get("code") == "stale" and reply["ticket"] == command["ticket"]
                if reply["id"] == command["id"] and not is_outdated:
                    return reply
        return None


@contextmanager
def reach(
    home: Home, connection: Connection, name: str, answer_s: float = 15
) -> Iterator[RemoteHead]:
    """An enrolled head, through a broker."""
    settings = home.settings_of(name)
    with broker_link(connection, name) as link:
        yield RemoteHead(settings, link, answer_s)
