"""Correcting deliveries and the supplier register."""

from pathlib import Path

from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.limits import milk_kinds
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.records import register
from milkspec.records.corrections import Amendment, correct_delivery, result_named
from milkspec.records.lookups import question
from milkspec.records.register import checked_milk
from milkspec.records.tables import register_table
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
    """Change a delivery's litres, supplier or milk, or void it.

    The result that the head signed stays as it is, and the change goes in a log.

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
        delivery = store.delivery_of(test)
        whose = supplier or (delivery.supplier if delivery and litres else None)
        doubt = question(store, whose, litres)
        change = correct_delivery(store, test, amendment, who, why)
    say(f"Corrected {test.name} of {test.time.astimezone():%Y-%m-%d %H:%M}: {change}.")
    if delivery and delivery.void and not restore:
        say("The delivery is void, so it counts in no total. --restore would count it again.")
    elif doubt and not void:
        say(f"{doubt} If that is a mistake too, correct it again.")


def suppliers(
    file: Path | None = None,
    *,
    merge: str | None = None,
    into: str | None = None,
    separate: str | None = None,
    log: LogOptions = LogOptions(),
    options: StoreOptions = StoreOptions(),
) -> None:
    """Show, import or merge the supplier register.

    Args:
        file: A .csv or .xlsx file to import, with the columns id, name and milk.
        merge: An ID whose deliveries, past and future, are to count as those of --into.
        into: The ID that remains.
        separate: An ID whose merge is to be undone.
    """
    if (merge is None) != (into is None) or sum(map(bool, (file, merge, separate))) > 1:
        raise MilkspecError("Give a file, or --merge ID --into ID, or --separate ID.")
    home = options.open_home()
    with options.open_store(home) if file else options.open_records() as store:
        if file:
            count, notes = register.import_suppliers(store, file, milk_kinds(home))
            say("\n".join([*notes, f"Suppliers imported: {count:,}."]))
        elif merge and into:
            kept = register.merge_suppliers(store, merge, into, *log.entry())
            say(f"Deliveries of {merge} now count as those of {kept}.")
        elif separate:
            register.separate_supplier(store, separate)
            say(f"{separate} is a supplier of its own again.")
        else:
            table = register_table(store)
            write_csv(table.header, table.rows)
