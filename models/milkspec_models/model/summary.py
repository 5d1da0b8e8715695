"""A model's description and figures as JSON, without its long lists of samples."""

from dataclasses import asdict
from typing import Any

from milkspec_models.classes.classifier import Classifier, ClassTarget
from milkspec_models.model import Model, Target
from milkspec_models.model.file import model_id


def summarise(model: Model | Classifier) -> dict[str, Any]:
    return {
        "id": model_id(model),
        "board": model.board if isinstance(model, Model) else None,
        "simulated": model.simulated,
        "inputs": asdict(model.inputs),
        "training": _brief(model.training),
        "targets": {target.name: _described(target) for target in model.targets},
    }


def _described(target: Target | ClassTarget) -> dict[str, Any]:
    own = {key: value for key, value in vars(target).items() if key not in ("name", "figures")}
    return own | _brief(target.figures)


def _brief(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key != "held_out"}
