"""The options of commands that fit many models: where the work runs, and where it is kept."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Group, Parameter
from platformdirs import user_cache_path

from milkspec.output.terminal import progress, say
from milkspec_head.errors import MilkspecError
from milkspec_models.extras import require_extra

if TYPE_CHECKING:
    from milkspec_models.study.runner import Batch, Runner

_LONG_S = 300
_ESTIMATE_AFTER_S = 15
_CONNECT_S = 10


@Parameter(name="*", group=Group("Running it"))
@dataclass(frozen=True, kw_only=True)
class WorkOptions:
    """
    Parameters
    ----------
    jobs
        How many cores to use. By default, all.
    dask
        Run on the Dask cluster whose scheduler has this address.
    cache
        The folder that keeps finished fits, so that a stopped run resumes. By default, the user's.
    no_cache
        Neither use nor keep finished fits.
    """

    jobs: int | None = None
    dask: str | None = None
    cache: Path | None = None
    no_cache: bool = False

    @contextmanager
    def runner(self, advice: str) -> Iterator["Runner"]:
        """`advice` says how to make a long run shorter."""
        if self.jobs is not None and self.jobs < 1:
            raise MilkspecError("--jobs must be 1 or more: leave it out to use every core.")
        if self.jobs and self.dask:
            raise MilkspecError("A Dask cluster has its own workers: give --dask without --jobs.")

        from milkspec_models.study.runner import Runner

        folder = None if self.no_cache else self.cache or user_cache_path("milkspec")
        watch = partial(_watch, advice + " Ctrl-C loses no finished fit." * bool(folder))
        with _cluster(self.dask) if self.dask else nullcontext():
            try:
                yield Runner(folder, -1 if self.dask else self.jobs, watch)
            except KeyboardInterrupt:
                say("Stopped. Run the same command again to resume." if folder else "Stopped.")
                raise


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    require_extra("dask", "--dask")
    from distributed import Client
    from joblib import parallel_config

    try:
        client: Any = Client(address, timeout=_CONNECT_S)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise MilkspecError(
            f"No Dask scheduler answers at {address}: give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        if not client.nthreads():
            raise MilkspecError(f"The cluster has no workers: run `dask worker {address}`.")
        with parallel_config(backend="dask"):
            yield


@contextmanager
def _watch(advice: str, batch: "Batch") -> Iterator[Callable[[float], None]]:
    """Say what is to be done and, once some fits have finished, how long the rest will take."""
    cached = "all" if batch.cached == batch.fits else f"{batch.cached:,} of them"
    say(f"{batch.title}: {batch.fits:,} fits{f', {cached} in the cache' * bool(batch.cached)}.")
    started, has_said = time.monotonic(), False

    def advance(share: float) -> None:
        nonlocal has_said
        move_bar(share)
        if not has_said and (spent_s := time.monotonic() - started) > _ESTIMATE_AFTER_S:
            left_s, has_said = spent_s * (1 - share) / share, True
            say(f"This will take {_duration(left_s)} more." + f" {advice}" * (left_s > _LONG_S))

    with progress(batch.title) as move_bar:
        yield advance


def _duration(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"about {seconds / length_s:,.0f} {unit}"
    return f"about {round(seconds, -1):.0f} seconds" if seconds > 10 else "a few seconds"
