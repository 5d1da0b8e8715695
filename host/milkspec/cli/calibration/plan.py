"""The two tables of a calibration: what to pour, and what to train on."""

from pathlib import Path

from milkspec.calibration.lab_values import lab_values
from milkspec.calibration.plan import (
    DEFAULT_CANS,
    DEFAULT_MAX_WATER_PCT,
    DEFAULT_MILKS,
    DEFAULT_MIXES,
    DEFAULT_ML,
    extend_plan,
    planned_mixes,
)
from milkspec.calibration.training_table import training_table
from milkspec.cli.options.records import StoreOptions
from milkspec.fleet.limits import milk_kinds
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.wording import counted, named

_VOLUMES = ("milk_ml", "skim_ml", "cream_ml", "water_ml")


def plan(
    *,
    milks: int | None = None,
    mixes: int = DEFAULT_MIXES,
    ml: int = DEFAULT_ML,
    most_water: float = DEFAULT_MAX_WATER_PCT,
    cans: int | None = None,
    options: StoreOptions = StoreOptions(),
) -> None:
    """Make or show the plan of milks to calibrate on, as CSV.

    It says what to pour into each tube, and gives the lab values that are known so far.

    Args:
        milks: How many parent milks the plan has in all; a larger number adds to it. At first, 14.
        mixes: How many mixes to make from each milk that is added.
        ml: The volume of each of those mixes.
        most_water: The largest share of water in them, in percent.
        cans: How many ordinary cans to read in all. They need no lab. At first, 200.
    """
    with options.open_store(options.open_home()) as store:
        earlier = planned_mixes(store)
        if milks is None:
            milks = len({mix.milk for mix in earlier if not mix.is_can}) or DEFAULT_MILKS
        if cans is None:
            cans = 0 if earlier else DEFAULT_CANS
        whole = extend_plan(store, milks, mixes, ml, most_water, cans)
        lab = lab_values(store)
    rows = []
    for mix in whole:
        labels = mix.labels(lab)
        volumes = (getattr(mix, name) for name in _VOLUMES)
        rows.append([mix.sample_id, mix.milk, *volumes, *map(labels.get, MILK_TARGET_NAMES)])
    write_csv(["sample_id", "group", *_VOLUMES, *MILK_TARGET_NAMES], rows)

    added = whole[len(earlier) :]
    if not added:
        say("Nothing was added to the plan: give a larger --milks or --cans to add to it.")
    if poured := [mix for mix in added if not mix.is_can]:
        bottles = list(dict.fromkeys(name for mix in poured for name in mix.bottles))
        first = poured[0].milk
        say(
            f"Planned {counted(len(poured), 'tube')} from "
            f"{counted(len({mix.milk for mix in poured}), 'milk')}. Take each milk from another "
            f"supplier or day, and be sure that it has no added water. Send "
            f"{counted(len(bottles), 'bottle')} to the lab: {named(bottles)}. "
            f"Then run `milkspec scan {first}`."
        )
    if new_cans := len(added) - len(poured):
        say(
            f"Planned {counted(new_cans, 'tube')} of ordinary cans, which need no pouring and no "
            "lab. Deliveries that the head has measured count towards them."
        )


def table(
    *,
    out: Path | None = None,
    head: str | None = None,
    simulated: bool = False,
    options: StoreOptions = StoreOptions(),
) -> None:
    """Write the stored readings as a table to train on.

    It has the readings with lab values, and ordinary cans.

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
