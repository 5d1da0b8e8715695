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


@contextmanager
def options_spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)
