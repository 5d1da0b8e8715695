"""Check samples: milks of known values, registered once and read every day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from milkspec.calibration.lab_values import Values, keep_lab_values, lab_values
from milkspec.calibration.measuring import measure_and_keep
from milkspec.calibration.readings import live_model
from milkspec.fleet.deployment import head_targets
from milkspec.fleet.home import Home
from milkspec.fleet.remote import RemoteHead
from milkspec.quality.enforcement import enforce_rules
from milkspec.quality.run_rules import zone_of
from milkspec.records.database import Database
from milkspec.records.record import Record
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import CHECK, sample_details
from milkspec_models.model import Model
from milkspec_models.options import with_terminal_hint
from milkspec_models.tables.lab import parse_lab_value
from milkspec_models.wording import listed, quoted


@dataclass(frozen=True)
class Difference:
    target: str
    value: float
    known: float
    sep: float
    is_measured: bool
    """False if, on unwatered milk, the model predicts this target no better than the mean."""

    @property
    def in_sep(self) -> float:
        return (self.value - self.known) / max(self.sep, 1e-9)

    @property
    def zone(self) -> str:
        return zone_of(self.in_sep) if self.is_measured else "not measured"


@dataclass(frozen=True)
class CheckOutcome:
    record: Record
    differences: list[Difference]
    """Empty if the check could not test the head."""
    unmeasured: list[str]
    """Known values for which the model has no target."""

    @classmethod
    def of(cls, record: Record, model: Model) -> Self:
        known, targets = record.expected or {}, {t["name"]: t for t in head_targets(model)}
        differences = [
            Difference(name, value, known[name], target["sep"], not target.get("range_only"))
            for name, target in targets.items()
            if name in known and (value := record.values.get(name)) is not None
        ]
        is_steady = "reference_drifted" not in record.flags
        return cls(record, differences * is_steady, [name for name in known if name not in targets])

    @property
    def why_not_judged(self) -> str:
        return self.record.reason or "The model gave no values for this sample."


def run_check(
    home: Home, store: Store, head: RemoteHead, sample: str, known: Values
) -> tuple[CheckOutcome, str | None]:
    """Read the sample that is in the holder, and apply the rules. Return any hold as well."""
    model = live_model(home, head.status())
    details = {"kind": CHECK, "sample_id": sample, "expected": known}
    result = measure_and_keep(home, store, head, **details)
    record = store.find(head.name, result["journal"], result["sequence"])
    if record is None:
        raise MilkspecError("The check could not be stored: read it again.")
    return CheckOutcome.of(record, model), enforce_rules(home, store, head)


def parse_values(texts: Sequence[str], notes: list[str]) -> Values:
    """Parse texts such as `fat=3.62` or `density=1029.5`, by the rules for a lab's columns."""
    values: Values = {}
    for text in texts:
        name, _, number = (part.strip() for part in text.partition("="))
        target, value = parse_lab_value(name, number, notes)
        if not name or not name.isprintable() or value != value or target in values:
            raise MilkspecError(f"Give each value once, as in fat=3.62, and not {quoted(text)}.")
        values[target] = value
    return values


def register_check_sample(
    database: Database, name: str, values: Values, replace: bool = False
) -> Values:
    """Keep any new values, and return all that are known of the sample."""
    sample_details({"kind": CHECK, "sample_id": name})
    _, conflicts = keep_lab_values(database, {name: values}, "milkspec check", replace)
    if conflicts and not replace:
        raise with_terminal_hint(
            MilkspecError(
                f"That would change {listed(list(map(str, conflicts)))}. Give a new batch a new "
                "name, or choose to replace the earlier values."
            ),
            "To replace them, give --replace.",
        )
    return check_values(database, name)


def check_values(database: Database, name: str) -> Values:
    """The known values of a check sample. Any sample that has lab values can be one."""
    if values := lab_values(database, [name]).get(name):
        return values
    raise with_terminal_hint(
        MilkspecError(
            f"{quoted(name)} has no known values. Give them the first time that you read it."
        ),
        "For example, give --value fat=3.62, or import them as lab results.",
    )
