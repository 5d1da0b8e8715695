"""The models that a home holds: those it has pushed, and those uploaded to be pushed."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import BinaryIO

from milkspec.fleet.home import Home
from milkspec.quantities import Quantity
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Grade
from milkspec_models.model.file import load_model, model_id, save_model

MOST_SHOWN = 12


@dataclass(frozen=True)
class Card:
    id: str
    saved: datetime
    board: str
    simulated: bool
    samples: int
    targets: list[tuple[str, str, Grade]]
    """The label, the held-out error and the grade of each."""


def cards(home: Home) -> list[Card]:
    """The newest, less any that cannot be read."""
    files = [(path.stat().st_mtime, path) for path in home.path.glob("models/*.milkspec")]
    found = []
    for saved_s, path in sorted(files, reverse=True)[:MOST_SHOWN]:
        with suppress(MilkspecError):
            found.append(_card_of(path, saved_s))
    return found


def add(home: Home, upload: BinaryIO) -> str:
    """Return the model's ID."""
    with NamedTemporaryFile(dir=home.private_folder("models")) as file:
        shutil.copyfileobj(upload, file)
        file.flush()
        try:
            _card_of(Path(file.name), 0)
            model = load_model(Path(file.name))
            new_id = model_id(model)
        except MilkspecError as error:
            raise MilkspecError(str(error).replace(file.name, "That file")) from error
    save_model(model, home.model_file(new_id))
    return new_id


@lru_cache(4 * MOST_SHOWN)
def _card_of(path: Path, saved_s: float) -> Card:
    model = load_model(path)
    try:
        model_id(model)  # fails on figures that could not be saved again
        quantities = [Quantity.of(target.name, target.rmse) for target in model.targets]
        targets = [
            (quantity.label, quantity.amount(target.rmse), target.grade)
            for quantity, target in zip(quantities, model.targets, strict=True)
        ]
        samples = int(model.training.get("samples", 0))
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise MilkspecError(f"{path} is damaged: make a model with `milkspec train`.") from None
    saved = datetime.fromtimestamp(saved_s, UTC)
    return Card(path.stem, saved, str(model.board), model.simulated, samples, targets)
