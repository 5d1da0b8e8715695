"""The demo's options, and its temporary home and broker."""

import math
import signal
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from milkspec.broker.embedded import embedded_broker
from milkspec.cli.options.fleet import BrokerOptions
from milkspec.cli.options.table import LearningOptions
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError


def demo(
    *,
    samples: int | None = None,
    interval: float | None = None,
    data: Path | None = None,
    runtime: Literal["cpython", "micropython"] = "cpython",
    port: int | None = None,
    options: BrokerOptions = BrokerOptions(),
    table: LearningOptions = LearningOptions(),
) -> None:
    """See the whole product work, on an emulated sensor.

    It trains a model, sends it to an emulated head, shows the results and serves the console.
    Without --home it keeps its records in a folder of its own, beside the real home; with --samples
    it keeps none. Without --broker it works on an embedded broker.

    Args:
        samples: End once this many results have arrived, with no console.
        interval: Seconds between the results shown. By default none with --samples, otherwise 1.
        data: Train on most groups of this table, and play the rest through the emulated chip.
        runtime: Run a Pi's head on CPython, or a Pico's firmware on MicroPython.
        port: The console's TCP port. By default 8265, or a free one if that is taken.
    """
    pause_s = (0.0 if samples else 1.0) if interval is None else interval
    if (samples is not None and samples < 1) or not 0 <= pause_s < math.inf:
        raise MilkspecError("--samples must be 1 or more, and --interval 0 or more.")
    if data is None and table != LearningOptions():
        raise MilkspecError("Options such as --target describe a table: name it with --data.")
    if samples and port is not None:
        raise MilkspecError("With --samples there is no console, so leave out --port.")
    broker = options.named_broker()
    # Whatever its unit, a table is scaled and played as reflectance.
    dataset = replace(table, inputs="reflectance").read_dataset(data) if data else None

    with ExitStack() as stack:
        # Either signal unwinds all this, so that no head or temporary folder is left behind.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        if samples is None:
            stack.enter_context(suppress(KeyboardInterrupt))  # the one way that it ends
        if options.home:
            home = Home(options.home)
        elif samples:
            home = Home(Path(stack.enter_context(TemporaryDirectory())))
        else:
            home = Home(Path(f"{Home.at(None).path.resolve()}-demo"))
        home.private_folder()

        # Only now, so that a mistake is refused without waiting for the learners to load.
        from milkspec.cli.calibration.train import show_grades
        from milkspec.demo.milks import table_milks
        from milkspec.demo.run import Demo

        milks = table_milks(dataset) if dataset else None
        broker = broker or stack.enter_context(embedded_broker())
        board: Literal["pi", "pico"] = "pi" if runtime == "cpython" else "pico"
        running = Demo(home, broker, board, milks, pause_s, show_grades)
        if samples:
            running.run(samples)
        else:
            running.serve(port)
