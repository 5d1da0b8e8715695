"""The evidence that a supplier's last deliveries differ from those before, for every run length.

Arrays are by supplier, then by run length, then by alert or axis.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats
from milkspec_models.supplier_screen.histories import Histories
from milkspec_models.supplier_screen.variation import RUN_LENGTHS, Axes, Variation

MIN_USUAL_DELIVERIES = 10

# One odd tube must not raise an alert. So a run has this many deliveries or more, and each counts
# for at most so many SDs.
_MIN_RUN, _MAX_SDS = 4, 4.0
_STEPS_REMEMBERED = 200
# The changes that are looked for, as multiples of the smallest, and each run length's weight.
# A small change in a short run is mostly chance, so few false alerts are spent on it.
_PRIORS = {
    0.9: np.minimum((RUN_LENGTHS / 20) ** 2, 2) * (RUN_LENGTHS >= _MIN_RUN),
    2.2: np.where(RUN_LENGTHS >= _MIN_RUN, 1.2, 0),
}
_CENTRE_AS_DELIVERIES = 30  # a supplier's own steadiness counts against the centre's by this
_ORDINARY_AS_AXES = 10  # likewise for a run's change on the other axes
_SHARE_CHANGED = 0.02  # of suppliers, before their runs are looked at
_SHARE_AS_SUPPLIERS = 10
_NO_DRIFT_AS_SUPPLIERS = 6  # or in a small centre, chance passes for a change that all share
_MIXTURE_ROUNDS = 3
_RICHER_ODDS, _STILL_RICHER_ODDS = 90, 7.5  # lower than an alert's, to have enough cases to count


@dataclass(frozen=True, eq=False)
class Runs:
    changes: Floats  # a run's mean less the usual before it, in smallest changes
    variances: Floats
    is_judged: NDArray[np.bool_]  # by supplier and run length: there are deliveries enough
    changes_pct: Floats
    discount: float  # on every likelihood ratio, where chance gives high ones too often

    def odds_of_change(self) -> Floats:
        """Likelihood ratios. Their sum over run lengths is Shiryaev and Roberts' statistic."""
        return self.discount * _odds(self.changes, self.variances, self.is_judged)

    def log_odds_of_no_change(self, supplier: int) -> Floats:
        """By run length, against the likeliest kind of change."""
        ratios = _log_ratios(self.changes[supplier], self.variances[supplier], 1.0)
        return np.asarray(-ratios.max(axis=1) * self.is_judged[supplier])


def _odds(changes: Floats, variances: Floats, is_judged: NDArray[np.bool_]) -> Floats:
    ratios = sum(
        prior[:, None] * np.exp(_log_ratios(changes, variances, size))
        for size, prior in _PRIORS.items()
    )
    return np.asarray(ratios * is_judged[..., None])


def _log_ratios(changes: Floats, variances: Floats, size: float) -> Floats:
    """Of the likelihoods of a change of this size and of none, kept from overflowing."""
    return np.asarray(np.minimum(size * (changes - size / 2) / variances, 50))


