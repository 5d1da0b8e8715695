"""Training time against the paper's grid as a plain loop, and on ten times the samples."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from sklearn.ensemble import IsolationForest
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from milkspec_models.learners.paper import PAPER_LEARNERS, make_estimator
from milkspec_models.preprocessing.features import PAPER_FEATURES, feature_program
from milkspec_models.training import train
from tests.calibration import simulated_milk

FOLDS, CONTAMINATIONS = 5, 5


def timed_training(samples):
    """Seconds of CPU and of the clock, and the process's peak memory in MB."""
    dataset = simulated_milk(samples)
    cpu, clock = time.process_time(), time.monotonic()
    train(dataset)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_mb = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return time.process_time() - cpu, time.monotonic() - clock, peak_mb


def paper_grid_s(dataset):
    """CPU time of one fold, target and contamination, multiplied out to the whole grid."""
    learnt, unseen = next(KFold(FOLDS, shuffle=True, random_state=42).split(dataset.rows))
    labels, forest_s, learners_s = dataset.labels["fat_pct"], 0, 0
    for name in PAPER_FEATURES:
        x = feature_program(name, dataset.rows, dataset.inputs.wavelengths_nm).run(dataset.rows)
        started = time.process_time()
        forest = IsolationForest(n_estimators=1000, contamination=0.05, random_state=42)
        kept = learnt[forest.fit_predict(x[learnt]) == 1]
        screened = time.process_time()
        for key in PAPER_LEARNERS:
            make_estimator(key).fit(x[kept], labels[kept]).predict(x[unseen])
        forest_s += screened - started
        learners_s += time.process_time() - screened
    # The loop needs no forest at a contamination of 0, and shares each among the five learners.
    one_fold_s = CONTAMINATIONS * learners_s + (CONTAMINATIONS - 1) * forest_s
    return one_fold_s * FOLDS * len(dataset.labels)


def run(data):
    yield "| Six targets of simulated milk | CPU (s) | Clock (s) | Peak memory (MB) |"
    yield "|---|---|---|---|"
    cpu_s = {}
    for samples in (200, 2_000):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            cpu_s[samples], clock_s, peak_mb = fresh.submit(timed_training, samples).result()
        cells = f"{cpu_s[samples]:.1f} | {clock_s:.1f} | {peak_mb:.0f}"
        yield f"| `train`, {samples:,} samples | {cells} |"
    with threadpool_limits(1):
        paper_s = paper_grid_s(simulated_milk(200))
    yield f"| The paper's five-fold grid, 200 samples, from a 150th of it | {paper_s:,.0f} | | |"
    yield f"\n`train` takes {paper_s / cpu_s[200]:.0f}× less CPU time than the paper's grid."
    yield f"Ten times the samples take {cpu_s[2_000] / cpu_s[200]:.1f}× the time."
