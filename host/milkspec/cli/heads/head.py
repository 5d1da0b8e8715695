"""Running a head on this computer."""

from milkspec.cli.options.home import HomePath
from milkspec.emulated_head.programs import needs_installing
from milkspec.fleet.home import Home
from milkspec.output.terminal import can_ask, confirm, say
from milkspec_head.errors import MilkspecError
from milkspec_head.ports import linux
from milkspec_head.ports.signals import stop_on_signal

_DOWNLOAD = "Emulating a board needs MicroPython. Download it from conda-forge?"


def head(
    name: str | None = None,
    *,
    emulate: bool = False,
    real_time: bool = False,
    home: HomePath = None,
) -> None:
    """Run an enrolled head on this computer, until Ctrl-C.

    Type a supplier's ID and Enter to measure, or `*white` to read the white standard.

    Args:
        name: Not needed if only one head is enrolled.
        emulate: Use the emulated sensor and simulated milk. A board's firmware runs on MicroPython.
        real_time: With --emulate, take as long over each sample as a real sensor does.
    """
    folder = Home.at(home)
    name = folder.choose_head(name)
    settings = folder.settings_of(name)
    is_pi = settings["board"] == "pi"
    if not is_pi and not emulate:
        raise MilkspecError(f"{name} is a {settings['board']}: install it there, or use --emulate.")
    if not is_pi and not settings["wifi"]:
        raise MilkspecError(f"Enrol {name} with --wifi (any name), so that it joins a broker.")
    if not is_pi and needs_installing("micropython") and can_ask() and not confirm(_DOWNLOAD):
        raise MilkspecError("Install MicroPython's Unix port, put it on PATH, and run this again.")
    stop = stop_on_signal()
    say(f"Starting {name}" + (" on the emulated sensor, with simulated milk." if emulate else "."))
    if not emulate:
        linux.run(settings, folder.private_folder("local", name), stop)
        return

    from milkspec.emulated_head.dairy import DairyHolder
    from milkspec.emulated_head.on_cpython import run_emulated
    from milkspec.emulated_head.on_micropython import MicroPythonHead

    holder = DairyHolder(folder, name)
    holder.clock.is_real_time = real_time
    if is_pi:
        run_emulated(folder, settings, holder, stop, attended=True)
        return
    with MicroPythonHead(folder, name, holder) as board:
        while not stop.wait(0.2):
            if board.process.poll() is not None:
                raise MilkspecError(f"The firmware stopped: see {board.log}.")
