"""Stores the live model, the previous model, and the model that is being received.

A model is a file named after its SHA-256, with a manifest beside it. One small document says which
is live, and replacing that document is the only step that switches.
"""

from array import array
from binascii import hexlify
from hashlib import sha256

from milkspec_head import documents
from milkspec_head.errors import FaultError
from milkspec_head.packed import PackedModel, damaged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from milkspec_head.interfaces import Storage

_POINTER = "models.json"
_PREFIX = "model-"
_SPARE_BYTES = 16_384  # for the manifest, the documents and the file system's own blocks


class LoadedModel:
    """A model whose file matches its signed hash, and which gives its known answers here."""

    def __init__(self, storage: "Storage", manifest: "dict[str, Any]", is_new: bool) -> None:
        self._storage = storage
        self._code: Callable[[list[float]], list[float]] | None = None
        self.file = _file_name(manifest)
        self.id: str = manifest["id"]
        self.inputs: dict[str, Any] = manifest["inputs"]
        self.targets: list[dict[str, Any]] = manifest["targets"]
        self.simulated: bool = manifest["simulated"]
        self.needs_transfer: bool = manifest.get("needs_transfer", False)
        if _digest(storage, self.file) != manifest["sha256"]:
            raise damaged()
        if manifest["form"] != "packed":
            self._code = self._load_code(is_compiled=manifest["form"] == "mpy")
        # A new model must give every known answer. At boot one is enough, as each takes time.
        for bands, answers in manifest["known_answers"][: None if is_new else 1]:
            outputs = self.outputs(list(bands))
            margins = manifest["margins"]
            if len(outputs) != len(answers) or not all(
                abs(output - answer) <= margin
                for output, answer, margin in zip(outputs, answers, margins)
            ):
                raise FaultError(
                    "model_wrong_answer", "The model gives different answers here than on the host."
                )

    def outputs(self, bands: list[float]) -> list[float]:
        try:
            if self._code:
                return self._code(bands)
            with self._storage.reader(self.file) as file:
                return PackedModel(file).outputs(bands)
        except MemoryError:
            raise FaultError("model_too_large", "The model is too large for this board's memory.")
        except (ArithmeticError, LookupError, ValueError, TypeError, RuntimeError):
            raise FaultError("model_failed", "The model could not be run on this spectrum.")

    def _load_code(self, is_compiled: bool) -> "Any":
        namespace: dict[str, Any] = {"__name__": "model"}
        try:
            if is_compiled:
                return self._storage.import_module(self.file).outputs
            with self._storage.reader(self.file) as file:
                exec(file.read(), namespace)
            return namespace["outputs"]
        except MemoryError:
            raise FaultError("model_too_large", "The code is too large here: push it packed.")
        except Exception as error:  # noqa: BLE001 (code can raise anything)
            raise FaultError("model_failed", f"The model's code does not load: {error!r}.")


