"""The two lists of commands: the short one of `--help`, and the whole one of `milkspec help`."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator

from milkspec.cli.catalogue import COMMANDS, GROUPS, WEEKLY

_OPENING = "Usage: milkspec COMMAND [OPTIONS]\n\nMilk analysis with an AS7265x spectral sensor."
_MIN_COLUMNS = 40


def overview() -> str:
    weekly = ((name, COMMANDS[name].summary) for name in WEEKLY)
    others = (
        (title, ", ".join(command.name for command in group if command.name not in WEEKLY))
        for title, group in GROUPS.items()
    )
    return "\n\n".join(
        [
            _OPENING,
            _section("In an ordinary week", weekly),
            _section("Other commands", others),
            "To see it work without a sensor:  milkspec demo\n"
            "To see what each command does:    milkspec help\n"
            "To see one command's options:     milkspec COMMAND --help",
        ]
    )


def every_command() -> str:
    width = max(map(len, COMMANDS))
    sections = (
        _section(title, ((command.name.ljust(width), command.summary) for command in group))
        for title, group in GROUPS.items()
    )
    return "\n\n".join([_OPENING, *sections])


def _section(title: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join([f"{title}:", *_aligned(dict(rows))])


def _aligned(rows: dict[str, str]) -> Iterator[str]:
    columns = max(shutil.get_terminal_size().columns, _MIN_COLUMNS)
    width = max(map(len, rows))
    for label, text in rows.items():
        start = f"  {label:<{width}}  "
        indent = " " * len(start)
        yield textwrap.fill(
            text, columns, initial_indent=start, subsequent_indent=indent, break_on_hyphens=False
        )
