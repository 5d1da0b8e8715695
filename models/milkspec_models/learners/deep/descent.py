"""Adam on batches of one size, so that a network is compiled once for all folds."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import optax

from milkspec_models.arrays import Floats

BATCH = 32
_RATE = 1e-3
_MIN_BATCHES = 20  # in an epoch; a small table is passed over more than once

Loss = Callable[..., Any]  # (weights, noise, *batch) to a number
Noise = Callable[[np.random.Generator], Any]  # all that is random in one step


def initial(random: np.random.Generator, inputs: int, outputs: int) -> Any:
    """A layer's weights, scaled for ReLU (He et al., 2015)."""
    return random.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)).astype(np.float32)


def epochs(
    loss: Loss, weights: Any, columns: Sequence[Floats], noise: Noise, decay: float = 0.0
) -> Iterator[Any]:
    """The weights after each pass over the rows, without end."""
    random, count = np.random.default_rng(0), len(columns[0])
    singles = [column.astype(np.float32) for column in columns]
    state = _optimiser(decay).init(weights)
    while True:
        shape = max(count // BATCH, _MIN_BATCHES), BATCH
        for rows in np.resize(random.permutation(count), shape):
            batch = [column[rows] for column in singles]
            weights, state = _step(loss, decay, weights, state, noise(random), batch)
        yield weights


def _optimiser(decay: float) -> Any:
    # As one vector, the weights' update compiles several times sooner.
    return optax.flatten(optax.chain(optax.add_decayed_weights(decay), optax.adam(_RATE)))


@partial(jax.jit, static_argnums=(0, 1))
def _step(loss: Loss, decay: float, weights: Any, state: Any, noise: Any, batch: Any) -> Any:
    slopes = jax.grad(loss)(weights, noise, *batch)
    changes, state = _optimiser(decay).update(slopes, state, weights)
    return optax.apply_updates(weights, changes), state
