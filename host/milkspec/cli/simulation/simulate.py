"""A simulated table to train on."""

from pathlib import Path

from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.simulator.samples import HEADER, simulated_table
from milkspec_head.errors import MilkspecError


def simulate(*, samples: int = 200, seed: int = 0, out: Path | None = None) -> None:
    """Write a table of simulated milks to train on.

    Args:
        samples: How many rows. Every five share a parent milk, named in the `group` column.
        seed: The same seed gives the same table.
        out: The CSV file to write, instead of standard output.
    """
    rows = simulated_table(samples, seed)
    if out is None:
        write_csv(HEADER, rows)
        return
    if out.is_file() and out.stat().st_size and not _is_simulated_table(out):
        raise MilkspecError(
            f"{out} is not a simulated table, and would be lost: choose another --out."
        )
    with out.open("w", encoding="utf-8", newline="") as file:
        write_csv(HEADER, rows, file)
    say(f"Wrote {len(rows)} simulated samples to {out}")


def _is_simulated_table(path: Path) -> bool:
    """The manual calls both a simulated table and the user's own milk.csv."""
    opening = f"{','.join(HEADER)}\nsim-".encode()
    with path.open("rb") as file:
        return file.read(len(opening)) == opening
