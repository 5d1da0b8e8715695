"""Which pins each board can use for what.

The sources are the RP2040's and the ESP32's tables of pin functions, as MicroPython's
`machine_i2c.c` and `machine_uart.c` apply them.
"""

from milkspec_head.errors import MilkspecError
from milkspec_head.interfaces import Settings
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB

Pins = dict[str, int]

SCANNER_PIN = {"pico": 1, "esp32": 16}  # as in the wiring drawings

_LIGHTS = (PASS, RETEST, SEND_TO_LAB)
_PI = set(range(4, 28))  # 0 and 1 are for a HAT's memory, and 2 and 3 are the I²C bus
_PI_UART = {14, 15}
_PI_UART_NAMES = ("/dev/serial0", "/dev/ttyAMA0", "/dev/ttyS0")
_PICO = {*range(23), 26, 27, 28}  # the others serve the radio
# 6 to 11 are the flash, 1 and 3 the USB cable, and the levels of 0, 2 and 12 choose how it boots.
_ESP32 = {4, 5, *range(13, 20), 21, 22, 23, 25, 26, 27, 32, 33}
_ESP32_INPUTS = {34, 35, 36, 39}  # with no pull-up
_SCANNER_TX = {"pico": 0, "esp32": 17}  # unwired, but MicroPython drives it once the UART is open


def merged_pins(settings: Settings, changes: dict[str, int | None]) -> Pins:
    """The settings' pins with these changes, in which None removes one; or a refusal."""
    board = settings["board"]
    usable = _usable_pins(settings)
    for name, number in changes.items():
        if name not in usable:
            raise MilkspecError(f"Cannot set the pin {name}: a {board} has {', '.join(usable)}.")
        if number is None and name in ("sda", "scl"):
            raise MilkspecError(f"Cannot set the pin {name} to none: the sensor needs it.")
    pins = {name: pin for name, pin in (settings["pins"] | changes).items() if pin is not None}
    users = {_SCANNER_TX[board]: "the scanner's serial port"} if "scanner" in pins else {}
    for name, number in pins.items():
        if number not in usable[name]:
            free = usable[name] - set(users) - set(pins.values())
            raise MilkspecError(
                f"This {board} cannot use pin {number} for {name}: choose from "
                f"{', '.join(map(str, sorted(free)))}."
            )
        if number in users:
            raise MilkspecError(
                f"Two things cannot share a pin: {users[number]} and {name} both have {number}."
            )
        users[number] = name
    return pins


def _uses_pi_uart(settings: Settings) -> bool:
    """Whether a Pi's head needs the serial port on its header."""
    return any(settings[key] in _PI_UART_NAMES for key in ("sensor_device", "scanner", "cable"))


def _usable_pins(settings: Settings) -> dict[str, set[int]]:
    plain = ("reset", "button", *_LIGHTS)
    if settings["board"] == "pi":
        return dict.fromkeys(plain, _PI - _PI_UART if _uses_pi_uart(settings) else _PI)
    if settings["board"] == "pico":
        # The sensor is on I²C 0 or UART 1, and a scanner on UART 0.
        sda = {4, 8, 20} if settings["sensor"] == "uart" else {0, 4, 8, 12, 16, 20}
        buses = {"sda": sda, "scl": {pin + 1 for pin in sda}, "scanner": {1, 13, 17}}
        return buses | dict.fromkeys(plain, _PICO)
    return (
        dict.fromkeys(("sda", "scl", "reset"), _ESP32)
        | {"scanner": _ESP32 | _ESP32_INPUTS, "button": _ESP32 | {0}}
        | dict.fromkeys(_LIGHTS, _ESP32 | {2, 12})
    )
