"""A Bayesian-regularised neural network: one tanh layer beside a linear path.

Levenberg-Marquardt steps find the weights, and between steps the noise and the weight decays are
re-estimated from the evidence (MacKay, Bayesian interpolation, 1992; Foresee and Hagan, 1997).
So no sample is set aside for tuning, and every prediction comes with a standard deviation.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from milkspec_models.arrays import Floats, Indices
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.model.compose import followed_by, unchanged
from milkspec_models.model.stages import Clip
from milkspec_models.preprocessing.components import principal_components

_REACH = 3.5  # components are clipped to this many SDs, to limit the effect of outliers
_MAX_STEPS = 60
_SETTLING_STEPS = 3  # the evidence means little until the weights are near a minimum
_CONVERGED = 1e-3  # nats
_MAX_DAMPING = 1e10
_PRECISIONS = (1e-2, 1e6)  # in units of the standardised target


class BayesianNetwork(Regressor):
    """A committee of `members` networks from different starts, on whitened components."""

    def __init__(self, hidden: int = 4, members: int = 4, random_state: int = 42) -> None:
        self.hidden, self.members, self.random_state = hidden, members, random_state

    def _fit(self, data: TrainingData) -> None:
        x, y = data.X, data.y
        components = principal_components(unchanged(x.shape[1]), x)
        reach = np.full(len(components.program.outputs), _REACH)
        self.view_ = followed_by(components.program, Clip(-reach, reach))
        self.centre_, self.spread_ = y.mean(), y.std() or 1.0
        z, standard = self.view_.run(x), (y - self.centre_) / self.spread_
        random = np.random.default_rng(self.random_state)
        self.networks_ = [_learn(z, standard, self.hidden, random) for _ in range(self.members)]

    def _predict(self, x: Floats) -> Any:
        return self.predict_with_sd(x)[0]

    def predict_with_sd(self, x: Floats) -> tuple[Floats, Floats]:
        """The SD includes the noise, each member's weight uncertainty, and their disagreement."""
        z = self.view_.run(x)
        means, variances = np.stack([network.predict(z) for network in self.networks_], axis=1)
        sd = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
        return self.centre_ + self.spread_ * means.mean(axis=0), self.spread_ * sd


@dataclass(frozen=True, eq=False)
class _Network:
    hidden: int
    weights: Floats
    covariance: Floats  # of the weights, by Laplace's approximation
    noise_precision: float

    def predict(self, z: Floats) -> Floats:
        values, slopes = forward(self.weights, z, self.hidden)
        doubt = ((slopes @ self.covariance) * slopes).sum(axis=1)
        return np.stack([values, doubt + 1 / self.noise_precision])


def forward(weights: Floats, z: Floats, hidden: int) -> tuple[Floats, Floats]:
    """The output for each row, and its derivative by each weight.

    The weights are those of the linear path, then into the hidden units, then out of them.
    """
    z = np.column_stack([z, np.ones(len(z))])
    linear, inward, outward = np.split(weights, [z.shape[1], len(weights) - hidden])
    units = np.tanh(z @ inward.reshape(hidden, -1).T)
    by_inward = (outward * (1 - units**2))[:, :, None] * z[:, None, :]
    return z @ linear + units @ outward, np.hstack([z, by_inward.reshape(len(z), -1), units])


def _learn(z: Floats, y: Floats, hidden: int, random: np.random.Generator) -> _Network:
    width = z.shape[1] + 1
    layers: Indices = np.repeat([0, 1, 2], [width, hidden * width, hidden])
    decays = np.array([width, width, 1.0])  # each layer has its own
    weights = random.normal(size=len(layers)) * (layers > 0) / np.sqrt(decays[layers])
    noise_precision, damping = 4.0, 1.0

    def misfit(weights: Floats, values: Floats) -> float:
        return float(noise_precision * np.sum((y - values) ** 2) + decays[layers] @ weights**2) / 2

    def curvature(slopes: Floats) -> Floats:
        return np.asarray(noise_precision * slopes.T @ slopes + np.diag(decays[layers]))

    values, slopes = forward(weights, z, hidden)
    for step in range(_MAX_STEPS):
        downhill = noise_precision * slopes.T @ (y - values) - decays[layers] * weights
        before, gain = misfit(weights, values), 0.0
        while damping < _MAX_DAMPING:
            damped = cho_factor(curvature(slopes) + damping * np.eye(len(weights)))
            tried = weights + cho_solve(damped, downhill)
            outcome = forward(tried, z, hidden)
            if (gain := before - misfit(tried, outcome[0])) > 0:
                weights, (values, slopes), damping = tried, outcome, damping / 10
                break
            damping *= 10

        if step < _SETTLING_STEPS:
            continue
        # How many weights of each layer the data determine, rather than the prior.
        variances = np.linalg.inv(curvature(slopes)).diagonal()
        determined = np.bincount(layers, 1 - decays[layers] * variances)
        decays = np.clip(determined / (np.bincount(layers, weights**2) + 1e-12), *_PRECISIONS)
        free = max(len(y) - determined.sum(), 1)
        noise_precision = np.clip(free / (np.sum((y - values) ** 2) + 1e-12), *_PRECISIONS)
        if step > _SETTLING_STEPS and gain < _CONVERGED:
            break
    covariance = np.linalg.inv(curvature(slopes)).astype(float)
    return _Network(hidden, weights, covariance, noise_precision)
