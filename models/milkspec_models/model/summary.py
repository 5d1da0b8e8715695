"""A model's description and figures as JSON, without its long lists of samples."""

from dataclasses import asdict
from typing import Any

from milkspec_models.model import Model, Target, budget
from milkspec_models.model.file import model_id


def summarise(model: Model) -> dict[str, Any]:
    return {
        "id": model_id(model),
        "board": None if model.is_classifier else model.board,
        "on_a_board": None if model.is_classifier else _on_a_board(model),
        "simulated": model.simulated,
        "inputs": asdict(model.inputs),
        "training": _without(model.training, "held_out"),
        "targets": {target.name: _described(target) for target in model.targets},
    }


def _on_a_board(model: Model) -> dict[str, Any]:
    return {
        "fits": [board for board in budget.LIMITS if budget.fits(model.program, board)],
        **asdict(budget.size_on(model.program, "pico")),
        "pico_prediction_s": round(budget.prediction_time(model.program).total_s, 2),
    }


def _described(target: Target) -> dict[str, Any]:
    return _without(target.as_json() | target.figures, "name", "figures", "held_out")


def _without(record: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}
