"""Having a head read milk or the white standard."""

from contextlib import AbstractContextManager, suppress
from json import dumps

from milkspec.cli.options.fleet import HeadOptions
from milkspec.cli.options.records import DatabaseOptions
from milkspec.fleet.home import Home
from milkspec.output.terminal import can_ask, confirm, say
from milkspec.records.lookups import (
    Records,
    find_supplier,
    home_records,
    question,
    reason_not_to_retest,
)
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import sample_details, summary_of
from milkspec_head.verdict import RETEST


def measure(
    *,
    supplier: str | None = None,
    litres: float | None = None,
    milk: str | None = None,
    sample_id: str | None = None,
    retest_of: int | None = None,
    json: bool = False,
    options: HeadOptions = HeadOptions(),
    records: DatabaseOptions = DatabaseOptions(),
) -> None:
    """Have a head measure the milk in its holder.

    It is a new delivery unless you give --retest-of.

    Args:
        supplier: Whose milk it is.
        litres: The size of the delivery.
        milk: The kind of milk, such as buffalo. By default the supplier's usual kind.
        sample_id: The label on the bottle, if part of it goes to the lab.
        retest_of: The number of an earlier result for the same can. Both are kept.
        json: Print the whole result, raw counts included.
    """
    home, usual, doubt = options.open_home(), None, None
    name = home.choose_head(options.head)
    sample_details({"supplier": supplier, "litres": litres})
    if retest_of is not None:
        if reason := _reason_not_to_retest(home, records, name, retest_of):
            raise MilkspecError(reason)
    elif supplier or litres:
        usual, doubt = _look_up(home, records, supplier, litres)
    if doubt and can_ask():
        if not confirm(f"{doubt} Measure anyway?"):
            raise MilkspecError("Nothing was measured.")
        doubt = None
    with options.reach() as head:
        result = head.measure(
            supplier=supplier,
            litres=litres,
            milk=milk or usual,
            sample_id=sample_id,
            retest_of=retest_of,
        )
    print(dumps(result) if json else summary_of(result))
    if doubt:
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
    home: Home, options: DatabaseOptions, supplier: str | None, litres: float | None
) -> tuple[str | None, str | None]:
    """The usual kind of milk, and any doubt. Milk is taken in even if the records cannot say."""
    with suppress(MilkspecError, OSError), _open_records(home, options) as records:
        known = find_supplier(records, supplier) if supplier else None
        return known.milk if known else None, question(records, supplier, litres)
    return None, None


def _reason_not_to_retest(
    home: Home, options: DatabaseOptions, head: str, sequence: int
) -> str | None:
    with suppress(MilkspecError, OSError), _open_records(home, options) as records:
        return reason_not_to_retest(records, head, sequence)
    return None


def _open_records(home: Home, options: DatabaseOptions) -> AbstractContextManager[Records]:
    return options.open_store(home) if options.database else home_records(home)
