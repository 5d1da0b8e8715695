"""Finding out what is wrong with a sensor or a broker."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.connection import Broker
from milkspec.doctor import trace as traces
from milkspec.doctor.examination import Finding, examine_broker, examine_sensor
from milkspec.doctor.wiring import SensorPlace, Wiring, open_wiring, sensor_place
from milkspec.emulator.chip import EmulatedChip
from milkspec.emulator.clock import VirtualClock
from milkspec_head.errors import FaultError, MilkspecError


def doctor(
    *,
    head: str | None = None,
    i2c: str | None = None,
    uart: str | None = None,
    reset_pin: int | None = None,
    emulate: bool = False,
    trace: Path | None = None,
    replay: Path | None = None,
    options: BrokerOptions = BrokerOptions(),
) -> None:
    """Check the sensor, its wiring and the broker.

    Run it on the computer that the sensor is wired to, with the white standard in the holder.

    Args:
        head: The enrolled head whose wiring and broker to check. By default the only one.
        i2c: The sensor's I²C bus. By default the head's, or else /dev/i2c-1.
        uart: The serial port of a sensor in UART mode.
        reset_pin: The GPIO number of the pin that is wired to the sensor's RST.
        emulate: Check an emulated sensor, to see what a healthy one looks like.
        trace: A file in which to record all traffic with the sensor.
        replay: A recorded trace, to check in place of a sensor.
    """
    if sum(map(bool, (i2c, uart, emulate, replay))) > 1:
        raise MilkspecError("Give only one of --i2c, --uart, --emulate and --replay.")
    if trace and replay:
        raise MilkspecError("Give either --trace, to record, or --replay.")
    home = options.open_home()
    head = home.choose_head(head) if head or len(home.heads()) == 1 else None
    broker = options.named_broker() or (home.broker(head) if home.heads() else None)
    place = sensor_place(home.settings_of(head) if head else None, i2c, uart, reset_pin)

    faulty = []
    sensor_findings = _sensor_findings(place, emulate, trace, replay)
    for finding in chain(sensor_findings, _broker_findings(broker)):
        print(f"{finding.outcome:<8} {finding.check:<15} {finding.detail}", flush=True)
        if finding.outcome == "FAULT":
            faulty.append(finding.check)
    if faulty:
        raise MilkspecError(f"Put right what is marked FAULT ({', '.join(faulty)}), and run again.")


def _sensor_findings(
    place: SensorPlace | None, emulate: bool, trace: Path | None, replay: Path | None
) -> Iterator[Finding]:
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


def _broker_findings(broker: Broker | None) -> Iterator[Finding]:
    if broker:
        yield examine_broker(broker)
    else:
        yield Finding("broker", "skipped", "No head is enrolled here: name a broker with --broker.")
