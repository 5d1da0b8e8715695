"""The sensor driver beside SparkFun's package, and how hard the simulated milk is.

The first table is timed on the emulator's clock, with a chip that has already started. ams
publishes no handshake time; users' frame rates suggest up to about 2.5 ms. The second gives the
error of kernel ridge regression, calibrated on 200 simulated milks and tested on 1,000 others.
"""

import time

from milkspec.doctor.sparkfun import sparkfun_driver
from milkspec.emulator.behaviour import Quirks
from milkspec_head.targets import MILK_TARGETS
from tests.sensor_rig import Rig, driver_heap_bytes, simulated_errors, sparkfun_measurement


def ours_s(bus="i2c", **options):
    rig = Rig(bus, **options)
    rig.sensor.start()
    return rig.seconds(rig.measure)


def sparkfun_s(calibrated, **options):
    rig = Rig(**options)
    with sparkfun_driver(rig.chip, rig.clock) as driver:
        driver.begin()
        sparkfun_measurement(driver)  # its first skips a conversion, and returns a stale frame
        return rig.seconds(lambda: sparkfun_measurement(driver, calibrated))


def run(data):
    yield "A dark and three lit frames at integration 49, on the emulator's clock (limit 1.11 s).\n"
    yield "| Bus | Handshake | milkspec | SparkFun, raw | SparkFun, calibrated |"
    yield "|---|---|---|---|---|"
    for khz, ms in [(400, 1), (400, 3), (100, 1)]:
        options = {"bus_hz": khz * 1000, "quirks": Quirks(handshake_us=ms * 1000)}
        ours = ours_s(**options)
        theirs = (sparkfun_s(calibrated, **options) for calibrated in (False, True))
        cells = " | ".join(f"{seconds:.2f} s ({seconds / ours:.1f}×)" for seconds in theirs)
        yield f"| I²C, {khz} kHz | {ms} ms | {ours:.2f} s | {cells} |"
    yield f"| UART | 1 ms | {ours_s('uart'):.2f} s | | |"

    heaps = (f"{driver_heap_bytes(bus) / 1024:.1f} KB for {bus}" for bus in ("i2c", "uart"))
    yield f"\nPrecompiled code on MicroPython's 64-bit heap: {', '.join(heaps)}."
    rig, started = Rig(), time.process_time()
    for _ in range(200):
        rig.measure()
    yield f"CPU for an emulated measurement: {(time.process_time() - started) * 5:.1f} ms.\n"

    yield "| Simulated target | RMSE | RPD |"
    yield "|---|---|---|"
    for (_, label, unit, decimals), rmse, rpd in zip(
        MILK_TARGETS, *simulated_errors(), strict=True
    ):
        yield f"| {label} | {rmse:.{decimals}f} {unit} | {rpd:.1f} |"
