"""Reading a calibration's tubes at a terminal."""

import sys

from milkspec.calibration.measuring import Tube, tubes_to_read
from milkspec.calibration.scanning import Scanner, WhiteNeededError
from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.output.terminal import say
from milkspec_head.errors import FaultError
from milkspec_models.wording import counted

_SKIP, _STOP = "s", "q"
_ANSWERS = {"": "", _SKIP: _SKIP, "skip": _SKIP, _STOP: _STOP, "quit": _STOP, "stop": _STOP}
_LOST_HEAD = ("no_answer", "wrong_key")


def scan(
    *samples: str,
    readings: int = 1,
    again: bool = False,
    milk: str | None = None,
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Guide you through reading the calibration's tubes.

    If you stop, it goes on from the same tube next time.

    Args:
        samples: Parent milks or mixes of the plan, or IDs of your own. By default, the whole plan.
        readings: How many tubes to read of each sample. Use 3 for a transfer.
        again: Read the named samples anew, after a mistake. The last reading counts.
        milk: The kind of milk that they are, such as buffalo, if not the usual kind.
    """
    home = options.open_home()
    with records.open_store(home) as store:
        name = home.choose_head(options.head)
        tubes = tubes_to_read(store, name, samples, readings, again)
        if not tubes:
            say(f"{name} has read all of those tubes: name a sample with --again to repeat it.")
            return
        with options.reach() as head:
            done = _guide(Scanner(home, store, head), tubes, milk)
    left = len(tubes) - done
    ending = f" {left} left: run this again to go on." if left else ""
    say(f"Stored {counted(done, 'reading')}.{ending}")


def _guide(scanner: Scanner, tubes: list[Tube], milk: str | None) -> int:
    """Return how many tubes were read. After a fault, it asks for the same thing again."""
    head = scanner.head
    if scanner.status()["simulated"]:
        say(f"{head.name} is emulated, so each tube is filled for you, with simulated milk.")
    say(f"Press Enter when the holder is ready; type {_SKIP} to skip a tube, or {_STOP} to stop.")
    place = done = 0
    while place < len(tubes):
        tube, needs_white = tubes[place], scanner.needs_white()
        step = "Put the white standard in." if needs_white else _instruction(tube)
        answer = _ask(f"[{place + 1}/{len(tubes)}] {step}")
        if answer == _STOP:
            break
        if answer == _SKIP:
            place += not needs_white
            continue
        try:
            if needs_white:
                head.read_white()
                continue
            sequence = scanner.read(tube.sample_id, milk)
        except (FaultError, WhiteNeededError) as fault:
            if isinstance(fault, FaultError) and fault.code in _LOST_HEAD:
                raise
            say(str(fault))
            continue
        print(f"{tube.sample_id}: stored as {head.name} #{sequence}", flush=True)
        place, done = place + 1, done + 1
    return done


def _instruction(tube: Tube) -> str:
    if tube.reading > 1:
        return f"{tube.sample_id}, reading {tube.reading}: take the tube out, invert it, put it in."
    if tube.is_can:
        return f"{tube.sample_id}: stir the next ordinary can, fill a tube and put it in."
    pour = f"pour {tube.recipe}, " if tube.recipe else ""
    return f"{tube.sample_id}: {pour}stir, fill a tube and put it in."


def _ask(instruction: str) -> str:
    """Only a bare Enter measures, so that a wrong key or a scanned barcode does nothing."""
    while True:
        say(instruction)
        line = sys.stdin.readline()
        if (answer := _ANSWERS.get(line.strip().lower()) if line else _STOP) is not None:
            return answer
