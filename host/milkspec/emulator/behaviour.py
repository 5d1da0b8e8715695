"""The ways in which an emulated chip can differ from the usual, healthy one."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Quirks:
    """Behaviour that the datasheet does not specify. A driver must work with any of these."""

    handshake_us: int = 1000
    ready_cleared_by: Literal["data_read", "configuration_write", "trigger"] = "data_read"
    trigger_restarts_shot: bool = True
    extra_cycle: bool = True  # whether a setting of n integrates for n + 1 cycles
    cycle_us: float = 2780  # the oscillator is good to 2 %
    saturation_is_marked: bool = True  # as 65535; otherwise counts stop at full scale
    idle_reply: int | None = None  # what READ holds when nothing waits; None is the last byte
    survives_reset: tuple[Literal["configuration", "integration", "leds"], ...] = ()
    boot_us: int = 660_000
    hangs_if_rushed: bool = False  # when addressed within a second of a reset
    firmware: tuple[int, int, int] = (12, 0, 0)
    reads_as_zero: tuple[int, ...] = ()  # virtual registers, over I²C
    uart_echo: bool = False
    uart_line_end: str = "\n"


@dataclass
class Faults:
    """The chip's current faults. They can be set at any time."""

    # A reset by pin or power clears these. A soft reset also clears the last two.
    hung: bool = False
    never_ready: bool = False
    lost_dies: tuple[int, ...] = ()  # each repeats the master's data

    # No reset clears these.
    unplugged: bool = False
    broken_dies: tuple[int, ...] = ()
    dies_claim_presence: bool = False  # even the lost and broken ones
    dead_leds: tuple[int, ...] = ()  # 0 white, 1 IR, 2 UV
    dead_thermometers: tuple[int, ...] = ()
    gain_error: bool = False
    failing_transfers: int = 0  # how many of the next ones get no acknowledgement


class ChipDamageError(AssertionError):
    """The driver did something that would have harmed a real board."""
