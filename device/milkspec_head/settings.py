"""What `milkspec enrol` wrote for this head."""

from milkspec_head import documents
from milkspec_head.errors import FaultError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from milkspec_head.interfaces import Settings, Storage

NAME = "settings.json"


def load_settings(folder: "Storage") -> "Settings":
    settings: Settings = documents.load(folder, NAME)  # type: ignore[assignment]
    if not settings:
        raise FaultError("not_enrolled", f"There is no {NAME} here: run `milkspec enrol`.")
    return settings
