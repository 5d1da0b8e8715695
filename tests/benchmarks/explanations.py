"""The CPU time of one explanation and of a report, for six targets of simulated milk.

The last column is the `shap` library's permutation explainer at its defaults, once it is compiled.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from milkspec.report.training import write_training_report
from milkspec_models.explanations.row import explain_row
from milkspec_models.training import train
from tests.calibration import simulated_milk


def timed(work, *arguments):
    started = time.process_time()
    answer = work(*arguments)
    return answer, time.process_time() - started


def shap_library_s(model):
    """Its permutation explainer at its defaults, once its code is compiled."""
    import shap

    explainer = shap.explainers.Permutation(lambda x: model.predict(x).values, model.examples)
    explainer(model.examples[:1], max_evals=40, silent=True)
    return timed(lambda: explainer(model.examples[1:2], silent=True))[1]


def run(data):
    yield "| Simulated samples | Training | Report | Its size | One explanation | shap library |"
    yield "|---|---|---|---|---|---|"
    for samples in (200, 2000):
        dataset = simulated_milk(samples)
        with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
            model, training_s = timed(train, dataset)
            path = Path(folder) / "report.html"
            _, report_s = timed(write_training_report, model, dataset, path)
            row_s = np.median([timed(explain_row, model, row)[1] for row in dataset.rows[:9]])
            yield (
                f"| {samples:,} | {training_s:.0f} s | {report_s:.1f} s "
                f"| {path.stat().st_size / 1e3:.0f} kB | {1000 * row_s:.0f} ms "
                f"| {shap_library_s(model) / row_s:.0f}× as long |"
            )
    halves = np.random.default_rng(0).random(dataset.rows.shape) < 0.5
    mixed = np.where(halves, dataset.rows, np.roll(dataset.rows, 7, axis=0))
    unknown = np.mean(model.predict(mixed).novelty > 1)
    yield f"\nOf spectra that mix two samples' bands, {unknown:.0%} are unknown to the model."
