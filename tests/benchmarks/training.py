"""Training time and memory, on 200 samples and on ten times as many."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from milkspec_models.training import train
from tests.calibration import simulated_milk


def timed_training(samples):
    """Seconds of CPU and of the clock, and the process's peak memory in MB."""
    dataset = simulated_milk(samples)
    cpu, clock = time.process_time(), time.monotonic()
    train(dataset)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return time.process_time() - cpu, time.monotonic() - clock, peak_mb


def run(data):
    yield "| Six targets of simulated milk | CPU (s) | Clock (s) | Peak memory (MB) |"
    yield "|---|---|---|---|"
    cpu_s = {}
    for samples in (200, 2_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            cpu_s[samples], clock_s, peak_mb = fresh.submit(timed_training, samples).result()
        cells = f"{cpu_s[samples]:.1f} | {clock_s:.1f} | {peak_mb:.0f}"
        yield f"| `train`, {samples:,} samples | {cells} |"
    yield f"\nTen times the samples take {cpu_s[2_000] / cpu_s[200]:.1f}× the time."
