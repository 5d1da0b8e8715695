"""The host's folder: its heads' keys and settings, the limits, and every model it has pushed."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from platformdirs import user_data_path

from milkspec.connection import DEFAULT_URL, Broker
from milkspec_head import settings as head_settings
from milkspec_head.documents import FORMAT, load
from milkspec_head.errors import FaultError, MilkspecError
from milkspec_head.interfaces import Settings
from milkspec_head.ports.folder import Folder
from milkspec_head.signing import Signer
from milkspec_models.atomic import PRIVATE, write_atomically
from milkspec_models.options import with_terminal_hint

if TYPE_CHECKING:
    from milkspec_models.model import Board

# A name goes into topics, paths and shell commands, and is safe in all three.
HEAD_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,31}")
RECORDS_FILE = "records.sqlite"
_HOST_SETTINGS = "host.json"


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> Self:
        return cls(path or Path(os.environ.get("MILKSPEC_HOME") or user_data_path("milkspec")))

    @property
    def limits_file(self) -> Path:
        return self.path / "limits.toml"

    @property
    def broker_file(self) -> Path:
        return self.path / _HOST_SETTINGS

    def private_folder(self, *names: str) -> Path:
        """A folder in the home, made if need be, that other users cannot read."""
        folder = self.path
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in names:
            folder /= name
            folder.mkdir(mode=0o700, exist_ok=True)
        return folder

    def model_file(self, model_id: str) -> Path:
        if not re.fullmatch(r"[0-9a-f]{12}", model_id):
            raise MilkspecError(f"{model_id!r} is not a model's ID.")
        return self.path / "models" / f"{model_id}.milkspec"

    def head_folder(self, name: str) -> Path:
        if not HEAD_NAME.fullmatch(name):
            raise MilkspecError(
                f"{name!r} cannot name a head: use up to 32 lower-case letters, digits and hyphens."
            )
        return self.path / "heads" / name

    def heads(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob(f"heads/*/{head_settings.NAME}"))

    def choose_head(self, name: str | None) -> str:
        """The head that is named, or else the only one there is."""
        heads = self.heads()
        if not heads:
            raise with_terminal_hint(
                MilkspecError(f"No head is enrolled in {self.path}."), "Run `milkspec enrol NAME`."
            )
        if name is None and len(heads) == 1:
            return heads[0]
        if name is None or name not in heads:
            asked = "Say which head" if name is None else f"No head {name!r} is enrolled here"
            raise MilkspecError(
                f"{asked}: there {'is' if len(heads) == 1 else 'are'} {', '.join(heads)}."
            )
        return name

    def settings_of(self, name: str) -> Settings:
        path = self.head_folder(name) / head_settings.NAME
        advice = f"run `milkspec retire {name}`, and enrol the head again"
        if not (settings := load_private(path, advice)):
            raise MilkspecError(f"No head {name!r} is enrolled in {self.path}.")
        return cast(Settings, settings)

    def smallest_board(self) -> "Board":
        """A model that fits this one fits every enrolled head."""
        boards = {self.settings_of(name)["board"] for name in self.heads()}
        return "pico" if "pico" in boards else "esp32" if "esp32" in boards else "pi"

    def signer_of(self, name: str) -> Signer:
        return signer_in(self.settings_of(name))

    def broker(self, head: str | None = None) -> Broker:
        """The host's own login if it has one, or else the broker that a head was enrolled with."""
        if own := load_private(self.broker_file, "delete it, and run `milkspec mosquitto` again"):
            return Broker(**own["broker"])
        for name in [head] if head else self.heads():
            # One head's damaged file must not keep the host from all the others.
            with suppress(*([] if head else [MilkspecError])):
                return Broker(**self.settings_of(name)["broker"])
        return Broker.from_url(DEFAULT_URL)

    def save_broker(self, broker: Broker) -> None:
        save_private(self.private_folder() / _HOST_SETTINGS, {"broker": asdict(broker)})


def signer_in(settings: Settings) -> Signer:
    try:
        return Signer(bytes.fromhex(settings["key"]))
    except (KeyError, TypeError, ValueError):
        raise MilkspecError(
            f"The key of {settings['head']} in its {head_settings.NAME} is damaged: restore that "
            "file from a backup, or give the head a new key."
        ) from None


def load_private(path: Path, advice: str = "delete it") -> dict[str, Any]:
    """Empty if it has never been saved. `advice` is for a damaged one that no backup has."""
    try:
        return load(Folder(str(path.parent)), path.name)
    except FaultError as fault:
        if fault.code == "storage_newer":
            raise MilkspecError(f"A newer milkspec wrote {path}: upgrade milkspec.") from None
        raise MilkspecError(
            f"{path} is damaged or unreadable. Restore it from a backup, or else {advice}."
        ) from None


def save_private(path: Path, document: Mapping[str, Any]) -> None:
    """Write a document that holds secrets, in one step."""
    write_atomically(path, json.dumps({"format": FORMAT, **document}, indent=2), PRIVATE)
