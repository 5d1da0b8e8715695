"""A measurement that can be trusted, or an error that says what to do."""

from milkspec_head.bands import BANDS
from milkspec_head.errors import SensorError
from milkspec_head.sensor import checks
from milkspec_head.sensor.exposure import (
    CURRENTS_MA,
    DEFAULT_EXPOSURE,
    GAINS,
    LEDS,
    check_exposure,
    conversion_us,
    full_scale,
)
from milkspec_head.sensor.spectrum import mean_counts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, TypeVar

    from milkspec_head.interfaces import Clock
    from milkspec_head.sensor.chip import Chip
    from milkspec_head.sensor.exposure import Exposure
    from milkspec_head.sensor.spectrum import Measurement

    T = TypeVar("T")

_MAX_ATTEMPTS = 3
_UNLIT = (None, None, None)
_READ_OUT_US = 1_500_000  # allowed for each frame, beyond its conversion
_PROBE_INTEGRATION = 9
_FILL = 0.85  # of the range, which leaves room for drift and for glints off the tube


class Triad:
    """SparkFun's Triad board: an AS7265x with a white, an IR and a UV LED.

    sensor = Triad(I2CChip(SMBus(1), clock), clock)
    exposure = sensor.choose_exposure()  # with the white standard in the holder
    white = sensor.measure(exposure)
    reflectance(sensor.measure(exposure), white)  # with the milk in the holder
    """

    def __init__(self, chip: "Chip", clock: "Clock") -> None:
        self._chip = chip
        self._clock = clock
        self._firmware = ""  # empty until the chip has been started
        self._factors: list[float] = []
        self.resets = 0

    def start(self) -> str:
        """Bring the chip up now, rather than at its first use; return its firmware version."""
        return self._with_retries(lambda: self._firmware)

    def wake(self) -> None:
        try:
            self._chip.temperatures_c()  # with no chip this fails at once, where `start` waits
            self._firmware = self._chip.start()
        except SensorError:
            self.close()

    def measure(self, exposure: "Exposure") -> "Measurement":
        check_exposure(exposure)
        return self._with_retries(lambda: self._measure(exposure))

    def frame(self, exposure: "Exposure", leds: "Sequence[int]" = (0, 1, 2)) -> list[int]:
        """One frame of counts, unchecked, lit by the LEDs at these positions in `LEDS`."""
        check_exposure(exposure)
        return self._with_retries(lambda: self._frames(exposure, (leds,))[0])

    def choose_exposure(self) -> "Exposure":
        exposure, share = self._brightest_that_fits()
        # Up to a setting of 63 the range grows with the time, so only a dim head gains by waiting.
        if share < _FILL / 2 and exposure["gain"] == GAINS[-1] and exposure["white_ma"] == 50:
            exposure["integration"] = min(255, int(64 * _FILL / max(share, 0.01)) - 1)
        white = self.measure(exposure)
        if max(mean_counts(white)) < full_scale(exposure["integration"]) / 5:
            raise SensorError(
                "weak_white", "Too little light came back: put the white standard in the holder."
            )
        return exposure

    def factory_factors(self) -> list[float]:
        if not self._factors:
            exposure, _ = self._brightest_that_fits()
            self._factors = self._with_retries(lambda: self._read_factors(exposure))
        return list(self._factors)

    def close(self) -> None:
        try:
            self._chip.light(_UNLIT)
        except SensorError:
            self._reset()  # the only other way to put the LEDs out

    def _with_retries(self, job: "Callable[[], T]") -> "T":
        """Do a job on a started chip, resetting it and trying again where that may help."""
        attempt = 0
        while True:
            attempt += 1
            try:
                if not self._firmware:
                    self._firmware = self._chip.start()
                return job()
            except SensorError as fault:
                if attempt == _MAX_ATTEMPTS or (attempt > 1 and fault.code == "no_sensor"):
                    if fault.code not in checks.LIGHT_FAULTS:
                        self._firmware = ""
                        self.close()
                    raise fault
                if fault.code not in checks.LIGHT_FAULTS:
                    self._reset()
            except BaseException as interruption:
                self._firmware = ""
                self.close()
                raise interruption

    def _reset(self) -> None:
        self._firmware = ""
        self._factors = []  # what comes back may be another board
        self.resets += 1
        self._chip.reset()

    def _measure(self, exposure: "Exposure") -> "Measurement":
        # With the dark frame between lit ones, a lid that opens or shuts at any moment shows:
        # either the dark frame is bright or the lit frames disagree.
        every = (0, 1, 2)
        first, dark, second, third = self._frames(exposure, (every, (), every, every))
        lit = [first, second, third]
        checks.check_frames(dark, lit, exposure["integration"])
        measurement = {
            "dark": dark,
            "lit": lit,
            "exposure": dict(exposure),
            "chip_temperature_c": self._temperature_c(),
            "firmware": self._firmware,
        }
        # A coloured sample can look like a dead LED, so the LED gets a frame to itself.
        for led in checks.doubtful_leds(mean_counts(measurement)):
            if checks.rise(dark, self._frames(exposure, ((led,),))[0]) <= checks.NOISE_COUNTS:
                raise SensorError(
                    "dead_led",
                    f"The {LEDS[led][0]} LED gives no light: uncover it, or replace the board.",
                )
        return measurement

    def _frames(
        self, exposure: "Exposure", lightings: "Sequence[Sequence[int]]"
    ) -> list[list[int]]:
        chip = self._chip
        allowed_us = conversion_us(exposure["integration"]) + _READ_OUT_US
        deadline_us = self._clock.now_us() + allowed_us * len(lightings)
        codes = [CURRENTS_MA.index(exposure[key]) for _, key, _ in LEDS]
        chip.configure(GAINS.index(exposure["gain"]), exposure["integration"])
        frames = []
        lit: Sequence[int] = ()
        for leds in lightings:
            if leds != lit:
                chip.light([code if led in leds else None for led, code in enumerate(codes)])
                lit = leds
            frames.append(_by_wavelength(chip.convert()))
            if self._clock.now_us() > deadline_us:
                raise SensorError("timeout", "The sensor answers too slowly: check its cable.")
        chip.light(_UNLIT)
        if not chip.is_intact():
            raise SensorError(
                "settings_lost", "The sensor keeps losing its settings: check its 3.3 V supply."
            )
        return frames

    def _temperature_c(self) -> int:
        sound = [degrees for degrees in self._chip.temperatures_c() if degrees != -128]
        if not sound:
            raise SensorError(
                "thermometer", "The sensor gives no temperature: switch the power off and on."
            )
        return round(sum(sound) / len(sound))

    def _brightest_that_fits(self) -> "tuple[Exposure, float]":
        """An exposure, and the share of the range that its highest band takes."""
        limit = _FILL * full_scale(_PROBE_INTEGRATION)
        for gain in reversed(GAINS):
            # Past 50 mA the white LED gives little more light, and drags the supply down.
            probe = dict(DEFAULT_EXPOSURE, gain=gain, integration=_PROBE_INTEGRATION, white_ma=50)
            while True:
                counts = self.frame(probe)
                peak = max(counts)
                if peak <= limit:
                    probe["integration"] = DEFAULT_EXPOSURE["integration"]
                    return probe, peak / full_scale(_PROBE_INTEGRATION)
                peak_nm = BANDS[counts.index(peak)][1]
                key = "uv_ma" if peak_nm < 420 else "white_ma" if peak_nm < 800 else "ir_ma"
                if probe[key] == CURRENTS_MA[0]:
                    break
                probe[key] = CURRENTS_MA[CURRENTS_MA.index(probe[key]) - 1]
        raise SensorError("saturated", "Even the lowest exposure saturates: close the lid.")

    def _read_factors(self, exposure: "Exposure") -> list[float]:
        counts = self._frames(exposure, ((0, 1, 2),))[0]
        if min(counts) == 0:
            raise SensorError("no_light", "A band is dark: put a filled tube in the holder.")
        values = _by_wavelength(self._chip.calibrated())
        factors = [value / count for value, count in zip(values, counts)]
        # This also refuses the chip's two marks: NaN for no frame yet, 2**32 for saturation.
        if not all(0.01 < factor < 100 for factor in factors):
            raise SensorError(
                "bad_factors", "The sensor has lost its factory calibration: replace the board."
            )
        return factors


def _by_wavelength(values: "Sequence[Any]") -> "list[Any]":
    return [values[6 * die + slot] for _, _, die, slot in BANDS]