def compare_runs(histories: Histories, axes: Axes, variation: Variation) -> Runs:
    """After each history has gained a delivery. They and `variation` learn from the runs."""
    alerts, has_changed = len(axes.smallest_changes), histories["has_changed"][:, None]
    recent_count = histories["recent_count"][:, None]
    earlier_count = histories["earlier_count"][:, None]
    is_held = recent_count >= RUN_LENGTHS

    earlier = histories["earlier_sum"] @ axes.weights
    usual = np.where(
        has_changed, earlier / np.maximum(earlier_count, 1), histories["mean"] @ axes.weights
    )
    unclipped = (histories["recent"] @ axes.weights - usual[:, None]) * is_held[..., None]
    scores = np.clip(unclipped, -_MAX_SDS, _MAX_SDS)
    sums = np.cumsum(scores, axis=1)
    before_sums = (earlier - earlier_count * usual)[:, None]
    before_sums = before_sums + (sums[:, -1:] - sums) * ~has_changed[..., None]
    before_counts = earlier_count + (recent_count - RUN_LENGTHS) * ~has_changed
    is_judged = is_held & (before_counts >= MIN_USUAL_DELIVERIES)
    before_counts = np.maximum(before_counts, 1)[..., None]
    changes = sums / RUN_LENGTHS[:, None] - before_sums / before_counts
    variances = 1 / RUN_LENGTHS[:, None] + 1 / before_counts

    changes, others = changes[..., :alerts], changes[..., alerts:]
    is_ordinary = is_judged & ~has_changed
    first_variances = variances[..., 0] * variation.run_factors()[:, 0]
    changes[..., 0] -= _drift(
        changes[..., 0], first_variances, is_ordinary, axes.smallest_changes[0]
    )

    own_variances = variances * _unsteadiness(histories, scores[..., :alerts])[:, None]
    other_squares = np.mean(others**2, axis=2, keepdims=True) / variances
    # The scale comes from runs of richer milk, which no watering can reach.
    counted = np.dstack([changes < 0, np.ones_like(is_ordinary)]) & is_ordinary[..., None]
    variation.learn_runs(np.dstack([changes**2 / own_variances, other_squares]), counted)
    factors = variation.run_factors()

    # Milk that has changed in other ways too is weaker evidence, as in Student's distribution.
    count = others.shape[2]
    oddness = _ORDINARY_AS_AXES + count * other_squares / factors[:, -1:]
    own_variances *= factors[:, :-1] * np.maximum(oddness / (_ORDINARY_AS_AXES + count), 1)
    clipped_off = np.cumsum((unclipped - scores)[..., :alerts], axis=1) / RUN_LENGTHS[:, None]
    changes_pct, sizes = (changes + clipped_off) / axes.sds_per_pct, axes.smallest_changes
    changes, own_variances = changes / sizes, own_variances / sizes**2
    odds_of_richer = _odds(-changes[..., :1], own_variances[..., :1], is_ordinary).sum(axis=(1, 2))
    variation.learn_chance(
        _begin_to_look_richer(histories, odds_of_richer), is_ordinary.any(axis=1)
    )
    return Runs(changes, own_variances, is_judged, changes_pct, variation.discount())


def _begin_to_look_richer(histories: Histories, odds: Floats) -> NDArray[np.bool_]:
    """Chance makes milk look richer as often as thinner, and nobody takes water out."""
    did = histories["looks_richer"].copy()
    histories["looks_richer"] = odds > np.where(did, _STILL_RICHER_ODDS, _RICHER_ODDS)
    return np.asarray(histories["looks_richer"] & ~did)


def _unsteadiness(histories: Histories, scores: Floats) -> Floats:
    """Each supplier's relative variance, from successive differences, to ignore a shift."""
    has_step = histories["recent_count"][:, None] > 1
    kept = 1 - has_step / _STEPS_REMEMBERED
    steps = kept * histories["steps"] + has_step
    squares = kept * histories["step_squares"] + has_step * (scores[:, 0] - scores[:, 1]) ** 2
    histories["steps"], histories["step_squares"] = steps, squares
    usual = squares.sum(axis=0) / np.maximum(steps.sum(axis=0), 1) + 1e-9
    return np.asarray((_CENTRE_AS_DELIVERIES + squares / usual) / (_CENTRE_AS_DELIVERIES + steps))


def _drift(changes: Floats, variances: Floats, counted: NDArray[np.bool_], size: float) -> Floats:
    """The change that honest suppliers share, for each run length.

    When many start to water at once they pull each shift's mean with them, and hide behind it. So
    the runs are fitted as a mixture of two kinds, by expectation and maximisation.
    """

    def mean(weights: Floats) -> Floats:
        total = (weights / variances).sum(axis=0) + _NO_DRIFT_AS_SUPPLIERS * RUN_LENGTHS
        return np.asarray((changes * weights / variances).sum(axis=0) / total)

    drift, share = mean(counted.astype(float)), np.full(len(RUN_LENGTHS), _SHARE_CHANGED)
    for _ in range(_MIXTURE_ROUNDS):
        ratios = np.exp(_log_ratios(changes - drift, variances, size))
        unchanged = counted * (1 - share) / (1 - share + share * ratios)
        changed = (counted - unchanged).sum(axis=0) + _SHARE_CHANGED * _SHARE_AS_SUPPLIERS
        drift, share = mean(unchanged), changed / (counted.sum(axis=0) + _SHARE_AS_SUPPLIERS)
    return drift
