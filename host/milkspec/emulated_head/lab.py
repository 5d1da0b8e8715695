"""A lab that knows what an emulated head had in each tube, and makes no error."""

from collections.abc import Sequence
from functools import cache, partial

from milkspec.calibration.lab_values import simulated_lab_mark
from milkspec.calibration.plan import planned_mixes
from milkspec.calibration.suggestions import Suggestion
from milkspec.emulated_head.dairy import poured_milks
from milkspec.fleet.home import Home
from milkspec.records.selection import Selection
from milkspec.records.store import Store
from milkspec.simulator.bottles import is_layer, milk_labelled
from milkspec.simulator.milk import Milk
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES, MILK_TARGETS

LAB_HEADER = ("sample_id", "simulated", *MILK_TARGET_NAMES)


def simulated_lab_results(
    home: Home, store: Store, sent: Sequence[Suggestion] = ()
) -> list[Sequence[object]]:
    """Rows under `LAB_HEADER`, for the plan's bottles and for each of `sent` that was simulated.

    The home is marked, so that these values never label real milk.
    """
    if any(store.records(Selection(source="real"), limit=1)):
        raise MilkspecError(f"{home.path} has readings of real milk, so it has no simulated lab.")
    bottles = (label for mix in planned_mixes(store) for label in mix.bottles)
    milks = {label: milk_labelled(label) for label in bottles}
    poured_at = cache(partial(poured_milks, home))
    for each in sent:
        record = each.record
        if record and (milk := poured_at(record.head).get((record.journal, record.sequence))):
            milks[each.label] = milk
    if not milks:
        raise MilkspecError("No bottle is waiting for the lab: make a plan, or measure some milk.")
    simulated_lab_mark(home).touch()
    return [[label, "true", *_found(label, milk)] for label, milk in milks.items()]


def _found(label: str, milk: Milk) -> list[object]:
    """Of a skim or a cream, a lab is asked only for the fat."""
    return [
        ""
        if is_layer(label) and name != "fat_pct"
        else round(getattr(milk.composition, name), decimals + 1)
        for name, _, _, decimals in MILK_TARGETS
    ]
