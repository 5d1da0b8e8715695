"""Chooses what the doctor examines, and says what it could not examine."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from milkspec.connection import Broker
from milkspec.doctor import trace as traces
from milkspec.doctor.examination import Finding, examine_broker, examine_sensor
from milkspec.doctor.wiring import SensorPlace, Wiring, open_wiring
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec_head.errors import FaultError


def sensor_findings(
    place: SensorPlace | None, emulate: bool, trace: Path | None, replay: Path | None
) -> Iterator[Finding]:
    """Of a recorded trace, an emulated chip or the wired sensor. `trace` records the traffic."""
    with ExitStack() as stack:
        if replay:
            wiring = traces.replay(stack.enter_context(replay.open(encoding="utf-8")))
        elif emulate:
            wiring = Wiring.of_emulator(EmulatedChip(VirtualClock()))
        elif place is None:
            advice = "the board names its faults itself; for these checks, wire it to a Pi"
            yield Finding("sensor", "skipped", f"It is on a Pico or an ESP32: {advice}.")
            return
        else:
            try:
                wiring = stack.enter_context(open_wiring(place))
            except FaultError as fault:
                advice = "Run this where the sensor is wired, or name it with --i2c or --uart."
                yield Finding("wiring", "FAULT", f"{fault} {advice}")
                return
        if trace:
            wiring = traces.record(wiring, stack.enter_context(trace.open("w", encoding="utf-8")))
        yield from examine_sensor(wiring)


def broker_findings(broker: Broker | None) -> Iterator[Finding]:
    if broker:
        yield examine_broker(broker)
    else:
        yield Finding("broker", "skipped", "No head is enrolled here: name a broker with --broker.")
