"""Explains why a head gave a result, and puts explanations into words."""

from collections.abc import Iterator
from dataclasses import replace

from milkspec.fleet.home import Home
from milkspec.fleet.model_store import pushed_model
from milkspec.fleet.results import Result
from milkspec.output.quantities import Quantity
from milkspec.records.adjustments import find_adjustment
from milkspec.records.database import Database
from milkspec.records.replay import replay
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import UNUSABLE
from milkspec_models.explanations.row import (
    Contribution,
    Explanation,
    TargetExplanation,
    explain_row,
)
from milkspec_models.model import Model
from milkspec_models.wording import listed

_NAMED_MOVES = 4
_NEAR, _NOTABLE_CONTRAST, _FAR = 0.5, 1.0, 2.5  # standard deviations


def model_of(home: Home, result: Result) -> Model:
    if result["model"] is None:
        raise MilkspecError(
            "The head had no model for that result, so there is nothing to explain."
        )
    return pushed_model(home, result["model"])


def explain_result(model: Model, result: Result, database: Database) -> Explanation:
    """Work the result out again from its raw counts. Only measured values are explained.

    `model` is from `model_of`. An adjustment that the result names is looked up in the records.
    """
    adjustment = find_adjustment(database, result["adjustment"])
    again = replay(model, result, adjustment)
    if again.differences:
        raise MilkspecError(
            f"That result was changed after it was measured: {again.differences[0]}"
        )
    explanation = explain_row(model, again.bands)
    shown = {}
    for target in model.targets:
        is_range = target.name in result.get("range_only", ())
        if result["values"].get(target.name) is not None and not is_range:
            line = adjustment.get("targets", {}).get(target.name, (1, 0))
            shown[target.name] = _adjusted(explanation.targets[target.name], *line)
    return replace(explanation, targets=shown)


def in_words(explanation: Explanation, model: Model) -> Iterator[str]:
    """Lines of text, with details indented."""
    if explanation.filled:
        yield f"Missing, and filled in from the rest: {listed(explanation.filled)}."
    if explanation.unknown:
        culprits = [move for move in explanation.unknown.largest_first() if move.amount > 0]
        named = [f"{move.part} ({_level(move)})" for move in culprits[:3]]
        yield f"Unlike any of the model's training samples, most of all at {listed(named)}."
        yield "  A head gives no numbers for such a sample. Measure again, or send it to the lab."
    for target in model.targets:
        if explained := explanation.targets.get(target.name):
            yield from _target_in_words(explained, Quantity.of(target.name, target.rmse))
            if target.grade == UNUSABLE:
                yield "  Do not rely on it: this target is graded unusable."


def _target_in_words(explained: TargetExplanation, quantity: Quantity) -> Iterator[str]:
    def effect(amount: float) -> str:
        size = quantity.number(abs(amount), finer=1)
        return f"{'raised' if amount > 0 else 'lowered'} it by {size}"

    yield (
        f"{quantity.label} {quantity.amount(explained.value)}, "
        f"where the average spectrum reads {quantity.amount(explained.base)}."
    )
    moves = [move for move in explained.largest_first() if move.amount]
    for move in moves[:_NAMED_MOVES]:
        yield f"  {move.part} is {_level(move)}, and {effect(move.amount)}."
    if rest := moves[_NAMED_MOVES:]:
        yield f"  The other {len(rest)} together {effect(sum(move.amount for move in rest))}."
    regions = dict.fromkeys((move.region for move in explained.moves), 0.0)
    for move in moves:
        regions[move.region] += move.amount
    if 1 < len(regions) <= len(moves) / 2:
        totals = (f"{name} {quantity.number(total, '+', 1)}" for name, total in regions.items())
        yield f"  In all: {', '.join(totals)}."


def _level(move: Contribution) -> str:
    """A band's level in words. A model may use its level relative to the other bands."""
    level, beside = _height(move.deviation), _height(move.contrast)
    says_the_same = level and move.deviation * move.contrast > 0
    if says_the_same or abs(move.contrast) < _NOTABLE_CONTRAST:
        return level or "about average"
    return f"{level + ' but ' if level else ''}{beside} compared with the other bands"


def _height(deviations: float) -> str:
    degree = "very " if abs(deviations) > _FAR else ""
    return degree + ("high" if deviations > 0 else "low") if abs(deviations) > _NEAR else ""


def _adjusted(explained: TargetExplanation, slope: float, bias: float) -> TargetExplanation:
    moves = tuple(replace(move, amount=slope * move.amount) for move in explained.moves)
    return TargetExplanation(slope * explained.value + bias, slope * explained.base + bias, moves)
