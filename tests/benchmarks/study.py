"""`milkspec study` against a plain scikit-learn loop, and on two cores against one.

Both use RAW and the paper's five learners, on simulated milk. The first ratio is lower on the
derived features, where growing the trees is most of the work. The others include the start-up,
which a second core does not shorten.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from milkspec_models.study.design import Design
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner
from milkspec_models.tables.reading import read_dataset
from tests.plain_study import plain_scores, screened, splits
from tests.support import run_milkspec


def simulated(folder, samples):
    table = Path(folder) / f"{samples}.csv"
    run_milkspec("simulate", "--samples", samples, "--out", table)
    return table


def against_the_plain_loop(table):
    dataset = read_dataset(table, targets=["fat_pct"])
    dataset = replace(dataset, groups=("a",) * 150 + ("b",) * 150)
    design = Design("group", ["raw"], contaminations=[0, 0.05, 0.1], compare=False)
    started = time.process_time()
    (found,) = run_study(dataset, design, Runner(n_jobs=1)).targets
    ours_s, started = time.process_time() - started, time.process_time()

    x, y, gaps = dataset.rows, dataset.labels["fat_pct"], []
    with threadpool_limits(1):
        for row in found.grid:
            folds = screened(x, splits("group", x, dataset.groups), row.candidate.contamination)
            rmse = plain_scores(x, y, row.candidate.learner, folds)["rmse"]
            gaps.append(abs(row.figures["rmse"] / rmse - 1))
    plain_s = time.process_time() - started
    yield "RAW, five learners, contamination 0, 0.05 and 0.1, two folds of 150 simulated samples:"
    yield f"plain loop {plain_s:.1f} CPU-s, study {ours_s:.1f} CPU-s, **{plain_s / ours_s:.1f}×**."
    yield f"The largest relative difference in RMSE is {max(gaps):.0e}.\n"


def two_cores_against_one(table, shares):
    def seconds(jobs):
        started, cache = time.monotonic(), table.parent / f"{len(shares)}-{jobs}"
        run_milkspec("study", table, *narrowed, "--jobs", jobs, "--cache", cache)
        return time.monotonic() - started

    narrowed = ["--target", "fat_pct", "--features", "raw", "--no-report", "--no-compare"]
    narrowed += [word for share in shares for word in ("--contamination", share)]
    one_s, two_s, again_s = seconds(1), seconds(2), seconds(2)
    yield f"The whole command, five folds of 190 samples, {len(shares)} contaminations:"
    yield f"one core {one_s:.1f} s, two cores {two_s:.1f} s, **{one_s / two_s:.2f}×**."
    yield f"Run again, it takes {again_s:.1f} s.\n"


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        yield from against_the_plain_loop(simulated(folder, 300))
        for shares in ((0, 0.05, 0.1), (0, 0.03, 0.05, 0.07, 0.1)):
            yield from two_cores_against_one(simulated(folder, 190), shares)
