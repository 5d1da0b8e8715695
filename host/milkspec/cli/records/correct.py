"""`milkspec correct`"""

from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.limits import milk_kinds
from milkspec.output.terminal import say
from milkspec.records.corrections import Amendment, correct_delivery, result_named
from milkspec.records.register import checked_milk
from milkspec.records.suppliers import question
from milkspec_head.errors import MilkspecError


def correct(
    result: str,
    *,
    litres: float | None = None,
    supplier: str | None = None,
    milk: str | None = None,
    void: bool = False,
    restore: bool = False,
    log: LogOptions = LogOptions(),
    options: StoreOptions = StoreOptions(),
) -> None:
    """Amend or void the delivery that a result belongs to. The signed result stays as it is.

    Args:
        result: Any test of the delivery, as HEAD#N: for example 'desk#12'.
        litres: What the can really held.
        supplier: Whose it really was.
        milk: The kind of milk. The verdict stays as the head gave it.
        void: Count it in no total.
        restore: Count a void delivery again.
    """
    if void == restore and (void or (litres, supplier, milk) == (None, None, None)):
        raise MilkspecError(
            "Say what to change: --litres, --supplier, --milk, --void or --restore."
        )
    who, why = log.entry()
    with options.open_records() as store:
        if (test := result_named(store, result)) is None:
            raise MilkspecError(
                f"No result {result!r} is stored. Name one as HEAD#N, such as 'desk#12'. "
                "A new result is stored only while `milkspec serve` or `milkspec collect` runs."
            )
        amendment = Amendment(
            supplier=supplier,
            litres=litres,
            milk=None if milk is None else checked_milk(milk, milk_kinds(options.open_home())),
            void=None if void == restore else void,
        )
        doubt = question(store, supplier, None)
        change = correct_delivery(store, test, amendment, who, why)
    say(f"Corrected {test.name} of {test.time.astimezone():%Y-%m-%d %H:%M}: {change}.")
    if doubt:
        say(f"{supplier} is a new supplier. If that is a slip too, correct it again.")
