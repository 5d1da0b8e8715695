"""How honest milk varies at this centre, learnt from its own deliveries."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from milkspec_models.arrays import Floats
from milkspec_models.supplier_screen.directions import Directions
from milkspec_models.supplier_screen.histories import RECENT

OTHER_AXES = 4
RUN_LENGTHS = np.arange(1, RECENT + 1)

# The least that is worth finding, as added water and as a share of the fat. A sensor that sees
# more sharply looks for less.
_MIN_CHANGE_PCT = {"water": 10, "skimmed": 25}
_MAX_CHANGE_SD = 2.0
# Until the centre's own milk outweighs it, the calibration's stands in for this much of it.
_CALIBRATION_AS_DELIVERIES = 10
_CALIBRATION_AS_SUPPLIERS = 15
_GUESS_AS_RUNS = 5
_MEMORY_DELIVERIES = 100_000
_MAX_SQUARED_SCORE = 9
# Where a supplier's milk begins to look richer this often, chance raises about 0.7 alerts a year.
# Where it does so more often, all odds are discounted to keep that rate.
_RICHER_PER_DELIVERY, _DISCOUNT_POWER = 1.4 / 730, 1.5
_RATE_AS_DELIVERIES = 4000
_ORDINARY_SD = 2.2
_SD_PER_MAD = 1 / NormalDist().inv_cdf(0.75)


@dataclass(eq=False)
class Variation:
    """Running sums, of departures from a supplier's own mean and of runs of them."""

    products: Floats  # bands × bands
    deliveries: float
    run_squares: Floats  # run length × (each alert, then all other axes)
    run_counts: Floats
    chance: Floats  # how often a milk began to look richer, and in how many deliveries

    @classmethod
    def unknown(cls, directions: Directions) -> Self:
        shape = RECENT, len(directions.alerts) + 1
        products = np.zeros_like(directions.scatter)
        return cls(products, 0.0, np.zeros(shape), np.zeros(shape), np.zeros(2))

    def learn_departures(self, departures: Floats, weights: Floats) -> None:
        kept = _MEMORY_DELIVERIES / max(self.deliveries, _MEMORY_DELIVERIES)
        self.products = kept * self.products + (departures.T * weights) @ departures
        self.deliveries = kept * self.deliveries + np.count_nonzero(weights)
        self.run_squares *= kept
        self.run_counts *= kept
        self.chance *= kept

    def learn_runs(self, squares: Floats, counted: NDArray[np.bool_]) -> None:
        """Each run's squared change, as a multiple of what independent deliveries would give."""
        held = np.minimum(squares, _MAX_SQUARED_SCORE * self.run_factors())
        self.run_squares += (held * counted).sum(axis=0)
        self.run_counts += counted.sum(axis=0)

    def learn_chance(self, began: NDArray[np.bool_], counted: NDArray[np.bool_]) -> None:
        self.chance += np.array([began.sum(), counted.sum()])

    def discount(self) -> float:
        """The factor on all odds that keeps false alerts rare where milk varies more than usual."""
        cases, deliveries = self.chance + _RATE_AS_DELIVERIES * np.array([_RICHER_PER_DELIVERY, 1])
        return float(min(_RICHER_PER_DELIVERY * deliveries / cases, 1) ** _DISCOUNT_POWER)

    def run_factors(self) -> Floats:
        """How much more a run's mean varies than that: milkings are alike, and herds drift."""
        single = (self.run_squares[0] + _GUESS_AS_RUNS) / (self.run_counts[0] + _GUESS_AS_RUNS)
        guess = np.outer(2 - RUN_LENGTHS**-0.5, single)
        weight = _GUESS_AS_RUNS * RUN_LENGTHS[:, None]  # runs overlap, so long ones count less
        return np.asarray((self.run_squares + weight * guess) / (self.run_counts + weight))


@dataclass(frozen=True, eq=False)
class Among:
    """How suppliers' usual milks differ from one another."""

    covariance: Floats
    weights: Floats  # read the first alert's percentage from a supplier's mean spectrum
    median_pct: float
    sd_pct: float

    @classmethod
    def of(cls, directions: Directions, means: Floats) -> Self:
        guess, move, count = directions.scatter, directions.moves[:, 0], len(means)
        share = count / (count + _CALIBRATION_AS_SUPPLIERS)
        means = means if count else np.zeros((1, len(move)))
        covariance = share * np.cov(means.T, ddof=0) + (1 - share) * guess
        weights = np.linalg.solve(covariance, move)
        weights /= weights @ move
        median = np.median(means @ weights)
        sd = _SD_PER_MAD * np.median(np.abs(means @ weights - median))
        variance = share * sd**2 + (1 - share) * weights @ guess @ weights
        return cls(covariance, np.asarray(weights, float), float(median), float(np.sqrt(variance)))

    def sds(self, means: Floats) -> Floats:
        """How far each supplier is on the thin side of the others."""
        return (means @ self.weights - self.median_pct) / self.sd_pct


@dataclass(frozen=True, eq=False)
class Axes:
    """The combinations of bands in which a change stands out best (generalised least squares)."""

    whitening: Floats  # bands × bands: makes a departure's parts independent, with an SD of 1
    weights: Floats  # bands × (each alert, then the other axes), each with an SD of 1
    sds_per_pct: Floats  # for each alert
    smallest_changes: Floats  # that are looked for, in SDs
    among: Among

    @classmethod
    def of(cls, directions: Directions, variation: Variation, supplier_means: Floats) -> Self:
        """The other axes are where herds differ most, water and fat aside, as a new cow does."""
        guess, moves = directions.scatter, directions.moves
        within = variation.products + _CALIBRATION_AS_DELIVERIES * guess
        within /= variation.deliveries + _CALIBRATION_AS_DELIVERIES
        whitening = np.linalg.inv(np.linalg.cholesky(within)).T
        signals = whitening.T @ moves
        sizes = np.linalg.norm(signals, axis=0)

        aims_pct = [_MIN_CHANGE_PCT[alert] for alert in directions.alerts]
        smallest = np.minimum(sizes * aims_pct, _MAX_CHANGE_SD)

        # The very suppliers who are looked for must not teach it that their milk is ordinary.
        among = Among.of(directions, supplier_means)
        among = Among.of(directions, supplier_means[among.sds(supplier_means) < _ORDINARY_SD])
        rest = whitening @ (np.eye(len(guess)) - signals @ np.linalg.pinv(signals))
        others = rest @ np.linalg.eigh(rest.T @ among.covariance @ rest)[1][:, -OTHER_AXES:]
        weights = np.hstack([whitening @ signals / sizes, others])
        return cls(whitening, weights, sizes, smallest, among)

    def distances(self, departures: Floats) -> Floats:
        """Mahalanobis distances, scaled so that an ordinary departure's is about 1."""
        return np.asarray(np.sqrt(np.mean((departures @ self.whitening) ** 2, axis=1)))
