"""Trains in a process of its own, at a low priority, so that the intake never waits for it."""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path

from milkspec_head.errors import MilkspecError

_NICENESS = 10  # a tenth of a busy core: at 19, a computer that is never idle would not finish


@dataclass(frozen=True)
class Training:
    name: str
    share: float = 0
    model_id: str | None = None
    failure: str | None = None

    @property
    def is_running(self) -> bool:
        return not (self.model_id or self.failure)


class Trainer:
    def __init__(self, home: Path, database_url: str) -> None:
        self._home = home
        self._database_url = database_url
        self._lock = threading.Lock()
        self._process: BaseProcess | None = None
        self.last: Training | None = None

    def start(self, name: str) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy other threads' locks
        with self._lock:
            if self.last and self.last.is_running:
                raise MilkspecError(f"{self.last.name} is being trained: wait for it to finish.")
            news, theirs = context.Pipe(duplex=False)
            arguments = self._home, self._database_url, name, theirs
            with theirs:
                self._process = process = context.Process(target=_train, args=arguments)
                process.start()
            self.last = training = Training(name)
        threading.Thread(target=self._follow, args=(training, process, news), daemon=True).start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()

    def _follow(self, training: Training, process: BaseProcess, news: Connection) -> None:
        with news, suppress(EOFError):
            while training.is_running:
                self.last = training = news.recv()
        process.join()
        if training.is_running:
            was_stopped = process.exitcode == -signal.SIGTERM
            failure = "Training ended early. The computer may have run out of memory."
            self.last = None if was_stopped else replace(training, failure=failure)


def _train(path: Path, database_url: str, name: str, news: Connection) -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console ends it
    from milkspec.calibration.training import train_from_records
    from milkspec.fleet.home import Home
    from milkspec.records.store import Store

    home = Home(path)
    with suppress(BrokenPipeError):  # the console has gone
        try:
            with Store(home, database_url) as store:
                entry = train_from_records(
                    home, store, name, lambda share: news.send(Training(name, share))
                )
            news.send(Training(entry.name, 1, model_id=entry.id))
        except (MilkspecError, OSError) as error:
            news.send(Training(name, failure=str(error)))
