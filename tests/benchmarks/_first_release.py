"""Run by `season` on the first release's own source: its model, verdicts and history note.

It reads a pickled job from standard input, and writes its answer to standard output.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
from milkspec.records.history import MOST_DELIVERIES, departure_of

from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.limits import read_limits
from milkspec_head import assessment, verdict
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.training import train

job = pickle.load(sys.stdin.buffer)
inputs = Inputs("reflectance", tuple(map(float, WAVELENGTHS_NM)))
model = train(Dataset(inputs, *job["calibration"]))
targets = head_targets(model)
with tempfile.TemporaryDirectory() as folder:
    limits = read_limits(Home(Path(folder)))["targets"]


def judged(outputs, is_retest):
    readings, is_unknown = assessment.readings_of(outputs, targets, {})
    if is_unknown:
        return verdict.verdict_of(["still_unknown" if is_retest else "unknown"])
    return verdict.verdict_of(verdict.compare(readings, limits, is_retest))


def answers(first_tubes, second_tubes):
    outputs, again = (model.program.run(tubes) for tubes in (first_tubes, second_tubes))
    first = [judged(row, False) for row in outputs.tolist()]
    pairs = zip(first, again.tolist(), strict=True)
    last = [judged(row, True) if said == verdict.RETEST else said for said, row in pairs]
    return outputs, np.array(first), np.array(last)


def notes(deliveries):
    """Whether each of one supplier's deliveries is marked as unlike their past."""
    past, marks = {target["name"]: [] for target in targets}, []
    for outputs in model.program.run(deliveries).tolist():
        readings, _ = assessment.readings_of(outputs, targets, {})
        values = {name: reading and reading[0] for name, reading in readings.items()}
        marks.append("water" if departure_of(values, past) else "")
        past = {name: [*past[name], values[name]][-MOST_DELIVERIES:] for name in past}
    return marks


answer = {
    "tubes": {name: answers(*tubes) for name, tubes in job["tubes"].items()},
    "alerts": [np.array([notes(own) for own in log.swapaxes(0, 1)]).T for log in job["logs"]],
}
pickle.dump(answer, sys.stdout.buffer)
