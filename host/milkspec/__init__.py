"""Milk analysis with an AS7265x spectral sensor.

model = milkspec.train(milkspec.read_table("milk.csv"), board="pico")
model.save("milk.milkspec")
milkspec.load("milk.milkspec").predict(spectrum)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from milkspec_head.errors import MilkspecError as MilkspecError
    from milkspec_models.classifier import SpectralClassifier as SpectralClassifier
    from milkspec_models.dataset import Dataset as Dataset
    from milkspec_models.model import Model as Model
    from milkspec_models.model.file import load as load
    from milkspec_models.regressor import SpectralRegressor as SpectralRegressor
    from milkspec_models.sources import read_table as read_table
    from milkspec_models.training import train as train

# Each is imported when it is first used, so that commands start without numpy and scikit-learn.
_MODULES = {
    "Dataset": "milkspec_models.dataset",
    "MilkspecError": "milkspec_head.errors",
    "Model": "milkspec_models.model",
    "SpectralClassifier": "milkspec_models.classifier",
    "SpectralRegressor": "milkspec_models.regressor",
    "load": "milkspec_models.model.file",
    "read_table": "milkspec_models.sources",
    "train": "milkspec_models.training",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'milkspec' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
