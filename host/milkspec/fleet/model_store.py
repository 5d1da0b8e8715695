"""The models that a home holds, by name: those it has pushed, and those waiting to be."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from milkspec.fleet.home import Home, save_private
from milkspec_head.documents import load
from milkspec_head.errors import MilkspecError
from milkspec_head.ports.folder import Folder
from milkspec_models.model import Model
from milkspec_models.model.file import load_model, model_id, save_model
from milkspec_models.options import with_terminal_hint

if TYPE_CHECKING:
    from milkspec.fleet.results import Status

MAX_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class ModelEntry:
    id: str
    name: str
    added: str
    """In ISO 8601."""
    simulated: bool
    pushed: bool = False
    """If so, its file is never deleted, since audits need it."""
    removed: bool = False


class ModelStore:
    def __init__(self, home: Home) -> None:
        self._home = home

    def entries(self) -> list[ModelEntry]:
        """Newest first, less those that were removed or cannot be read."""
        found = (self.find(path.stem) for path in self._home.path.glob("models/*.milkspec"))
        listed = [entry for entry in found if entry and not entry.removed]
        return sorted(listed, key=lambda entry: entry.added, reverse=True)

    def find(self, model_id: str) -> ModelEntry | None:
        try:
            path = self._home.model_file(model_id)
            if saved := load(Folder(str(path.parent)), f"{model_id}.json", if_damaged={}):
                return ModelEntry(**saved)
            # Pushed before models had names.
            simulated = pushed_model(self._home, model_id).simulated
        except MilkspecError:
            return None
        added = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
        return self._save(ModelEntry(model_id, model_id, added, simulated, pushed=True))

    def entry(self, model_id: str) -> ModelEntry:
        if (entry := self.find(model_id)) is None:
            raise MilkspecError(f"This computer has no model {model_id}.")
        return entry

    def name_of(self, model_id: str) -> str:
        """Its ID, if it was pushed from another home."""
        entry = self.find(model_id)
        return entry.name if entry else model_id

    def report_file(self, model_id: str) -> Path:
        return self._home.model_file(model_id).with_suffix(".html")

    def add(self, model: Model, name: str | None = None, pushed: bool = False) -> ModelEntry:
        """A model that is here already keeps its name. A name that is taken gets a number."""
        new_id = model_id(model)
        self._home.private_folder("models")
        entry = self.find(new_id)
        if entry is None or entry.name == new_id:
            stem = checked_name(name or new_id)
            taken = {other.name.casefold() for other in self.entries() if other.id != new_id}
            names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            new = ModelEntry(new_id, name, datetime.now(UTC).isoformat(), model.simulated)
            entry = replace(entry, name=name) if entry else new
        entry = self._save(replace(entry, pushed=entry.pushed or pushed, removed=False))
        save_model(model, self._home.model_file(new_id))  # again, in case that copy is damaged
        return entry

    def rename(self, model_id: str, name: str) -> None:
        name = checked_name(name)
        if any(e.name.casefold() == name.casefold() and e.id != model_id for e in self.entries()):
            raise MilkspecError(f"Another model is named {name}: choose another name.")
        self._save(replace(self.entry(model_id), name=name))

    def remove(self, model_id: str, statuses: Iterable["Status"]) -> None:
        """`statuses` are those of the heads, none of which may be using it."""
        entry = self.entry(model_id)
        if users := [status["head"] for status in statuses if status["model"] == model_id]:
            raise MilkspecError(
                f"{entry.name} is live on {', '.join(users)}: push another model first."
            )
        if entry.pushed:
            self._save(replace(entry, removed=True))
            return
        for suffix in (".milkspec", ".html", ".json"):
            self._home.model_file(model_id).with_suffix(suffix).unlink(missing_ok=True)

    def _save(self, entry: ModelEntry) -> ModelEntry:
        save_private(self._home.model_file(entry.id).with_suffix(".json"), asdict(entry))
        return entry


def pushed_model(home: Home, model_id: str) -> Model:
    if not (path := home.model_file(model_id)).exists():
        raise with_terminal_hint(
            MilkspecError(f"Model {model_id} is not in {home.path}. Push a model from here."),
            "Or give the --home that pushed it.",
        )
    return load_model(path)


def checked_name(name: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME_CHARACTERS and name.isprintable()):
        raise MilkspecError(f"Give the model a name of up to {MAX_NAME_CHARACTERS} characters.")
    return name


def name_from_file(file_name: str) -> str | None:
    stem = "".join(filter(str.isprintable, Path(file_name).stem))
    return stem[:MAX_NAME_CHARACTERS].strip() or None
