"""The ways that a study can hold samples out."""

from typing import Literal

Validation = Literal["5", "loo", "group", "group5"]
VALIDATIONS: dict[Validation, str] = {
    "5": "five random folds",
    "loo": "leave-one-out",
    "group": "leave-one-group-out",
    "group5": "five grouped folds",
}
