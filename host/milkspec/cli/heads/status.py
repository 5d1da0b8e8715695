"""A head's status, in words or as JSON."""

import sys
from collections.abc import Iterator
from json import dumps
from typing import TYPE_CHECKING

from milkspec.cli.options.fleet import HeadOptions
from milkspec.fleet.home import Home

if TYPE_CHECKING:
    from milkspec.fleet.results import Status


def status(
    *, json: bool = False, set_clock: bool = False, options: HeadOptions = HeadOptions()
) -> None:
    """Show whether a head is ready, and what it needs.

    Args:
        json: Print all of it as JSON, as it does anyway into a pipe or a file.
        set_clock: First set the head's clock to this computer's. The collector does so by itself.
    """
    with options.reach() as head:
        answer = head.status(set_clock)
    if json or not sys.stdout.isatty():
        print(dumps(answer, indent=2, sort_keys=True))
    else:
        print(*_lines(options.open_home(), answer), sep="\n")


def _lines(home: Home, status: "Status") -> Iterator[str]:
    from milkspec.console import wording
    from milkspec.fleet.model_store import ModelStore

    def model(model_id: str | None) -> str:
        name = ModelStore(home).name_of(model_id) if model_id else "none"
        return name if model_id in (None, name) else f"{name} ({model_id})"

    fault = status["fault"] and status["fault"]["reason"]
    needs = wording.in_words(status["needs"], wording.NEEDS)
    troubles = list(filter(None, (fault, *needs, status["hold"])))
    yield f"{status['head']} {'needs attention:' if troubles else 'is ready.'}"
    yield from (f"  - {trouble}" for trouble in troubles)
    has_white = status["ageing_pct"] is not None
    facts = {
        "Board": wording.BOARDS[status["board"]] + " (emulated sensor)" * status["simulated"],
        "Model": model(status["model"]),
        "Previous model": model(status["previous_model"]),
        "Adjustment": status["adjustment"] or "none",
        "Limits": status["limits"],
        "White standard": wording.when(status["reference_time"]) if has_white else "never read",
        "Its clock": wording.when(status.get("time")),
        "Results": f"{status['last_sequence']:,} made, {status['backlog']:,} still to send",
    }
    yield ""
    yield from (f"{label:<16}{fact}" for label, fact in facts.items())
