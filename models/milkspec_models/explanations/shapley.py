"""SHAP values that respect how closely the bands move together.

Start from the average spectrum and learn the sample's bands one at a time, each time filling in
the bands still unknown by regression on the known ones. A band's value is the change that learning
it makes to the result, averaged over orders (Lundberg and Lee, 2017; Aas, Jullum and Løland, 2021).

The usual shortcut takes the unknown bands from other samples. That makes spectra which no milk
has, and which a model clips, so it would explain the clipping.
"""

from collections.abc import Sequence

import numpy as np

from milkspec_models.arrays import Floats, Indices
from milkspec_models.explanations.inputs import InputCovariance, Part
from milkspec_models.model.program import Program

_ORDERS_FOR_ONE_ROW = 2160
_ORDERS_FOR_MANY_ROWS = 360  # their errors average out
_MIN_ORDERS = 4
_FACTORISING_EFFORT = 2e8  # an order takes the cube of the number of inputs
_SLOPE_RIDGE = 1e-5


def shap_values(
    program: Program, rows: Floats, examples: Floats, parts: Sequence[Part], orders: int
) -> tuple[Floats, Floats]:
    """The outputs for the average spectrum, and the values: rows × parts × outputs.

    For each row and output, they add up to the program's answer. It is run along that many orders.
    Most of the luck of the draw is in the model's trend near the row. That part needs no runs,
    so it is averaged over hundreds of orders and only the rest over the few (a control variate).
    """
    covariance = InputCovariance.of(examples)
    walks = _Walks(covariance, rows, parts)
    base = program.run(covariance.centre[None])[0]
    values = np.empty((len(rows), len(parts), len(base)))
    orders = min(orders, len(walks.ranks))
    for row in range(len(rows)):
        taken = (row * orders + np.arange(orders)) % len(walks.ranks)
        steps, ranks = walks.steps(row, taken), walks.ranks[taken, :, None]
        in_turn = np.take_along_axis(steps, ranks.argsort(axis=1), axis=1)
        visited = covariance.centre + in_turn.cumsum(axis=1) * covariance.spread
        visited[:, -1] = rows[row]  # exactly, since a tree may turn on the last bit
        answers = program.run(visited.reshape(-1, program.inputs)).reshape(orders, len(parts), -1)
        changes = np.take_along_axis(np.diff(answers - base, axis=1, prepend=0), ranks, axis=1)
        slopes = _trend(steps, changes, covariance)
        values[row] = walks.linear_values(row, slopes) + (changes - steps @ slopes).mean(axis=0)
    return base, values


class _Walks:
    """From the average spectrum to each row, in many orders and in standard units.

    In the Cholesky factor of the correlations, taken in an order, each column is the way that the
    whole expected spectrum moves for one unit of surprise in that input.
    """

    def __init__(self, covariance: InputCovariance, rows: Floats, parts: Sequence[Part]) -> None:
        wanted = _ORDERS_FOR_ONE_ROW if len(rows) == 1 else _ORDERS_FOR_MANY_ROWS
        count = np.clip(_FACTORISING_EFFORT // rows.shape[1] ** 3, _MIN_ORDERS, wanted)
        self.ranks = _balanced_ranks(len(parts), int(count))
        self._firsts = [part.columns[0] for part in parts]
        column_ranks = np.repeat(self.ranks, [len(part.columns) for part in parts], axis=1)
        order = column_ranks.argsort(axis=1, kind="stable")
        factors = np.linalg.cholesky(covariance.correlation[order[:, :, None], order[:, None, :]])
        surprises = np.linalg.solve(factors, covariance.standardise(rows).T[order])

        each, back = np.arange(len(order))[:, None], order.argsort(axis=1)
        self._surprises = surprises[each, back]  # orders × inputs × rows
        self._moves = factors[each[..., None], back[:, None, :], back[:, :, None]]

    def steps(self, row: int, orders: Indices) -> Floats:
        """How the spectrum moves as each part is learnt: orders × parts × inputs."""
        by_input = self._moves[orders] * self._surprises[orders, :, row, None]
        return np.asarray(np.add.reduceat(by_input, self._firsts, axis=1))

    def linear_values(self, row: int, slopes: Floats) -> Floats:
        """The SHAP values of a linear model, over all the orders: parts × outputs."""
        by_input = (self._moves @ slopes * self._surprises[:, :, row, None]).mean(axis=0)
        return np.asarray(np.add.reduceat(by_input, self._firsts))


def _balanced_ranks(parts: int, count: int) -> Indices:
    """Each part's place in each order: Latin squares, with every order followed by its reverse."""
    random, turns = np.random.default_rng(0), np.arange(parts)[:, None]
    squares = [
        random.permutation(parts)[(random.permutation(parts) + turns) % parts]
        for _ in range(max(1, count // (2 * parts)))
    ]
    ranks = np.vstack(squares)[: count // 2]
    return np.stack([ranks, parts - 1 - ranks], axis=1).reshape(-1, parts)


def _trend(steps: Floats, changes: Floats, covariance: InputCovariance) -> Floats:
    """The slopes, inputs × outputs, that best give the changes from the steps."""
    x, y = steps.reshape(-1, steps.shape[-1]), changes.reshape(-1, changes.shape[-1])
    products = x.T @ x
    ridge = _SLOPE_RIDGE * (1 + products.max()) * covariance.correlation
    return np.asarray(np.linalg.solve(products + ridge, x.T @ y), dtype=float)
