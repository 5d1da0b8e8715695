"""Finding out what is wrong with a sensor or a broker."""

from itertools import chain
from pathlib import Path

from milkspec.cli.options.fleet import BrokerOptions
from milkspec.doctor.findings import broker_findings, sensor_findings
from milkspec.doctor.wiring import sensor_place
from milkspec_head.errors import MilkspecError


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
    for finding in chain(sensor_findings(place, emulate, trace, replay), broker_findings(broker)):
        print(f"{finding.outcome:<8} {finding.check:<15} {finding.detail}", flush=True)
        if finding.outcome == "FAULT":
            faulty.append(finding.check)
    if faulty:
        raise MilkspecError(f"Fix each FAULT ({', '.join(faulty)}), and run this again.")
