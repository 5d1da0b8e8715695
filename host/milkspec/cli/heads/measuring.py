"""Having a head read milk or the white standard."""

from collections.abc import Callable
from contextlib import suppress
from json import dumps
from typing import TypeVar

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.fleet.home import Home
from milkspec.output.terminal import can_ask, confirm, say
from milkspec.records.lookups import (
    NoRecords,
    Records,
    are_absurd_litres,
    find_supplier,
    home_records,
    question,
    reason_not_to_retest,
)
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import sample_details, summary_of
from milkspec_head.verdict import RETEST

Answer = TypeVar("Answer")


def measure(
    *,
    supplier: str | None = None,
    litres: float | None = None,
    milk: str | None = None,
    sample_id: str | None = None,
    retest_of: int | None = None,
    yes: bool = False,
    json: bool = False,
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Have a head measure the milk in its holder.

    It is a new delivery unless you give --retest-of.
    At a terminal, it asks about an unknown ID or unusual litres. In a script, it refuses only
    litres that are absurd.

    Args:
        supplier: Whose milk it is.
        litres: The size of the delivery.
        milk: The kind of milk, such as buffalo. By default the supplier's usual kind.
        sample_id: The label on the bottle, if part of it goes to the lab.
        retest_of: The number of an earlier result for the same can. Both are kept.
        yes: The ID and the litres are right, so do not question them.
        json: Print the whole result, raw counts included.
    """
    home, usual, doubt = options.open_home(), None, None
    name = home.choose_head(options.head)
    sample_details({"supplier": supplier, "litres": litres})
    is_asked, is_scripted = not yes and can_ask(), not (yes or can_ask())
    if retest_of is not None:
        if reason := _ask(home, records, lambda book: reason_not_to_retest(book, name, retest_of)):
            raise MilkspecError(reason)
    elif supplier or litres:
        usual, doubt, is_absurd = _ask(home, records, lambda book: _look_up(book, supplier, litres))
        if doubt and is_asked and not confirm(f"{doubt} Measure anyway?"):
            raise MilkspecError("Nothing was measured.")
        if is_absurd and is_scripted:
            raise MilkspecError(f"{doubt} Nothing was measured: add --yes if it is right.")
    with options.reach() as head:
        result = head.measure(
            supplier=supplier,
            litres=litres,
            milk=milk or usual,
            sample_id=sample_id,
            retest_of=retest_of,
        )
    print(dumps(result) if json else summary_of(result))
    if doubt and is_scripted:
        say(f"{doubt} If it is wrong, use `milkspec correct {head.name}#{result['sequence']}`.")
    if (milk or usual) and "milk" not in result:
        say(f"{head.name} knows no kinds of milk, and used its usual limits: enrol it again.")
    if result["verdict"] == RETEST:
        say(f"To test this can again, use --retest-of {result['sequence']}.")


def reference(*, set_up: bool = False, options: HeadOptions = HeadOptions()) -> None:
    """Have a head read the white standard in its holder.

    Args:
        set_up: Start afresh and choose the exposure again, for a new holder, standard or sensor.
    """
    with options.reach() as head:
        change_pct = head.read_white(set_up)
        print(f"{head.name}: reference stored; no band moved more than {change_pct:.1f} %")


def _look_up(
    records: Records, supplier: str | None, litres: float | None
) -> tuple[str | None, str | None, bool]:
    """The usual kind of milk, any doubt, and whether the litres are absurd."""
    known = find_supplier(records, supplier) if supplier else None
    is_absurd = litres is not None and are_absurd_litres(records, known, litres)
    return known.milk if known else None, question(records, supplier, litres), is_absurd


def _ask(home: Home, options: DatabaseOptions, ask: Callable[[Records], Answer]) -> Answer:
    with (
        suppress(MilkspecError, OSError),
        options.open_store(home) if options.database else home_records(home) as records,
    ):
        return ask(records)
    return ask(NoRecords())
