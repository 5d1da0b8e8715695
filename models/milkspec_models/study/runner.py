"""Runs each of a study's fits once, on every core or on the active joblib backend.

A result is cached under a hash of everything that made it: the numbers, the settings, this
project's code and the libraries' versions. If any of them changes, the old result is not used.
"""

import os
import random
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from importlib.metadata import distributions
from itertools import count
from pathlib import Path
from typing import Any

import joblib

from milkspec_head import bands, features, formulas
from milkspec_head.errors import MilkspecError
from milkspec_models.learners.base import one_thread
from milkspec_models.parallel import for_each

_KEPT = timedelta(days=60)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "xgboost", "xgboost-cpu", "jax", "optax")
_ALONE_S = 1.0  # workers take about two seconds to start, so a short study does without them


@dataclass(frozen=True)
class Batch:
    title: str
    fits: int
    cached: int  # of those


# Called as each batch starts. It yields a function that takes the share of the batch done.
Watch = Callable[[Batch], AbstractContextManager[Callable[[float], None]]]


class Runner:
    """Calls are collected by `submit`, and made by `run`.

    Args:
        folder: Keeps finished fits, so that an interrupted or widened study repeats none.
        n_jobs: As joblib's. By default every core, once the work has proved long enough.
        watch: Follows the progress.
    """

    def __init__(
        self,
        folder: Path | None = None,
        n_jobs: int | None = None,
        watch: Watch = lambda batch: nullcontext(lambda share: None),
    ) -> None:
        memory = joblib.Memory(folder, verbose=0)
        memory.reduce_size(age_limit=_KEPT)
        self._kept = memory.cache(_kept, ignore=["result"])
        self._n_jobs, self._watch, self._busy_s = n_jobs, watch, 0.0
        self._results: dict[str, Any] = {}
        self._waiting: dict[str, Callable[[], Any]] = {}

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Returns a function that gives the result after the next `run`."""
        key = joblib.hash((software_digest(), function, arguments), "sha1")
        if key not in self._results:
            self._waiting[key] = partial(function, *arguments)
        return partial(self._results.__getitem__, key)

    def run(self, title: str) -> None:
        waiting, self._waiting = self._waiting, {}
        for key in filter(self._kept.check_call_in_cache, waiting):
            if (result := self._kept(key)) is not None:
                self._results[key] = result
        calls = [(key, call) for key, call in waiting.items() if key not in self._results]
        # In random order, the share that is done tells how long the rest will take.
        random.Random(0).shuffle(calls)
        done = count(1)

        def keep(finished: tuple[str, Any]) -> None:
            key, result = finished
            self._kept.call(key, result)
            self._results[key] = result
            advance(next(done) / len(calls))

        if waiting:
            with self._watch(Batch(title, len(waiting), len(waiting) - len(calls))) as advance:
                for_each(self._finishing(list(calls)), keep)

    def _finishing(self, calls: list[tuple[str, Callable[[], Any]]]) -> Generator[Any, None, None]:
        while calls and self._n_jobs is None and self._busy_s < _ALONE_S:
            started = time.monotonic()
            yield _work(*calls.pop(), software_digest())
            self._busy_s += time.monotonic() - started
        local = {"initializer": _end_with, "initargs": (os.getpid(),)}  # a cluster ignores these
        parallel = joblib.Parallel(self._n_jobs or -1, return_as="generator_unordered", **local)
        with _ignoring_ctrl_c():
            work = (joblib.delayed(_work)(*call, software_digest()) for call in calls)
            finishing = parallel(work) if calls else ()
        yield from finishing


@cache
def software_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    sources += [Path(str(module.__file__)) for module in (bands, features, formulas)]
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    return str(joblib.hash((versions, [source.read_text("utf-8") for source in sources]), "sha1"))


def _kept(key: str, result: Any = None) -> Any:
    """Results are cached here and not by the workers, which may have disks of their own."""
    return result


def _work(key: str, call: Callable[[], Any], software: str) -> tuple[str, Any]:
    if software != software_digest():
        raise MilkspecError(
            "A worker has another version of milkspec, numpy, scipy, scikit-learn or XGBoost: "
            "install the same ones everywhere, and start the workers again."
        )
    with one_thread():
        return key, call()


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Ignore SIGINT while workers start, so that they inherit this and print no traceback."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


def _end_with(parent: int) -> None:
    """Leave no worker behind if the study is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # on Windows a launcher stands between a worker and its parent
        threading.Thread(target=watch, daemon=True).start()
