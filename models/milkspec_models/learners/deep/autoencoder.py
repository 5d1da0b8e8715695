"""The variational class-embodiment autoencoder (Phillips and Abdulla).

It learns a short code from which both the spectrum and its class can be told. Only the encoder is
kept, as plain stages, so using it needs no deep-learning library.
"""

from itertools import islice, pairwise
from typing import Any

import jax
import numpy as np
import optax

from milkspec_models.arrays import Floats, Indices
from milkspec_models.learners.deep.descent import BATCH, epochs, initial
from milkspec_models.model.compose import rectifier
from milkspec_models.model.stages import Linear, Stage

_HIDDEN = (128, 110, 92, 74, 56, 38)
_CODE = 20
_CLASS_WEIGHT = 0.4
_EPOCHS = 50


def fit_encoder(x: Floats, classes: Indices) -> list[Stage]:
    """Stages from standardised rows to the mean of their code."""
    random, inputs = np.random.default_rng(0), x.shape[1]
    members = (classes[:, None] == np.unique(classes)).astype(float)

    def layers(*widths: int) -> list[Any]:
        pairs = pairwise(widths)
        made = [(initial(random, a, b), np.zeros(b, np.float32)) for a, b in pairs]
        return [*made[:-1], (0.1 * made[-1][0], made[-1][1])]

    start = {
        "encoder": layers(inputs, *_HIDDEN, 2 * _CODE),  # means, then logarithms of variances
        "decoder": layers(_CODE, *reversed(_HIDDEN), inputs),
        "classifier": layers(_CODE, members.shape[1]),
    }
    learnt = next(islice(epochs(_loss, start, [x, members], _noise), _EPOCHS - 1, None))
    *hidden, last = (Linear(np.array(w, float), np.array(b, float)) for w, b in learnt["encoder"])
    stages = [stage for layer in hidden for stage in (layer, rectifier(len(layer.offset)))]
    return [*stages, Linear(last.weights[:, :_CODE], last.offset[:_CODE])]


def _noise(random: np.random.Generator) -> Any:
    return random.standard_normal((BATCH, _CODE), np.float32)


def _through(layers: Any, x: Any) -> Any:
    for weights, offset in layers[:-1]:
        x = jax.nn.relu(x @ weights + offset)
    return x @ layers[-1][0] + layers[-1][1]


def _loss(weights: Any, noise: Any, x: Any, members: Any) -> Any:
    mean, log_variance = jax.numpy.split(_through(weights["encoder"], x), 2, axis=1)
    variance = jax.numpy.exp(log_variance)
    code = mean + noise * variance**0.5
    misfit = ((_through(weights["decoder"], code) - x) ** 2).mean()
    # Like the misfit, the divergence from the prior is counted for each input.
    divergence = 0.5 * (variance + mean**2 - 1 - log_variance).sum(axis=1).mean() / x.shape[1]
    logits = _through(weights["classifier"], code)
    confusion = optax.sigmoid_binary_cross_entropy(logits, members).sum(axis=1).mean()
    return (1 - _CLASS_WEIGHT) * (misfit + divergence) + _CLASS_WEIGHT * confusion
