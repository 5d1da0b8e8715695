"""Run jobs once each, on every core or on whatever joblib backend is active."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import ThreadpoolController

from milkspec_head.errors import MilkspecError
from milkspec_models.arrays import Floats
from milkspec_models.study.cache import Cache, software_digest

_WORTH_WORKERS_S = 4.0  # they take about two seconds to import scikit-learn
_YARDSTICK_S = 0.0040  # what `_yardstick_s` takes on the machine that the costs were timed on


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    key: str  # equal for jobs with the same answer
    cost_s: float
    function: Callable[..., Floats]  # gives a flat array
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Estimate:
    jobs: int
    cached: int  # of those
    workers: int
    seconds: float


class Workshop:
    """`workers` is joblib's `n_jobs`. By default it is every core, if the work is worth it."""

    def __init__(
        self,
        cache: Cache,
        workers: int | None = None,
        announce: Callable[[Estimate], None] = lambda estimate: None,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        self.answers: dict[str, Floats] = {}
        self._cache, self._workers = cache, workers
        self._announce, self._progress = announce, progress
        self._done_s = 0.0

    def expect(self, jobs: Iterable[Job], unplanned_s: float = 0.0) -> float:
        """Announce the whole of the work, and return its cost."""
        distinct = {job.key: job for job in jobs}
        pending = self.pending(distinct.values())
        cost_s = sum(job.cost_s for job in pending) + unplanned_s * bool(pending)
        seconds = cost_s * _yardstick_s() / _YARDSTICK_S
        if self._workers is None:
            self._workers = -1 if seconds > _WORTH_WORKERS_S else 1
        workers = effective_n_jobs(self._workers)
        cached = len(distinct) - len(pending)
        self._announce(Estimate(len(distinct), cached, workers, seconds / workers))
        return cost_s

    def pending(self, jobs: Iterable[Job]) -> list[Job]:
        """Those without an answer, longest first so that no worker is left alone at the end."""
        unknown = {job.key: job for job in jobs if job.key not in self.answers}
        self.answers.update(self._cache.find(unknown))
        pending = [job for job in unknown.values() if job.key not in self.answers]
        return sorted(pending, key=lambda job: -job.cost_s)

    def run(self, jobs: Iterable[Job], later_s: float = 0.0) -> None:
        """Fill in `answers`. The cost of what is to follow these jobs keeps the progress true."""
        pending = {job.key: job for job in self.pending(jobs)}
        if not pending:
            return
        total_s = self._done_s + sum(job.cost_s for job in pending.values()) + later_s
        local = {"initializer": _end_with, "initargs": (os.getpid(),)}  # a cluster ignores these
        parallel = Parallel(self._workers, return_as="generator_unordered", **local)
        calls = (delayed(_work)(job, software_digest()) for job in pending.values())
        with _deaf_to_ctrl_c():
            finishing = parallel(calls)
        for key, answer in finishing:
            self._cache.keep(key, answer)
            self.answers[key] = answer
            self._done_s += pending[key].cost_s
            self._progress(min(self._done_s / total_s, 1.0))


def _work(job: Job, software: str) -> tuple[str, Floats]:
    if software != software_digest():
        raise MilkspecError(
            "A worker has another version of milkspec, numpy, scipy, scikit-learn or XGBoost: "
            "install the same ones everywhere, and start the workers again."
        )
    # One thread each gives the same bits on any number of cores.
    with _thread_pools().limit(limits=1):
        return job.key, job.function(*job.arguments)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Workers started meanwhile stay so, or each would answer it with a traceback."""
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


def _yardstick_s() -> float:
    """How long this machine takes to grow one tree."""
    x, times_s = np.random.default_rng(0).random((160, 50)), []
    for _ in range(3):
        started = time.perf_counter()
        DecisionTreeRegressor(random_state=0).fit(x, x.sum(axis=1))
        times_s.append(time.perf_counter() - started)
    return min(times_s)