class Slots:
    def __init__(self, storage: "Storage") -> None:
        self._storage = storage
        self._pointer = documents.load(storage, _POINTER, if_damaged={})
        self._offered: dict[str, Any] | None = None
        self.live: LoadedModel | None = None
        self.fault: FaultError | None = None
        if _POINTER in storage.names():
            try:
                self.live = self._load(self._pointer.get("live"))
            except FaultError as fault:
                # An automatic fallback would judge milk with a model that somebody had replaced.
                self.fault = fault

    @property
    def live_id(self) -> "str | None":
        return self.live.id if self.live else None

    @property
    def previous_id(self) -> "str | None":
        previous = self._pointer.get("previous")
        return previous["id"] if previous else None

    def offer(self, manifest: "dict[str, Any]", reserved_bytes: int) -> int:
        """Make room for a model; return how many of its bytes are here already."""
        self._offered = None
        name = _file_name(manifest)
        self._delete_unused(name)
        size = self._storage.size(name)
        if size >= manifest["size"] and _digest(self._storage, name) != manifest["sha256"]:
            self._storage.remove(name)
            size = 0
        if size < manifest["size"]:
            self._make_room(manifest["size"] - size + reserved_bytes + _SPARE_BYTES, name)
        # In lists they would hold 5 kB of a board's heap until the model has been tried.
        self._offered = _with_answers_as(lambda numbers: array("d", numbers), manifest)
        return size

    def receive(self, offset: int, chunk: bytes) -> int:
        """Keep the chunk if it is the next one; return how many bytes are here."""
        manifest = self._incoming()
        name = _file_name(manifest)
        if offset == self._storage.size(name) and offset + len(chunk) <= manifest["size"]:
            self._storage.append(name, chunk)
        return self._storage.size(name)

    def commit(self) -> None:
        manifest = self._incoming()
        self._offered = None
        model = LoadedModel(self._storage, manifest, is_new=True)
        del manifest["known_answers"][1:]  # a boot tries only one, and writing all takes much heap
        documents.save(self._storage, model.file + ".json", _with_answers_as(list, manifest))
        self._switch(model)

    def roll_back(self, model_id: str) -> None:
        """Naming the model makes a repeated command harmless."""
        if self.live and self.live.id == model_id:
            return
        if model_id != self.previous_id:
            raise FaultError("no_previous_model", "The head no longer has that model: push it.")
        self._offered = None
        self._switch(self._load(self._pointer["previous"]))

    def _incoming(self) -> "dict[str, Any]":
        if self._offered is None:
            raise FaultError("no_offer", "The head is not expecting a model: push it again.")
        return self._offered

    def _load(self, entry: "dict[str, str] | None") -> LoadedModel:
        manifest = entry and documents.load(self._storage, entry["file"] + ".json", if_damaged={})
        if not manifest:
            raise damaged()
        return LoadedModel(self._storage, manifest, is_new=False)

    def _switch(self, model: LoadedModel) -> None:
        replaced = self.live and self.live.id != model.id
        previous = self._pointer.get("live" if replaced else "previous")
        if previous and previous["id"] == model.id:
            previous = None
        self._point({"live": {"id": model.id, "file": model.file}, "previous": previous})
        self.live, self.fault = model, None
        self._delete_unused(model.file)

    def _make_room(self, needed_bytes: int, incoming: str) -> None:
        short_bytes = needed_bytes - self._storage.free_bytes()
        if short_bytes <= 0:
            return
        previous = self._pointer.get("previous")
        short_bytes -= self._storage.size(previous["file"]) if previous else 0
        if short_bytes > 0:
            raise FaultError(
                "no_room",
                "The model and a full journal together are too large for the flash that is free, "
                f"by {short_bytes // 1000 + 1} kB: free some space, or push a smaller model.",
            )
        self._point({"live": self._pointer["live"], "previous": None})
        self._delete_unused(incoming)

    def _point(self, pointer: "dict[str, Any]") -> None:
        documents.save(self._storage, _POINTER, pointer)
        self._pointer = pointer

    def _delete_unused(self, spared: str) -> None:
        kept = [spared] + [entry["file"] for entry in self._pointer.values() if entry]
        for name in self._storage.names():
            if name.startswith(_PREFIX) and name.replace(".json", "") not in kept:
                self._storage.remove(name)


def _with_answers_as(kind: "Callable[[Any], Any]", manifest: "dict[str, Any]") -> "dict[str, Any]":
    known = [[kind(bands), kind(answers)] for bands, answers in manifest["known_answers"]]
    return dict(manifest, known_answers=known)


def _file_name(manifest: "dict[str, Any]") -> str:
    # Two models can share their code and differ in their manifests, so the name has both.
    digest = sha256((manifest["id"] + manifest["sha256"]).encode()).digest()
    return f"{_PREFIX}{hexlify(digest[:8]).decode()}.{manifest['form']}"


def _digest(storage: "Storage", name: str) -> str:
    digest = sha256()
    try:
        with storage.reader(name) as file:
            while piece := file.read(1024):
                digest.update(piece)
    except OSError:
        return ""
    return hexlify(digest.digest()).decode()
