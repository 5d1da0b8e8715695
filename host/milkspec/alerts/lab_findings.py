"""Whether a lab result confirms or clears an alert, by the limits used for that delivery."""

from dataclasses import dataclass

from sqlalchemy import select

from milkspec.calibration import lab_values as lab
from milkspec.fleet.home import Home
from milkspec.fleet.limits import kept_or_present_limits
from milkspec.output.quantities import Quantity
from milkspec.records.record import Record
from milkspec.records.schema import results
from milkspec.records.standings import Alert, Outcome
from milkspec.records.store import Store

# The most direct test comes first. Not every lab has a cryoscope.
_DECIDED_BY: dict[Alert, tuple[str, ...]] = {
    "water": ("added_water_pct", "freezing_point_c", "snf_pct", "density_g_ml"),
    "skimmed": ("fat_pct",),
}


@dataclass(frozen=True)
class LabSample:
    record: Record
    values: lab.Values


def lab_samples(store: Store) -> list[LabSample]:
    """Every supplier's delivery that the lab has analysed, oldest first."""
    records = store.fetch(select(results).where(lab.is_analysed(), lab.IS_A_READING))
    found = lab.lab_values(store)
    return [
        LabSample(r, values)
        for r in sorted(records, key=lambda record: record.time)
        if r.supplier and (values := found.get(lab.bottle_of(r)))
    ]


def lab_finding(
    home: Home, store: Store, sample: LabSample, alert: Alert
) -> tuple[Outcome, str] | None:
    """None if the lab measured nothing that is relevant to this alert and has a limit."""
    record, values = sample.record, sample.values
    limits = kept_or_present_limits(home, store.message(record.id)["limits"], record.milk)
    name = next((name for name in _DECIDED_BY[alert] if name in values and name in limits), None)
    if name is None:
        return None
    value, quantity = values[name], Quantity.of(name, 0)
    is_within = limits[name].get("min", value) <= value <= limits[name].get("max", value)
    label = quantity.label if quantity.label.isupper() else quantity.label.lower()
    found = f"In sample {record.sample_id or record.name}, the lab found {label} "
    found += quantity.amount(value)
    if is_within:
        return "cleared", f"{found}, which is within the limit."
    return "confirmed", f"{found}, which is outside the limit."
