"""How held-out predictions agree with the lab."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot
from milkspec.charts.rows import rows_plot
from milkspec.output.quantities import Quantity
from milkspec.report.blocks import Block, Figure, Table, percent
from milkspec_models.arrays import Floats

_LIMIT_SD = 1.96  # Bland and Altman, 1986
_MAX_NAMED_GROUPS = 16


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """An entry for each sample that has a lab value."""

    quantity: Quantity
    sample_ids: Sequence[str]
    groups: Sequence[str] | None
    reference: Floats
    predicted: Floats

    @property
    def errors(self) -> Floats:
        return self.predicted - self.reference


def agreement(held_out: HeldOutPredictions) -> list[Block]:
    figures = [_against_reference(held_out), _bland_altman(held_out)]
    if held_out.groups is None:
        return [figures]
    figure, table = _by_group(held_out, held_out.groups)
    return [[*figures, figure], table]


def predictions_table(sample_ids: Sequence[str], targets: Sequence[HeldOutPredictions]) -> Table:
    header, columns = ["sample_id"], []
    for target in targets:
        header += [target.quantity.name, f"{target.quantity.name}_predicted"]
        for values in (target.reference, target.predicted):
            columns.append(dict(zip(target.sample_ids, values.tolist(), strict=True)))
    rows = [[name, *(column.get(name) for column in columns)] for name in sample_ids]
    return Table("Every held-out prediction", header, rows, shown=False)


def _against_reference(held_out: HeldOutPredictions) -> Figure:
    title, both = "Predicted against reference", np.append(held_out.reference, held_out.predicted)
    x, y = (Axis.around(held_out.quantity.titled(side), both) for side in ("Lab", "Predicted"))
    ends = [both.min(), both.max()]
    plot = Plot(title, x, y).line(ends, ends, "quiet").dots(held_out.reference, held_out.predicted)
    return Figure(title, plot.svg(), "On the line, the prediction equals the lab's value.")


def _bland_altman(held_out: HeldOutPredictions) -> Figure:
    quantity, errors = held_out.quantity, held_out.errors
    bias, half = errors.mean(), _LIMIT_SD * errors.std(ddof=1)
    low, high, means = bias - half, bias + half, held_out.reference + errors / 2
    plot = Plot(
        "Bland-Altman",
        Axis.around(quantity.titled("Mean of predicted and lab"), means),
        Axis.around(quantity.titled("Predicted − lab"), errors, [low, high]),
    )
    plot.dots(means, errors).rule(bias)
    for limit in (low, high):
        plot.rule(limit, quantity.number(limit, "+"), "other")
    within = np.mean(np.abs(errors - bias) <= half)
    caption = (
        f"Bias {quantity.number(bias, '+')}. The limits of agreement, {quantity.number(low, '+')} "
        f"to {quantity.number(high, '+')}, hold {percent(within)} of the errors."
    )
    return Figure("Bland-Altman", plot.svg(), caption)


def _by_group(held_out: HeldOutPredictions, groups: Sequence[str]) -> tuple[Figure, Table]:
    title, quantity, errors = "Residuals by group", held_out.quantity, held_out.errors
    names, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    biases = np.bincount(members, errors) / sizes
    rmses = np.sqrt(np.bincount(members, errors**2) / sizes)
    order = np.argsort(biases)
    places = np.argsort(order)
    error_axis = Axis.around(quantity.titled("Predicted − lab"), errors, 0)
    if len(names) <= _MAX_NAMED_GROUPS:
        plot = rows_plot(title, names[order].tolist(), error_axis)
        plot.dots(errors, places[members], small=True).dots(biases, places, "other")
    else:
        group_axis = Axis.around("Rank of the group, by bias", places + 1, whole=True)
        plot = Plot(title, group_axis, error_axis).rule(0)
        plot.dots(places[members] + 1, errors).line(places[order] + 1, biases[order], "other")
    worst = np.abs(biases).argmax()
    end = "at the right end" if biases[worst] > 0 else "at the left end"
    place = f", {end}" * (len(names) > _MAX_NAMED_GROUPS)
    caption = (
        f"Orange: each group's mean error. The largest is {quantity.number(biases[worst], '+')}, "
        f"in the group named {names[worst]}{place}."
    )
    rows = list(zip(*(column.tolist() for column in (names, sizes, biases, rmses)), strict=True))
    table = Table(title, ["group", "samples", "bias", "rmse"], rows, shown=False)
    return Figure(title, plot.svg(), caption), table
