"""A simulated season through the head's own verdict code, with the preset limits."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.limits import usual_limits
from milkspec_head import assessment, verdict

LIMITS = usual_limits(Home(Path(tempfile.gettempdir(), "no-milkspec-home")))


def final_verdicts(model, season):
    """Each can's first verdict, and its last, after a retest in a new tube if one was asked for."""
    targets = head_targets(model)

    def judged(outputs, is_retest):
        readings, is_unknown = assessment.readings_of(outputs, targets, {})
        if is_unknown:
            return verdict.verdict_of(["still_unknown" if is_retest else "unknown"])
        return verdict.verdict_of(verdict.compare(readings, targets, LIMITS, is_retest))

    tubes = [model.program.run(np.vstack(season.read(tube))).tolist() for tube in (0, 1)]
    first = [judged(outputs, False) for outputs in tubes[0]]
    last = [
        judged(outputs, True) if said == verdict.RETEST else said
        for said, outputs in zip(first, tubes[1], strict=True)
    ]
    return np.array(first), np.array(last)


def is_within_limits(season):
    within = True
    for name, limit in LIMITS.items():
        values = season.true_values(name).ravel()
        within &= (limit.get("min", -np.inf) <= values) & (values <= limit.get("max", np.inf))
    return within


def wandering(readings, honest=slice(None)):
    """A season's readings, where each herd also wanders for a week or so at a time."""
    swings = np.log(readings) - np.log(readings).mean(axis=1, keepdims=True)
    # Each borrows the swings of an honest supplier, in reverse order of time.
    swings = (swings - swings.mean(axis=0))[::-1, honest]
    swings = swings[:, np.arange(readings.shape[1]) % swings.shape[1]]
    return readings * np.exp(lfilter([0.15], [1, -0.9], swings, axis=0))
