"""Sending limits to heads."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.fleet import HeadOptions
from milkspec.fleet.limits import note_sent_to_all, note_sent_to_one, own_limits, read_limits
from milkspec.fleet.remote import RemoteHead
from milkspec.output.terminal import say
from milkspec_head.errors import MilkspecError


def limits(
    file: Path | None = None,
    /,
    *,
    every: Annotated[bool, Parameter(name="--all")] = False,
    options: HeadOptions = HeadOptions(),
) -> None:
    """Send heads the limits that milk is judged against.

    It checks the home's limits.toml, and sends it to every head or to the one that you name.
    A head that was sent other limits by name keeps them.

    Args:
        file: Another file of limits, for the head that is named.
        every: Send the home's limits to the heads that have their own too.
    """
    home, is_for_one = options.open_home(), bool(options.head or options.port)
    if file and not is_for_one:
        raise MilkspecError(f"Name a head with --head, or copy {file} to {home.limits_file}.")
    current = read_limits(home, file)
    say(f"The limits are in {file or home.limits_file}")

    def send_to_one(head: RemoteHead) -> str:
        head.configure(limits=current)
        from_other_file = file is not None and file.resolve() != home.limits_file.resolve()
        is_own = note_sent_to_one(home, head.name, current, from_other_file=from_other_file)
        own = ", as its own" if is_own else ""
        return f"judges by limits {current['id']}{own}"

    def send_with_the_others(head: RemoteHead) -> str:
        own = own_limits(home, head.name)
        head.configure(limits=own or current)
        if own:
            return f"keeps its own limits {own['id']} (--all would replace them)"
        return f"judges by limits {current['id']}"

    if not is_for_one:
        note_sent_to_all(home, current, ends_own=every)
    options.on_each(send_to_one if is_for_one else send_with_the_others, every or not is_for_one)
