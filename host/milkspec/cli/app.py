"""Runs one command, and turns its errors into messages and exit codes."""

import io
import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from milkspec.cli.catalogue import COMMANDS
from milkspec.cli.help import every_command, overview
from milkspec.cli.options.spelling import as_flag
from milkspec_head.errors import MilkspecError
from milkspec_models.options import options_spelled, told_at_a_terminal


def build_app() -> App:
    """A command is imported only when it is run, or asked for its help."""
    no_negatives = Parameter(negative=(), show_default=_default_in_words)  # no --no-json
    app = App(name="milkspec", default_parameter=no_negatives)
    for command in COMMANDS.values():
        app.command(command.import_path, name=command.name)
    return app


def _default_in_words(default: object) -> Any:
    """None, which cyclopts leaves out, for an option that is off or empty unless it is given."""
    if default is False or default in (None, "", ()):
        return None
    return " ".join(map(str, default)) if isinstance(default, tuple) else str(default)


def _run(arguments: Sequence[str]) -> None:
    match arguments:
        case [] | ["--help" | "-h"]:
            print(overview())
        case ["help"] | ["help", "--help" | "-h"]:
            print(every_command())
        case ["help" | "--help" | "-h", *command]:
            _run([*command, "--help"])
        case [name, *_] if name not in (*COMMANDS, "--version"):
            # cyclopts would import every command in order to suggest one.
            guess = "".join(
                f" Did you mean `{near}`?" for near in get_close_matches(name, COMMANDS, 1)
            )
            raise CycloptsError(msg=f"There is no command {name!r}.{guess} See `milkspec help`.")
        case _:
            with options_spelled(as_flag):
                build_app()(
                    arguments, print_error=False, exit_on_error=False, result_action="return_value"
                )


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # tables are UTF-8, whatever the locale
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except CycloptsError as mistake:
        print(f"milkspec: {mistake}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        # The reader has had enough (`| head`); keep the last flush from complaining too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MilkspecError as error:
        print(f"milkspec: {told_at_a_terminal(error)}", file=sys.stderr)
        return 1
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"milkspec: {where}{error.strerror or error}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
