"""Spells an option in a message as Python, the command line or a page would have it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]  # of a parameter's name and its value, which may be None


def _as_argument(name: str, value: object) -> str:
    return f"{name}={'...' if value is None else repr(value)}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=_as_argument)


def option(name: str, value: object = None) -> str:
    """A parameter as the user would give it: `reduce=True` in Python, `--reduce` in a command."""
    return _spelling.get()(name, value)


def with_terminal_hint(error: Exception, hint: str) -> Exception:
    """Add advice that names a command or an option. A terminal shows it, and a page does not."""
    error.add_note(hint)
    return error


def told_at_a_terminal(error: Exception) -> str:
    return " ".join([str(error), *getattr(error, "__notes__", ())])


@contextmanager
def options_spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
