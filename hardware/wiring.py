"""Wiring drawings as SVG, from the pins that `milkspec enrol` gives a head."""

from hardware import triad
from milkspec.fleet.enrolment import DEFAULTS
from milkspec.fleet.pins import SCANNER_PIN

_TITLES = {"pi": "Raspberry Pi", "pico": "Raspberry Pi Pico W", "esp32": "ESP32-DevKitC"}
_PREFIXES = {"pi": "GPIO", "pico": "GP", "esp32": "IO"}
# What the settings leave out: the Pi's bus 1, and the receiving pin of a board's scanner UART.
_OTHER_PINS = {"pi": {"sda": 2, "scl": 3}} | {b: {"scanner": n} for b, n in SCANNER_PIN.items()}
# Each header from pin 1. A DevKitC's pins go by their printed names.
_HEADERS = {
    "pi": "3V3 5V 2 5V 3 GND 4 14 GND 15 17 18 27 GND 22 23 3V3 24 10 GND "
    "9 25 11 8 GND 7 0 1 5 GND 6 12 13 GND 19 16 26 20 GND 21",
    "pico": "0 1 GND 2 3 4 5 GND 6 7 8 9 GND 10 11 12 13 GND 14 15 "
    "16 17 GND 18 19 20 21 GND 22 RUN 26 27 AGND 28 VREF 3V3 EN GND VSYS VBUS",
    "esp32": "",
}
# In the order of the pads, so that no wires cross.
_SENSOR_WIRES = [
    ("reset", "RST", "#8250b5"),
    ("scl", "SCL", "#c99700"),
    ("sda", "SDA", "#1f6fd0"),
    ("3V3", "3V3", "#d1242f"),
    ("GND", "GND", "black"),
]
_LIGHTS = [("pass", "green"), ("retest", "yellow"), ("send_to_lab", "red")]

_PIN_X, _GROUND_X, _ROW = 210, 660, 44
_TRIAD_X, _TRIAD_Y, _PIXELS_PER_MM = 480, 195, 7


def wiring_svg(board: str) -> str:
    pins = _OTHER_PINS[board] | DEFAULTS[board]["pins"]
    shapes = [*_triad(), _text(115, 335, _TITLES[board], "middle", 'font-weight="bold"')]
    y = 365
    for use, pad, colour in _SENSOR_WIRES:
        x, pad_y = _on_triad((triad.PADS_X[pad], triad.PAD_ROW_Y))
        wire = _line(f"M{_PIN_X} {y}H{x}V{pad_y}", colour)
        shapes.append(_net(use, y, _pin_name(board, pins.get(use, use)), wire, pad))
        y += 28
    ground_y = y - 28
    shapes += [_line(f"M{x} {ground_y}H{_GROUND_X}"), _dot(x, ground_y)]

    y += 20
    shapes.append(_net("button", y, _pin_name(board, pins["button"]), _button(y), "button"))
    for use, colour in _LIGHTS:
        y += _ROW
        label = use.replace("_", " ")
        shapes.append(_net(use, y, _pin_name(board, pins[use]), _light(y, colour), label))
    y += _ROW
    if "scanner" in pins:
        name = _pin_name(board, pins["scanner"])
        label = f"optional: enrol with --pin scanner={pins['scanner']}"
        shapes.append(_net("scanner", y, name, _scanner(y), label))
    else:
        cable = _line(f"M{_PIN_X} {y}H490m0 -14h150v28h-150z")
        cable += _text(565, y + 5, "scanner", "middle")
        shapes.append(_net("scanner", y, "USB", cable, "optional"))
    shapes.append(_line(f"M{_GROUND_X} {ground_y}V{y if 'scanner' in pins else y - _ROW}"))

    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{y + 50}" '
        'font-family="sans-serif" font-size="14">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<rect x="20" y="310" width="190" height="{y - 285}" fill="#e4f1e6" stroke="black"/>',
    ]
    return "\n".join([*frame, *shapes, "</svg>\n"])


def _pin_name(board: str, pin: int | str) -> str:
    name = pin if isinstance(pin, str) else f"{_PREFIXES[board]}{pin}"
    header = _HEADERS[board].split()
    return f"{name} (pin {header.index(str(pin)) + 1})" if header else name


