"""Transfers one head's calibration to another, from samples that both have read. No lab."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np
from sqlalchemy import select

from milkspec.calibration import lab_values as lab
from milkspec.calibration.readings import LabelledReading, bands_of, live_model, readings_where
from milkspec.fleet.deployment import INTERVAL_SDS, calibrated_on
from milkspec.fleet.home import Home
from milkspec.fleet.results import Status
from milkspec.output.quantities import Quantity
from milkspec.quality.adjustment import Adjustment, Change
from milkspec.quality.holds import lacks_transfer
from milkspec.quality.standardisation import BandFitter
from milkspec.records.adjustments import adjustment_log
from milkspec.records.schema import results
from milkspec.records.selection import equals
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import UNUSABLE
from milkspec_models.arrays import Floats
from milkspec_models.model import Model
from milkspec_models.options import with_terminal_hint
from milkspec_models.wording import listed, named

MIN_SHARED = 8
READINGS_AVERAGED = 3
_MILKS_OF_A_DAY = 10
_MAX_SHARED = 30
_MIN_BANDS = 3
_MISFIT = 4
_MAX_DIFFERENCE_SEP = 2  # two healthy heads with independent errors differ by 1.4


@dataclass(frozen=True)
class Agreement:
    """The RMS difference between the two heads' values, over the shared samples."""

    target: str
    sep: float
    before: float
    after: float
    """Leave-one-out: each sample is corrected with weights fitted without it."""


@dataclass(frozen=True)
class Transfer:
    samples: list[str]
    left_out: list[str]
    """Those that do not look like one milk on both heads."""
    lines: Adjustment
    """Empty if the heads do not differ."""
    agreements: list[Agreement]

    def change(self, status: Status) -> Change | None:
        """Where the heads do not differ, a change that corrects nothing still ends the hold."""
        if not self.lines and not lacks_transfer(status):
            return None
        return Change(status["model"], status["adjustment"], self.lines or {"targets": {}})


def plan_transfer(home: Home, store: Store, first: str, status: Status) -> Transfer:
    """Make the head of this `status` read as `first` does under the same model."""
    new = status["head"]
    if new == first:
        raise with_terminal_hint(
            MilkspecError("A transfer needs two different heads."),
            "Name the new head with --head, and the other with --from.",
        )
    model = live_model(home, status)
    logged = (entry.adjustment for entry in adjustment_log(store, first))
    standard = next((each for each in logged if each["model"] == status["model"]), {})
    shared = _shared(store, first, new, status["simulated"])
    if len(shared) < MIN_SHARED:
        raise MilkspecError(
            f"{first} and {new} have both read {len(shared)} samples, and a transfer needs "
            f"{MIN_SHARED} or more: read more milks on both, under the same IDs."
        )
    on_first = np.array([bands_of(model, a, standard).mean(axis=0) for a, _ in shared.values()])
    on_new = np.array([bands_of(model, b, {}).mean(axis=0) for _, b in shared.values()])
    return fit_transfer(model, list(shared), on_first, on_new, standard.get("targets"))


def likely_first(home: Home, status: Status) -> str:
    """The default head to transfer from."""
    others = [name for name in home.heads() if name != status["head"]]
    if not others:
        raise MilkspecError("A transfer needs a second head, and only one is enrolled.")
    makers = calibrated_on(live_model(home, status))
    return max(others, key=lambda name: name in makers)


def readings_of_day(store: Store, day: date) -> dict[str, Counter[str]]:
    """IDs for the milks of one day's transfer, with how often each head has read each."""
    counts = {f"T{day:%y%m%d}-{n + 1}": Counter[str]() for n in range(_MILKS_OF_A_DAY)}
    query = select(results.c.sample_id, results.c.head).where(results.c.sample_id.in_(counts))
    with store.reading() as connection:
        for sample_id, head in connection.execute(query.where(lab.IS_A_READING)):
            counts[sample_id][head] += 1
    return counts


