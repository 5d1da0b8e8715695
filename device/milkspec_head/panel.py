"""The operator's panel: a scanner or keyboard, one button, three lights and a line of text.

It needs no network.
"""

from milkspec_head.entries import asks_for_help, parse_entry, usage
from milkspec_head.errors import FaultError
from milkspec_head.lines import LineReader
from milkspec_head.messages import CHECK, summary_of
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB, UNDECIDED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Clock, Pin, PushButton, SerialLine

_LONG_PRESS_MS = 2_000
_SECOND_TAP_US = 900_000  # by when a second tap is over
_BLINK_US = 250_000
# A light or a scanned ID that stayed longer could be taken for the next farmer's.
_SHOWN_US = 30_000_000
_SCANNED_US = 120_000_000
_TUBE_CHANGE_US = 1_000_000  # nobody changes a tube faster
_MAX_LINE_BYTES = 256
_FAULT = "fault"
_QUESTION = "question"


class Panel:
    """`lights` has a pin for each verdict. With no button, the end of a line measures."""

    def __init__(
        self,
        clock: "Clock",
        say: "Callable[[str], None]",
        keyboard: "SerialLine | None" = None,
        button: "PushButton | None" = None,
        lights: "dict[str, Pin] | None" = None,
    ) -> None:
        self._clock = clock
        self._print = say
        self._keyboard = LineReader(keyboard, _MAX_LINE_BYTES) if keyboard else None
        self._button = button
        self._lights = lights or {}
        self._scanned: dict[str, Any] = {}
        self._scanned_at_us = 0
        self._shown: str | None = None
        self._shown_at_us = 0
        self._wants_sample = False
        self._retest_of: int | None = None  # the newest result, if it asked for a retest
        self._tapped_at_us: int | None = None  # if a second tap would choose that retest
        self._last_line = b""
        self._is_typed_ahead = False

    def poll(self, needs_reference: bool) -> "dict[str, Any] | None":
        """What the operator has asked for, if anything."""
        self._light(needs_reference)
        return self._read_keyboard() or self._read_button()

    def retest_chosen(self) -> "int | None":
        """After the sensor has been read: the result to retest, if a second tap came meanwhile."""
        if self._tapped_at_us is None or not self._button:
            return None
        self._clock.sleep_us(max(0, self._tapped_at_us + _SECOND_TAP_US - self._clock.now_us()))
        return self._retest_of if self._button.is_double else None

    def show_busy(self) -> None:
        self._show(None)

    def show_verdict(self, record: "dict[str, Any]") -> None:
        self._scanned = {}  # if the host asked for this result, the scanned ID is now out of date
        self._is_typed_ahead = self._clock.now_us() - self._shown_at_us > _TUBE_CHANGE_US
        self._wants_sample = "lab_sample_wanted" in record["flags"]
        self._retest_of = record["sequence"] if record["verdict"] == RETEST else None
        self._drop_press()
        light = UNDECIDED if UNDECIDED in record["findings"] else record["verdict"]
        self._show(_light_of_check(record["flags"]) if record["kind"] == CHECK else light)

    def show_result(self, result: "dict[str, Any]") -> None:
        self._say(summary_of(result))

    def show_reference(self, change_pct: float) -> None:
        self._drop_press()
        self._say(f"White reference stored; it changed by at most {change_pct:.1f} %.")

    def show_fault(self, reason: str) -> None:
        self._drop_press()
        self._show(_FAULT)
        self._say("NO RESULT. " + reason)

    def ask(self, question: str, request: "dict[str, Any]") -> None:
        """Keep the request until the operator adds `*retest` or `*new` to it."""
        self._scanned, self._scanned_at_us = request, self._clock.now_us()
        self._show(_QUESTION)
        self._say("NOT MEASURED YET. " + question)

    def _say(self, text: str) -> None:
        try:
            self._print(text)
        except (OSError, UnicodeError):
            pass  # the screen has gone, but the result is stored and the lights show it

    def _read_keyboard(self) -> "dict[str, Any] | None":
        line = self._keyboard.read() if self._keyboard else None
        if line is None:
            self._is_typed_ahead = False
        if line is None or not line.strip():
            return None
        if line.strip() == b"*":  # a keyboard's stand-in for the button
            return self._request()
        is_repeat, self._last_line = line == self._last_line, line
        if is_repeat and self._clock.now_us() - self._shown_at_us < _TUBE_CHANGE_US:
            return None  # the scanner has read one barcode twice
        return self._enter(line)

    def _enter(self, line: bytes) -> "dict[str, Any] | None":
        try:
            if asks_for_help(line.decode()):
                self._say(usage())
                return None
            entry = parse_entry(line.decode())
        except (FaultError, UnicodeError) as error:
            self._scanned = {}
            self.show_fault(str(error) if isinstance(error, FaultError) else usage())
            return None
        earlier = self._request()
        if entry["action"] == "reference":
            return entry
        is_answer = False
        if "supplier" in earlier and not ("supplier" in entry or "kind" in entry):
            # Such as `*retest` from a printed card, which adds to the ID that was scanned before.
            is_answer, entry = self._shown == _QUESTION, dict(earlier, **entry)
        elif entry == {"action": "measure", "is_retest": False}:  # its question has expired
            self.show_fault("Give the supplier's ID again.")
            return None
        self._scanned, self._scanned_at_us = entry, self._clock.now_us()
        if self._is_typed_ahead and not self._button:
            self._say("The last tube was still being measured. Put the next tube in, then type *")
            return None
        self._show(None)
        return self._request() if is_answer or not self._button else None

    def _read_button(self) -> "dict[str, Any] | None":
        if not (self._button and (held_ms := self._button.take_press())):
            return None
        if held_ms >= _LONG_PRESS_MS:
            return {"action": "reference"}
        request = self._request()
        if "supplier" in request and self._shown == _QUESTION and self._button.is_double:
            request["is_retest"] = True
        elif self._retest_of and request == {"action": "measure"}:
            self._tapped_at_us = self._clock.now_us()
        return request

    def _drop_press(self) -> None:
        """Discard a press made while the sensor was busy: it was meant for the last tube."""
        self._tapped_at_us = None
        if self._button:
            self._button.take_press()

    def _request(self) -> "dict[str, Any]":
        scanned, self._scanned = self._scanned, {}
        is_fresh = self._clock.now_us() - self._scanned_at_us < _SCANNED_US
        return dict(scanned if is_fresh else {}, action="measure")

    def _show(self, state: "str | None") -> None:
        self._shown, self._shown_at_us = state, self._clock.now_us()
        self._light(False)

    def _light(self, needs_reference: bool) -> None:
        """Update the lights. A verdict is one steady light, and a blinking light is never one."""
        now_us = self._clock.now_us()
        blink = now_us // _BLINK_US % 2 == 0
        lit: tuple[str, ...] = ()
        if self._shown == _FAULT:
            lit = (PASS, RETEST, SEND_TO_LAB) if blink else ()
        elif self._shown == _QUESTION and now_us - self._shown_at_us < _SCANNED_US:
            lit = (PASS, RETEST) if blink else ()
        elif self._shown and now_us - self._shown_at_us < _SHOWN_US:
            shown = PASS if self._shown == UNDECIDED and blink else self._shown
            lit = (shown, SEND_TO_LAB) if self._wants_sample and blink else (shown,)
        elif needs_reference and blink:
            lit = (RETEST,)
        for name, light in self._lights.items():
            if name in lit:
                light.on()
            else:
                light.off()


def _light_of_check(flags: list[str]) -> str:
    if "check_failed" in flags:
        return SEND_TO_LAB
    return RETEST if "unknown_sample" in flags or "reference_drifted" in flags else PASS