def _triad() -> list[str]:
    (left, top), (right, bottom) = map(
        _on_triad, [(triad.LEFT, triad.TOP), (triad.RIGHT, triad.BOTTOM)]
    )
    shapes = [
        _text(_TRIAD_X, top - 12, "SparkFun Triad, component side", "middle", 'font-weight="bold"'),
        f'<path d="M{left} {top}H{right}V{bottom}H{left}Z" fill="#fbe3e1" stroke="black"/>',
        *[_dot(*_on_triad(hole), 11, "white") for hole in triad.HOLES],
    ]
    colours = dict.fromkeys(triad.DIES.values(), "#333")
    colours |= dict.fromkeys(triad.LAMPS.values(), "#ffe680")
    colours |= {triad.INDICATORS["power"]: "red", triad.INDICATORS["status"]: "#1f6fd0"}
    for part in triad.COMPONENTS:
        if part.centre[1] != triad.PAD_ROW_Y:
            (x, y), (width, height) = _on_triad(part.centre), part.size
            shapes.append(
                f'<rect x="{-width / 2}" y="{-height / 2}" width="{width}" height="{height}" '
                f'transform="translate({x} {y}) rotate({-part.degrees}) scale({_PIXELS_PER_MM})" '
                f'fill="{colours.get(part, "#c9c2c0")}"/>'
            )
    for name, pad_x in triad.PADS_X.items():
        x, y = _on_triad((pad_x, triad.PAD_ROW_Y))
        turned = f'font-size="12" transform="rotate(-90 {x + 4} {y - 10})"'
        shapes += [_dot(x, y, 6, "#e3c565"), _text(x + 4, y - 10, name, "start", turned)]
    x, y = _on_triad(triad.POWER_LED_JUMPER)
    return [
        *shapes,
        f'<path d="M{x - 8} {y - 4}h6v8h-6zm10 0h6v8h-6z" fill="#b8892d"/>',
        _dot(x, y, 12, "none"),
        _line(f"M{x - 12} {y}H{left - 15}"),
        _text(left - 20, y - 4, "Cut the trace of jumper JP7 (PWR)", "end"),
        _text(left - 20, y + 14, "to put out the red power LED.", "end"),
        _text(right + 15, 190, "3.3 V only, never 5 V."),
        _text(right + 15, 300, "Solder the wires from the back."),
        _text(right + 15, 318, "INT stays free."),
    ]


def _on_triad(point: triad.Point) -> tuple[int, int]:
    x, y = (round(mm * _PIXELS_PER_MM) for mm in point)
    return _TRIAD_X + x, _TRIAD_Y - y


def _net(use: str, y: int, pin: str, drawing: str, label: str) -> str:
    texts = _text(_PIN_X - 10, y + 5, pin, "end") + _text(_PIN_X + 12, y - 7, label)
    return f'<g id="{use}">{texts}{drawing}{_dot(_PIN_X, y)}</g>'


def _button(y: int) -> str:
    lines = _line(f"M{_PIN_X} {y}H500m40 0H{_GROUND_X}M497 {y - 9}h46m-23 0v-9m-7 0h14")
    contacts = _dot(500, y, 4, "white") + _dot(540, y, 4, "white") + _dot(_GROUND_X, y)
    return lines + contacts + _text(_GROUND_X + 15, y + 5, "normally open")


def _light(y: int, colour: str) -> str:
    return "".join(
        [
            _line(f"M{_PIN_X} {y}H380m56 0H{_GROUND_X}M380 {y - 9}h56v18h-56zM530 {y - 11}v22"),
            _text(408, y + 5, "330 Ω", "middle"),
            f'<path d="M510 {y - 11}v22l20 -11z" fill="{colour}" stroke="black"/>',
            _text(504, y - 7, "long leg", "end", 'font-size="11"'),
            _dot(_GROUND_X, y),
            _text(_GROUND_X + 15, y + 5, f"{colour} LED"),
        ]
    )


def _scanner(y: int) -> str:
    lines = _line(f"M{_PIN_X} {y}H490m0 -14h150v28h-150zm150 14H{_GROUND_X}")
    note = _text(_GROUND_X + 15, y + 5, "9600 baud, 3.3 V logic")
    return lines + _text(565, y + 5, "TX   scanner   GND", "middle", 'xml:space="preserve"') + note


def _line(path: str, colour: str = "black") -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'


def _dot(x: int, y: int, radius: int = 3, fill: str = "black") -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}" stroke="black"/>'


def _text(x: int, y: int, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{words}</text>'
