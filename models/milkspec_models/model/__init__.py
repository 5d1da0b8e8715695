"""A trained model as plain data: what it is, how it runs and how it is stored. numpy only."""

from milkspec_models.model.model import Board, Grade, InputKind, Inputs, Model, Prediction, Target

__all__ = ["Board", "Grade", "InputKind", "Inputs", "Model", "Prediction", "Target"]
