"""Correcting a head, against the lab or against another head."""

from typing import Annotated

from cyclopts import Parameter

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.quality import adjustment
from milkspec.quality.adjustment import MIN_FOR_BIAS, BiasTest, send_adjustment
from milkspec.quality.holds import read_status
from milkspec.quality.transfer import plan_transfer
from milkspec.report.blocks import Table
from milkspec.report.text import show
from milkspec_models.wording import named


def adjust(
    *,
    last: int = 30,
    remove: bool = False,
    log: LogOptions = LogOptions(),
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Test a head's bias and slope against the lab.

    With --who and --why, it also corrects those that are too large to be chance.

    Args:
        last: How many of the head's newest samples with lab values to use.
        remove: Take away the head's adjustment instead, a transfer's included.
    """
    home = options.open_home()
    entry = log.entry() if remove or log.why is not None else None
    with records.open_store(home) as store, options.reach() as head:
        status = read_status(store, head)
        if remove:
            adjustment.send_adjustment(store, head, adjustment.removal(status), *log.entry())
            print(f"{head.name} has no adjustment now.")
            return
        tests = adjustment.examine(home, store, status, last)
        change = adjustment.correction(store, status, tests)
        if not tests:
            print("The live model gives only ranges, and none of them is far from the lab.")
            return
        _show(tests)
        if all(test.bias is None for test in tests):
            print(
                f"A test needs {MIN_FOR_BIAS} milks with lab values that the model was not "
                "trained on: see `milkspec suggest`."
            )
        elif change is None:
            print(f"Nothing is significant, so {head.name} stays as it is.")
        elif entry is None:
            print("Nothing has changed: give --who and --why to make these corrections.")
        else:
            made = adjustment.send_adjustment(store, head, change, *entry)
            print(f"{head.name} has adjustment {made}.")


def _show(tests: list[BiasTest]) -> None:
    header = ("Target", "Samples", "Bias", "Chance, ±", "Slope", "Correction")
    rows = [
        (f.target, f.samples, f.bias, f.bias_limit, f.slope, f.correction_in_words) for f in tests
    ]
    show([Table("", header, rows)])
    if strays := sorted({bottle for test in tests for bottle in test.strays}):
        print(f"Left out as outliers: {named(strays)}. Were bottles swapped?")


def transfer(
    *,
    first: Annotated[str, Parameter(name="--from")],
    log: LogOptions = LogOptions(),
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Make a new head read as another does.

    Without --who and --why, it only shows how well that would work.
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
