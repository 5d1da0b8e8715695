"""`milkspec plan`"""

from collections import Counter

from milkspec.calibration.lab_values import lab_values
from milkspec.calibration.plan import DEFAULT_MILKS, extend_plan, planned_mixes
from milkspec.commands.records_options import StoreOptions
from milkspec.terminal import say, write_csv
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.wording import counted

_VOLUMES = ("milk_ml", "skim_ml", "cream_ml", "water_ml")


def plan(
    *,
    milks: int | None = None,
    mixes: int = 6,
    ml: int = 100,
    most_water: float = 40,
    options: StoreOptions = StoreOptions(),
) -> None:
    """Make or show the mixing plan, as CSV: what to pour, and the labels that are known so far.

    Args:
        milks: How many parent milks the plan has in all; a larger number adds to it. At first, 10.
        mixes: How many mixes to make from each milk that is added.
        ml: The volume of each of those mixes.
        most_water: The largest share of water in them, in percent.
    """
    with options.open_store(options.open_home()) as store:
        earlier = planned_mixes(store)
        wanted = len({mix.milk for mix in earlier}) or DEFAULT_MILKS
        whole = extend_plan(store, wanted if milks is None else milks, mixes, ml, most_water)
        lab = lab_values(store)
    rows = []
    for mix in whole:
        labels = mix.labels(lab)
        volumes = (getattr(mix, name) for name in _VOLUMES)
        rows.append([mix.sample_id, mix.milk, *volumes, *map(labels.get, MILK_TARGET_NAMES)])
    write_csv(["sample_id", "group", *_VOLUMES, *MILK_TARGET_NAMES], rows)

    added = whole[len(earlier) :]
    if not added:
        say(f"The plan has {counted(wanted, 'milk')}: give a larger --milks to add to it.")
        return
    milk, skim, cream = (Counter[str]() for _ in range(3))
    for mix in added:
        milk[mix.milk] += mix.milk_ml
        skim[mix.milk] += mix.skim_ml
        cream[mix.milk] += mix.cream_ml
    first = added[0].milk
    say(
        f"Planned {len(added)} samples from {counted(len(milk), 'milk')}. Take each milk from "
        f"another supplier or day. Of each you pour up to {max(milk.values())} mL as it came, "
        f"{max(skim.values())} mL of its skim and {max(cream.values())} mL of its cream.\n"
        f"Send some of all three to the lab, labelled as in {first}, {first}-skim and "
        f"{first}-cream. Then run `milkspec scan {first}`."
    )
