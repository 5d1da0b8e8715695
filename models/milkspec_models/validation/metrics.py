"""What held-out predictions say of a target, in the terms of ISO 12099, and its grade."""

from typing import Any

import numpy as np
from scipy.special import ndtr, stdtrit
from sklearn.metrics import mean_absolute_error, r2_score

from milkspec_models.arrays import Floats, Indices
from milkspec_models.intake.samples import is_unwatered
from milkspec_models.model import Grade

_RESAMPLES = 1000
# The RPD that a grade needs, and what the low end of its 95 % interval needs.
_QUANTITATIVE_RPD = (2.5, 2.0)
_SCREENING_RPD = (1.15, 1.0)
_MIN_FOR_QUANTITATIVE = 30
_MIN_GROUPS_TO_GRADE = 3
ENOUGH_GROUPS = 10  # with fewer, the error on new groups can be twice the one that was measured
# Diluting and skimming spread a table's values, and so its RPD, far beyond a day's deliveries.
# A milk target is a number to act on only if its RMSE is within these too.
_QUANTITATIVE_RMSE = {
    "fat_pct": 0.25,
    "protein_pct": 0.2,
    "lactose_pct": 0.2,
    "snf_pct": 0.2,
    "density_g_ml": 0.001,
    "freezing_point_c": 0.0125,
    "added_water_pct": 2.5,
}
_MAX_LEVELS = 12
_LEVEL_EDGES_PCT = (5, 10, 20, 30, 50)


def score(reference: Floats, predicted: Floats) -> dict[str, float]:
    """MAPE is in percent, over the samples whose lab value is not zero."""
    nonzero = reference != 0
    return {
        "r2": float(r2_score(reference, predicted)),
        "mape": float(100 * np.abs(predicted[nonzero] / reference[nonzero] - 1).mean()),
        "mae": float(mean_absolute_error(reference, predicted)),
        "rmse": rmse(predicted, reference),
    }


def rmse(predicted: Floats, reference: Floats) -> float:
    return float(np.sqrt(np.mean((predicted - reference) ** 2)))


def error_figures(
    reference: Floats, predicted: Floats, baseline: Floats, groups: Indices
) -> dict[str, Any]:
    """`baseline` is the mean of the training side. A figure that has no value is None."""
    errors, scores = predicted - reference, score(reference, predicted)
    rmses, rpds = _resample(errors, reference, groups)
    ends = _interval_quantiles(len(np.unique(groups)))
    slope = np.cov(predicted, reference)[0, 1] / (predicted.var(ddof=1) or 1)
    return {
        "samples": len(errors),
        "groups": len(np.unique(groups)),
        **scores,
        "rmse_interval": np.quantile(rmses, ends).tolist(),
        "baseline_rmse": rmse(baseline, reference),
        "rpd": float(reference.std() / max(scores["rmse"], 1e-9 * reference.std())),
        "rpd_interval": np.quantile(rpds, ends).tolist(),
        "bias": float(errors.mean()),
        "sep": float(errors.std(ddof=1)),
        "slope": float(slope) if np.ptp(predicted) else None,
    }


def _resample(errors: Floats, reference: Floats, groups: Indices) -> tuple[Floats, Floats]:
    """RMSE and RPD in bootstrap samples of whole groups."""
    _, groups = np.unique(groups, return_inverse=True)
    deviations = reference - reference.mean()
    sums = np.array([np.bincount(groups, part) for part in (None, errors**2, deviations**2)])
    random, count = np.random.default_rng(0), sums.shape[1]
    drawn = [sums[:, random.integers(count, size=count)].sum(axis=1) for _ in range(_RESAMPLES)]
    samples, squared, spread = np.transpose(drawn)
    return np.sqrt(squared / samples), np.sqrt(spread / (squared + 1e-18 * sums[2].sum()))


def _interval_quantiles(groups: int) -> Floats:
    """The 2.5 and 97.5 % quantiles, widened for a bootstrap of few groups (Hesterberg, 2015)."""
    reach = np.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, 0.975)
    return np.asarray(ndtr([-reach, reach]))


def grade(target: str, figures: dict[str, Any]) -> Grade:
    def reaches(needed: tuple[float, float]) -> bool:
        return bool(figures["rpd"] >= needed[0] and figures["rpd_interval"][0] >= needed[1])

    enough = figures["samples"] >= _MIN_FOR_QUANTITATIVE and figures["groups"] >= ENOUGH_GROUPS
    close = is_close(target, figures["rmse"])
    if enough and close and reaches(_QUANTITATIVE_RPD):
        return "quantitative"
    return "screening" if reaches(_SCREENING_RPD) else "unusable"


def is_close(target: str, error: float) -> bool:
    """Whether an error is small enough for the target's number to be acted on."""
    return error <= _QUANTITATIVE_RMSE.get(target, np.inf)


def unwatered_figures(
    target: str, reference: Floats, predicted: Floats, groups: Indices
) -> dict[str, Any]:
    """Water moves every target, so a model that sees only water looks good on all of them.

    On unwatered milk a target is `unusable` unless it is shown to beat quoting their average.
    """
    found = {
        "samples": len(reference),
        "rmse": rmse(predicted, reference),
        "bias": float(np.mean(predicted - reference)),
        "sd": float(reference.std()),
        "grade": "unusable",
    }
    if reference.std() and len(np.unique(groups)) >= _MIN_GROUPS_TO_GRADE:
        figures = error_figures(
            reference, predicted, np.full_like(reference, reference.mean()), groups
        )
        found["grade"] = grade(target, figures)
    return found


def water_figures(reference_pct: Floats, low_pct: Floats) -> dict[str, Any]:
    """How often the whole interval is above zero: on honest milk, and by level of dilution."""
    alarms, honest = low_pct > 0, is_unwatered(reference_pct)
    levels = np.round(reference_pct, 1)
    if len(np.unique(levels[~honest])) > _MAX_LEVELS:
        levels = np.searchsorted(_LEVEL_EDGES_PCT, reference_pct).astype(float)
    members = [(levels == level) & ~honest for level in np.unique(levels[~honest])]
    return {
        "honest_samples": int(honest.sum()),
        "false_alarm_rate": float(alarms[honest].mean()) if honest.any() else None,
        "detection": [
            {
                "from_pct": float(reference_pct[rows].min()),
                "to_pct": float(reference_pct[rows].max()),
                "samples": int(rows.sum()),
                "rate": float(alarms[rows].mean()),
            }
            for rows in members
        ],
    }
