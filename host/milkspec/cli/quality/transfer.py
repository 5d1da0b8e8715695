"""`milkspec transfer`"""

from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.quality.adjustment import send_adjustment
from milkspec.quality.holds import read_status
from milkspec.quality.transfer import plan_transfer
from milkspec.report.blocks import Table
from milkspec.report.text import show
from milkspec_models.wording import named


def transfer(
    *,
    first: Annotated[str, Parameter(name="--from")],
    log: LogOptions = LogOptions(),
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Make a new head read as another does. Without --who and --why, only show how well it would.

    First push the model to the new head, and `milkspec scan` the same ten milks on both.

    Args:
        first: The head that the model was made on.
    """
    home = options.open_home()
    entry = log.entry() if log.why is not None else None
    with records.open_store(home) as store, options.reach() as head:
        status = read_status(store, head)
        found = plan_transfer(home, store, first, status)
        kind = "simulated samples" if status["simulated"] else "samples"
        print(f"How far {head.name} reads from {first}, on {len(found.samples)} shared {kind}:")
        header = ("Target", "SEP", "Before", "After")
        rows = [(each.target, each.sep, each.before, each.after) for each in found.agreements]
        show([Table("", header, rows)])
        if found.left_out:
            print(f"Left out {named(found.left_out)}: not the same milk on both heads.")
        if (change := found.change(status)) is None:
            hint = ": `milkspec adjust --remove` ends its own" if status["adjustment"] else ""
            print(f"The heads do not differ, so {head.name} needs no adjustment{hint}.")
        elif entry is None:
            print("Nothing has changed: give --who and --why to make the transfer.")
        else:
            made = send_adjustment(store, head, change, *entry)
            print(f"{head.name} has adjustment {made}. Confirm it with `milkspec check`.")
