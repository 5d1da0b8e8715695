"""The models that a home has pushed, or holds in order to push."""

from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from milkspec_models.model import Model
from milkspec_models.model.file import load_model


def pushed_model(home: Home, model_id: str) -> Model:
    if not (path := home.model_file(model_id)).exists():
        raise MilkspecError(
            f"Model {model_id} is not in {home.path}: give the --home that pushed it, or push it "
            "from here."
        )
    return load_model(path)
