"""The doctor's checks. Each one reports a `Finding`."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from milkspec.connection import Broker, Connection
from milkspec.doctor.sparkfun import read_frame, sparkfun_driver
from milkspec.doctor.wiring import Wiring
from milkspec_head.bands import DIE_NAMES, WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError, SensorError
from milkspec_head.sensor import i2c
from milkspec_head.sensor.checks import NOISE_COUNTS
from milkspec_head.sensor.exposure import DEFAULT_EXPOSURE, LEDS, full_scale
from milkspec_head.sensor.spectrum import mean_counts, spread_counts
from milkspec_head.sensor.triad import Triad
from milkspec_models.options import told_at_a_terminal

_CHECK_OF_FAULT = {"missing_die": "dies", "old_firmware": "firmware"}
# Dim enough not to saturate, which would hide where an LED is brightest.
_GENTLE = DEFAULT_EXPOSURE | {"gain": 16, "white_ma": 12.5, "ir_ma": 25}
_PEAKS_NM = {"white": (435, 680), "IR": (810, 940), "UV": (410, 435)}
_ODDITIES = {
    i2c.IDENTITY: "The sensor's type and hardware version differ from the datasheet.",
    i2c.VERSION: "The sensor does not report its firmware version.",
    i2c.LED_READ_BACK: "The sensor does not read back its LED settings correctly.",
    i2c.INTEGRATION_READ_BACK: "The sensor does not read back its integration time.",
}
_NOISE_MEASUREMENTS = 3
# Noise of 0.3 % in each band hides most of the effect of fat on a spectrum.
_MAX_NOISE = 0.003


@dataclass(frozen=True)
class Finding:
    check: str
    outcome: Literal["ok", "warning", "FAULT", "skipped"]
    detail: str


def examine_sensor(wiring: Wiring) -> Iterator[Finding]:
    """The white standard should be in the holder. Every LED is off afterwards."""
    examination = _Examination(wiring)
    try:
        yield from examination.findings()
    finally:
        examination.sensor.close()


def examine_broker(broker: Broker) -> Finding:
    try:
        with Connection(broker):
            return Finding("broker", "ok", f"{broker} accepts this computer.")
    except MilkspecError as error:
        return Finding("broker", "FAULT", told_at_a_terminal(error))


class _Examination:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring = wiring
        self._chip = wiring.chip()
        self.sensor = Triad(self._chip, wiring.clock)

    def findings(self) -> Iterator[Finding]:
        try:
            firmware = self.sensor.start()
        except SensorError as fault:
            yield Finding(_CHECK_OF_FAULT.get(fault.code, "wiring"), "FAULT", str(fault))
            return
        name = "An emulated AS7265x" if self._wiring.simulated else "An AS7265x"
        bus = "I²C" if self._wiring.kind == "i2c" else "the UART"
        yield Finding("wiring", "ok", f"{name} answers on {bus}.")
        yield Finding("firmware", "ok", f"Version {firmware}.")
        for oddity in self._chip.oddities if isinstance(self._chip, i2c.I2CChip) else ():
            advice = "It can still measure. Please report this, with a --trace file."
            yield Finding("datasheet", "warning", f"{_ODDITIES[oddity]} {advice}")
        checks = {
            "dies": self._dies,
            "LEDs": self._leds,
            "noise": self._noise,
            "second opinion": self._second_opinion,
            "reset pin": self._reset_pin,
        }
        for check, run in checks.items():
            try:
                yield from run()
            except SensorError as fault:
                yield Finding(check, "FAULT", str(fault))
        if self.sensor.resets:
            advice = "The sensor had to be reset during the checks: check its cable and power."
            yield Finding("wiring", "warning", advice)

    def _dies(self) -> Iterator[Finding]:
        degrees = self._chip.temperatures_c()
        if mute := [name for name, c in zip(DIE_NAMES, degrees, strict=True) if c == -128]:
            advice = "switch the power off and on, and replace the board if that does not help"
            yield Finding("dies", "warning", f"No temperature from {', '.join(mute)}: {advice}.")
        else:
            yield Finding("dies", "ok", f"All three answer, at {', '.join(map(str, degrees))} °C.")

    def _leds(self) -> Iterator[Finding]:
        dark = self.sensor.frame(_GENTLE, ())
        for led, (name, _, _) in enumerate(LEDS):
            lit = self.sensor.frame(_GENTLE, (led,))
            rises = [count - floor for count, floor in zip(lit, dark, strict=True)]
            rise, peak_nm = max(zip(rises, WAVELENGTHS_NM, strict=True))
            low_nm, high_nm = _PEAKS_NM[name]
            check = f"{name} LED"
            if rise <= NOISE_COUNTS:
                advice = (
                    "put the white standard in; if it is in, uncover the LED or replace the board"
                )
                yield Finding(check, "FAULT", f"No light: {advice}.")
            elif not low_nm <= peak_nm <= high_nm:
                advice = "put the white standard in; if it is in, this is not SparkFun's board"
                yield Finding(check, "FAULT", f"Brightest at {peak_nm} nm: {advice}.")
            else:
                yield Finding(check, "ok", f"Brightest at {peak_nm} nm, with {rise} counts.")

    def _noise(self) -> Iterator[Finding]:
        try:
            exposure = self.sensor.choose_exposure()
        except SensorError as fault:
            yield Finding("exposure", "FAULT", str(fault))
            return
        whites = [self.sensor.measure(exposure) for _ in range(_NOISE_MEASUREMENTS)]
        counts = mean_counts(whites[0])
        fill = max(counts) / full_scale(exposure["integration"])
        settings = ", ".join(f"{key} {value:g}" for key, value in exposure.items())
        yield Finding("exposure", "ok", f"White fills {fill:.0%} of the range at {settings}.")
        yield Finding("stray light", "ok", f"At most {max(whites[0]['dark'])} counts in the dark.")
        spreads = map(statistics.fmean, zip(*map(spread_counts, whites), strict=True))
        shares = (spread / max(count, 1) for spread, count in zip(spreads, counts, strict=True))
        noise, nm = max(zip(shares, WAVELENGTHS_NM, strict=True))
        worst = f"{noise:.2%} in the noisiest band, {nm} nm"
        if noise <= _MAX_NOISE:
            yield Finding("noise", "ok", f"{worst}.")
        else:
            advice = "clean the holder, fix the board firmly, and use a steadier 3.3 V supply"
            yield Finding("noise", "warning", f"{worst}: {advice}.")

    def _second_opinion(self) -> Iterator[Finding]:
        """Read one frame with our driver and with SparkFun's: the counts must be identical."""
        check = "second opinion"
        if self._wiring.kind != "i2c":
            yield Finding(check, "skipped", "SparkFun's package has no UART mode.")
            return
        ours = self.sensor.frame(_GENTLE)
        try:
            with sparkfun_driver(self._wiring.link, self._wiring.clock) as driver:
                theirs = read_frame(driver)
        except OSError:
            self._chip.start()  # it may have broken off in the middle of a write
            yield Finding(check, "FAULT", "The bus failed: check the sensor's cable and supply.")
            return
        pairs = zip(WAVELENGTHS_NM, ours, theirs, strict=True)
        if differing := [str(nm) for nm, our, their in pairs if our != their]:
            detail = f"SparkFun's package reads different counts at {', '.join(differing)} nm"
            advice = "shorten the cable; if that does not help, report it with a --trace file"
            yield Finding(check, "FAULT", f"{detail}: {advice}.")
        else:
            yield Finding(check, "ok", "SparkFun's package reads the same 18 counts.")

    def _reset_pin(self) -> Iterator[Finding]:
        check, pin = "reset pin", self._wiring.reset_pin
        if pin is None:
            advice = "wire RST to a GPIO pin, or a sensor that hangs will need a power cycle"
            yield Finding(check, "warning", f"None given: {advice}.")
            return
        pin.off()
        try:
            self._chip.temperatures_c()
            silenced = False
        except SensorError:
            silenced = True
        finally:
            self._chip.reset()
        self._chip.start()
        if silenced:
            yield Finding(check, "ok", "It restarts the sensor.")
        else:
            yield Finding(
                check,
                "FAULT",
                "The sensor ignores the reset pin: check the wire from the pin to RST.",
            )
