"""`milkspec table`"""

from pathlib import Path

from milkspec.calibration.training_table import training_table
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.limits import milk_kinds
from milkspec.output.terminal import say, write_csv
from milkspec_models.wording import counted


def table(
    *,
    out: Path | None = None,
    head: str | None = None,
    simulated: bool = False,
    options: StoreOptions = StoreOptions(),
) -> None:
    """Write the readings with lab values, and ordinary cans, as a table for `milkspec train`.

    Args:
        out: The CSV file to write, instead of standard output.
        head: Only this head's readings.
        simulated: The emulated heads' readings, where there are real ones too. The two never mix.
    """
    home = options.open_home()
    with options.open_store(home) as store:
        made = training_table(store, head, simulated, milk_kinds(home)[0])
    if out is None:
        write_csv(made.header, made.rows)
    else:
        with out.open("w", encoding="utf-8", newline="") as file:
            write_csv(made.header, made.rows, file)
    for note in made.notes:
        say(note)
    samples = counted(len(made.rows), "simulated sample" if made.simulated else "sample")
    say(f"Wrote {samples}" + (f" to {out}" if out else "."))
