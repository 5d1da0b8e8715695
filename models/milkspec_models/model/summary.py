"""A model's description and figures as JSON, without its long lists of samples."""

from dataclasses import asdict
from typing import Any

from milkspec_models.model import Model, Target
from milkspec_models.model.file import model_id


def summarise(model: Model) -> dict[str, Any]:
    return {
        "id": model_id(model),
        "board": None if model.is_classifier else model.board,
        "simulated": model.simulated,
        "inputs": asdict(model.inputs),
        "training": _without(model.training, "held_out"),
        "targets": {target.name: _described(target) for target in model.targets},
    }


def _described(target: Target) -> dict[str, Any]:
    return _without(target.as_json() | target.figures, "name", "figures", "held_out")


def _without(record: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}
