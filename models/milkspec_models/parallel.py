"""Follows the progress of joblib's work, and stops it cleanly."""

from collections.abc import Callable, Generator, Iterable
from typing import Any

from joblib import Parallel, delayed


def for_each(results: Generator[Any, None, None], take: Callable[[Any], None]) -> None:
    """An error or a Ctrl-C is passed to joblib, which would warn if it were only abandoned."""
    try:
        for result in results:
            take(result)
    except BaseException as error:
        results.throw(error)
        raise


def run_fits(fits: Iterable[Callable[[], Any]], in_threads: bool, done: Callable[[], None]) -> None:
    """Threads help only with trees, which release the GIL."""
    parallel = Parallel(-1 if in_threads else 1, "threading", return_as="generator")
    for_each(parallel(delayed(fit)() for fit in fits), lambda _: done())
