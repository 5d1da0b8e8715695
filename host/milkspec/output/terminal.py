"""Results go to standard output; progress and messages go to standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.prompt import Confirm
from rich.text import Text

# Markup is off because these print column names and supplier IDs that users typed.
results = Console(markup=False, highlight=False, emoji=False)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    messages.print(message)


def can_ask() -> bool:
    return sys.stdin.isatty() and messages.is_terminal


def confirm(question: str) -> bool:
    return Confirm.ask(Text(question), console=messages)


def log_with_times() -> None:
    """For a command that runs for months. Unlike printing, logging survives a full disk."""
    logging.raiseExceptions = False
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work done, from 0 to 1."""
    columns = (TextColumn(label, markup=False), BarColumn(), TaskProgressColumn())
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        disable=not messages.is_terminal,
    )
    task = bar.add_task(label, total=1.0)
    fifths_said = 0

    def advance(share: float) -> None:
        nonlocal fifths_said
        bar.update(task, completed=share)
        # A log cannot redraw a bar, so it gets a line now and then.
        if bar.disable and int(share * 5) > fifths_said:
            fifths_said = int(share * 5)
            left_s = (bar.tasks[0].elapsed or 0) * (1 - share) / share
            say(f"{label}: {share:.0%}" + (f", about {left_s:.0f} s left" if left_s >= 1 else ""))

    with bar:
        yield advance