def fit_transfer(
    model: Model,
    samples: list[str],
    first: Floats,
    new: Floats,
    target_lines: dict[str, list[float]] | None = None,
) -> Transfer:
    """From a row of the model's bands per sample on each head. The first's `target_lines` stay."""
    if model.inputs.kind != "reflectance" or first.shape[1] < _MIN_BANDS:
        raise MilkspecError(
            f"Only a model of {_MIN_BANDS} or more bands of reflectance can be transferred: "
            "train one on this centre's own readings."
        )
    fitter, kept, left_out = BandFitter(model), list(samples), []
    while (misfits := fitter.misfits(first, new)).max() > _MISFIT:
        left_out.append(kept.pop(worst := int(misfits.argmax())))
        first, new = np.delete(first, worst, axis=0), np.delete(new, worst, axis=0)
        if len(kept) < MIN_SHARED:
            raise MilkspecError(
                f"{named(left_out)} did not look like the same milk on both heads, which leaves "
                "too few: read them again on both."
            )
    differ = fitter.differ(first, new)
    after = _each_left_out(fitter, first, new) if differ else new
    agreements = _agreements(model, first, new, after)
    if apart := [each for each in agreements if each.after > _MAX_DIFFERENCE_SEP * each.sep]:
        labels = listed([Quantity.of(each.target, each.sep).label for each in apart])
        raise with_terminal_hint(
            MilkspecError(
                f"The heads would still differ too much in {labels}. Check that both read the "
                f"same milks {READINGS_AVERAGED} times, and that the new holder is clean."
            ),
            "`milkspec doctor` examines a sensor.",
        )
    lines: Adjustment = {"targets": target_lines} if target_lines else {}
    if differ:
        lines["bands"] = fitter.weights(first, new)
    return Transfer(kept, left_out, lines, agreements)


def _shared(
    store: Store, first: str, new: str, simulated: bool
) -> dict[str, tuple[list[LabelledReading], list[LabelledReading]]]:
    """Each head's last few readings of the newest samples that both have read."""
    theirs = select(results.c.sample_id).where(results.c.head == new).correlate(None)
    both = (
        select(results.c.sample_id)
        .where(results.c.sample_id.in_(theirs), equals("head", first, indexed=False))
        .correlate(None)
    )
    found: dict[str, tuple[list[LabelledReading], list[LabelledReading]]] = defaultdict(
        lambda: ([], [])
    )
    for reading in readings_where(store, lab.has_one_of(both)):
        if reading.record.head in (first, new) and reading.simulated == simulated:
            side = found[reading.bottle][reading.record.head == new]
            side[:] = [*side, reading][-READINGS_AVERAGED:]
    shared = [(name, sides) for name, sides in found.items() if all(sides)]
    # Older readings may be from before the repair that made this transfer necessary.
    ends = {name: sides[1][-1].record.time for name, sides in shared}
    recent = [pair for pair in shared if max(ends.values()) - ends[pair[0]] <= lab.KEEPS]
    return dict(recent[-_MAX_SHARED:])


def _each_left_out(fitter: BandFitter, first: Floats, new: Floats) -> Floats:
    rows = []
    for row, spectrum in enumerate(new):
        weights = fitter.weights(np.delete(first, row, axis=0), np.delete(new, row, axis=0))
        rows.append(fitter.corrected(spectrum, weights))
    return np.array(rows)


def _agreements(model: Model, first: Floats, before: Floats, after: Floats) -> list[Agreement]:
    """Uses the model's raw values, since before a transfer a head would withhold most of them."""
    predictions = [model.predict(rows) for rows in (first, before, after)]
    agreements = []
    for at, target in enumerate(model.targets):
        sep, readings = target.rmse, [each.values[:, at] for each in predictions]
        if target.is_range_only:  # its value hardly moves unless the milk is plainly watered
            readings = [(each.low + each.high)[:, at] / 2 for each in predictions]
            sep = float(np.mean((predictions[0].high - predictions[0].low)[:, at])) / INTERVAL_SDS
        if target.grade != UNUSABLE:
            sizes = (float(np.sqrt(np.mean((x - readings[0]) ** 2))) for x in readings[1:])
            agreements.append(Agreement(target.name, sep, *sizes))
    return agreements
