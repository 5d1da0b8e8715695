"""The jam paper's one-dimensional residual network, which slides filters along a spectrum."""

from itertools import islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from sklearn.preprocessing import MinMaxScaler

from milkspec_models.arrays import Floats
from milkspec_models.dataset import TrainingData
from milkspec_models.learners.base import Regressor
from milkspec_models.learners.deep.descent import BATCH, epochs, initial
from milkspec_models.validation.splits import inner_splits

_FILTERS = (16, 16, 16, 16, 32, 32, 32, 32)  # of each block; every second one halves the length
_TAPS = 3
_DROPOUT = 0.1
_DECAY = 1e-4
_MAX_EPOCHS = 30
_PATIENCE = 5
_BATCH_ROWS = 128


class ResNet(Regressor):
    """One grouped fold is held out for early stopping."""

    def _fit(self, data: TrainingData) -> None:
        x, y, (learnt, watched) = data.X, data.y, inner_splits(data.groups)[0]
        self.scaler_ = MinMaxScaler().fit(x[learnt])
        self.middle_, self.span_ = y.mean(), np.ptp(y)
        scaled = self.scaler_.transform(x[learnt])
        shuffled = np.random.default_rng(0).permutation(len(scaled))
        self.usual_ = scaled[np.resize(shuffled, _BATCH_ROWS)]
        labels = (y[learnt] - self.middle_) / (self.span_ or 1)
        passes = epochs(_loss, _start(), [scaled, labels], _noise, _DECAY)
        tried, errors = [], []
        for self.weights_ in islice(passes, _MAX_EPOCHS):
            tried.append(self.weights_)
            errors.append(np.abs(self._predict(x[watched]) - y[watched]).mean())
            if len(errors) - 1 - np.argmin(errors) >= _PATIENCE:
                break
        self.weights_ = tried[np.argmin(errors)]

    def _predict(self, x: Floats) -> Floats:
        batches = -(-len(x) // _BATCH_ROWS)
        padded = np.resize(self.scaler_.transform(x), (batches, _BATCH_ROWS, x.shape[1]))
        answers = np.concatenate([_answer(self.weights_, self.usual_, rows) for rows in padded])
        return np.asarray(self.middle_ + self.span_ * answers[: len(x)].astype(float))


def _start() -> Any:
    random = np.random.default_rng(0)

    def layer(inputs: int, outputs: int) -> Any:
        gain_and_shift = np.ones(outputs, np.float32), np.zeros(outputs, np.float32)
        return initial(random, _TAPS * inputs, outputs), *gain_and_shift

    widths = zip((_FILTERS[0], *_FILTERS), _FILTERS, strict=False)
    return {
        "first": layer(1, _FILTERS[0]),
        "blocks": [(layer(before, after), layer(after, after)) for before, after in widths],
        "head": (np.zeros(_FILTERS[-1], np.float32), np.float32(0)),
    }


def _noise(random: np.random.Generator) -> Any:
    """Dropout, of whole filters."""
    kept = random.random((len(_FILTERS), BATCH, 1, _FILTERS[-1])) >= _DROPOUT
    return (kept / (1 - _DROPOUT)).astype(np.float32)


def _network(weights: Any, x: Any, counted: int, kept: Any = None) -> Any:
    """Batch normalisation takes its statistics from the first `counted` rows."""

    def convolved(layer: Any, x: Any) -> Any:
        filters, gain, shift = layer
        padded = jnp.pad(x, ((0, 0), (_TAPS // 2, _TAPS // 2), (0, 0)))
        # On a CPU, a product of matrices is much faster than XLA's convolution.
        x = jnp.concatenate([padded[:, at : at + x.shape[1]] for at in range(_TAPS)], 2) @ filters
        mean, variance = x[:counted].mean((0, 1)), x[:counted].var((0, 1))
        return (x - mean) * (gain * jax.lax.rsqrt(variance + 1e-5)) + shift

    x = jax.nn.relu(convolved(weights["first"], x[..., None]))
    for number, ((first, second), filters) in enumerate(
        zip(weights["blocks"], _FILTERS, strict=True)
    ):
        x = x[:, ::2] if number % 2 else x
        inner = jax.nn.relu(convolved(first, x))
        inner = inner if kept is None else inner * kept[number, ..., :filters]
        shortcut = jnp.pad(x, ((0, 0), (0, 0), (0, filters - x.shape[2])))
        x = jax.nn.relu(shortcut + convolved(second, inner))
    return x.mean(axis=1) @ weights["head"][0] + weights["head"][1]


def _loss(weights: Any, kept: Any, x: Any, y: Any) -> Any:
    return jnp.abs(_network(weights, x, BATCH, kept) - y).mean()


@jax.jit
def _answer(weights: Any, usual: Any, x: Any) -> Any:
    """Batch new rows behind training rows, so that no new row affects another's answer."""
    return _network(weights, jnp.concatenate([usual, x]), len(usual))[len(usual) :]
