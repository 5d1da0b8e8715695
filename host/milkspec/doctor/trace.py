"""Records a driver's calls to its bus, clock and reset pin, to replay them without hardware.

A trace is JSON Lines: a header, then `[call, arguments, answer]` for each call. Bytes are written
in hex, and a call that failed has `{"errno": n}` for its answer.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TextIO

from milkspec.doctor.wiring import Kind, Wiring
from milkspec_head.errors import MilkspecError

_FORMAT = 1
_MAX_LINE_LENGTH = 1100  # the driver reads 512 bytes at most
_LINK_CALLS: dict[Kind, tuple[str, ...]] = {
    "i2c": ("read_byte_data", "write_byte_data"),
    "uart": ("read", "write"),
}
_PIN_CALLS = ("on", "off")


def record(wiring: Wiring, file: TextIO) -> Wiring:
    """The same wiring, writing all that passes over it to `file`."""

    def write(line: object) -> None:
        print(json.dumps(line, separators=(",", ":"), default=bytes.hex), file=file)

    def recording(part: object, name: str, *arguments: object) -> object:
        try:
            answer = getattr(part, name)(*arguments)
        except OSError as error:
            write([name, arguments, {"errno": error.errno}])
            raise
        write([name, arguments, answer])
        return answer

    pin = wiring.reset_pin
    about = {"bus": wiring.kind, "reset_pin": pin is not None, "simulated": wiring.simulated}
    write({"milkspec_trace": _FORMAT} | about)
    clock = _stand_in(partial(recording, wiring.clock), ("now_us",))
    clock.sleep_us = wiring.clock.sleep_us
    return replace(
        wiring,
        link=_stand_in(partial(recording, wiring.link), _LINK_CALLS[wiring.kind]),
        clock=clock,
        reset_pin=pin and _stand_in(partial(recording, pin), _PIN_CALLS),
    )


def replay(file: TextIO) -> Wiring:
    """Wiring that gives the recorded answers, as long as the driver makes the same calls."""
    try:
        header = json.loads(file.readline(_MAX_LINE_LENGTH))
        link_calls = _LINK_CALLS[header["bus"]]
        version, has_pin, simulated = map(
            header.__getitem__, ("milkspec_trace", "reset_pin", "simulated")
        )
    except (ValueError, KeyError, TypeError, RecursionError):
        raise MilkspecError("That file is not a trace: make one with `doctor --trace`.") from None
    if version != _FORMAT:
        raise MilkspecError("That trace is from a newer version of milkspec: upgrade milkspec.")
    player = _Player(file)
    clock = _stand_in(player.answer, ("now_us",))
    clock.sleep_us = lambda _: None
    pin = _stand_in(player.answer, _PIN_CALLS) if has_pin else None
    return Wiring(header["bus"], _stand_in(player.answer, link_calls), clock, pin, simulated)


def _stand_in(handle: Callable[..., object], names: Iterable[str]) -> Any:
    return SimpleNamespace(**{name: partial(handle, name) for name in names})


class _Player:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line_number = 1
        self._problem: str | None = None

    def answer(self, name: str, *arguments: object) -> object:
        # After an error the driver still switches the LEDs off. Keep reporting the first error.
        if self._problem is None:
            self._line_number += 1
            asked = [name, [part.hex() if isinstance(part, bytes) else part for part in arguments]]
            try:
                return self._next_answer(asked)
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                self._problem = (
                    f"The trace has no answer to {name} at line {self._line_number}: "
                    "it is cut short or damaged, or another version of the driver made it."
                )
        raise MilkspecError(self._problem)

    def _next_answer(self, asked: list[Any]) -> object:
        *call, answer = json.loads(self._file.readline(_MAX_LINE_LENGTH))
        if call != asked:
            raise ValueError(call)
        if isinstance(answer, dict):
            raise OSError(answer["errno"], "A recorded failure")
        if asked[0] == "read":
            return bytes.fromhex(answer or "")
        return int(answer) if asked[0] in ("now_us", "read_byte_data") else answer
