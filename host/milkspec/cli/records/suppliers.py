"""`milkspec suppliers`"""

from pathlib import Path

from milkspec.cli.options.log import LogOptions
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.limits import milk_kinds
from milkspec.output.terminal import say, write_csv
from milkspec.records import register
from milkspec.records.tables import register_table
from milkspec_head.errors import MilkspecError


def suppliers(
    file: Path | None = None,
    *,
    merge: str | None = None,
    into: str | None = None,
    separate: str | None = None,
    log: LogOptions = LogOptions(),
    options: StoreOptions = StoreOptions(),
) -> None:
    """Print the supplier register as CSV, import a spreadsheet into it, or merge two IDs.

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
