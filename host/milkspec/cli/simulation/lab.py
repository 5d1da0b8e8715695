"""A stand-in for the lab, for an emulated head."""

from milkspec.calibration.suggestions import suggestions
from milkspec.cli.options.records import StoreOptions
from milkspec.emulated_head.lab import LAB_HEADER, simulated_lab_results
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say


def simulate_lab(
    *,
    count: int = 6,
    hours: float = 24,
    head: str | None = None,
    options: StoreOptions = StoreOptions(),
) -> None:
    """Write simulated lab results for an emulated head, as CSV.

    They are for the plan's bottles and for those that `suggest` lists.
    It is for rehearsing with `milkspec head --emulate`. Afterwards `scan` refuses a real sensor in
    this home, so use a home that you can delete.

    Args:
        count: As given to `suggest`.
        hours: As given to `suggest`.
        head: As given to `suggest`.
    """
    home = options.open_home()
    with options.open_store(home) as store:
        rows = simulated_lab_results(home, store, suggestions(store, count, hours, head))
    write_csv(LAB_HEADER, rows)
    say(f"These are simulated results for {len(rows)} bottles: import them with `milkspec lab`.")
