"""Changing the model on a head."""

from pathlib import Path

from milkspec.cli.options.fleet import HeadOptions
from milkspec.fleet.deployment import Form, push_model
from milkspec.fleet.model_store import name_from_file
from milkspec.fleet.remote import RemoteHead
from milkspec.output.terminal import progress, say
from milkspec.report.outlook import outlook
from milkspec_models.model.file import load_model


def push(
    model: Path,
    *,
    all: bool = False,
    name: str | None = None,
    form: Form | None = None,
    options: HeadOptions = HeadOptions(),
) -> None:
    """Send a model to a head.

    The command succeeds only when the head says that the model is live.

    Args:
        model: A file from `milkspec train`.
        all: Send it to every enrolled head.
        name: What the console calls it. By default, the file's name.
        form: By default m2cgen code for a Pi, and packed tables for a board.
    """
    loaded, called = load_model(model), name or name_from_file(model.name)

    def push_to(head: RemoteHead) -> str:
        with progress(f"Pushing to {head.name}") as advance:
            live = push_model(options.open_home(), head, loaded, form, advance, called)
        hold = head.status()["hold"]
        return f"model {live} is live" + (f", and the head is on hold. {hold}" if hold else "")

    options.on_each(push_to, every=all)
    for sentence in outlook(loaded, options.open_home()):
        say(sentence)


def rollback(*, to: str | None = None, options: HeadOptions = HeadOptions()) -> None:
    """Return a head to the model that it had before.

    A second rollback undoes the first.

    Args:
        to: That model's ID. It is refused if somebody has changed the head's models meanwhile.
    """
    with options.reach() as head:
        print(f"{head.name}: model {head.roll_back(to)} is live")
