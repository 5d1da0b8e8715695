"""The demo's simulated suppliers. Any ID has a herd, so a visitor may type what they like."""

from dataclasses import asdict
from datetime import date, datetime, timedelta

from milkspec.emulated_head.dairy import honest_can
from milkspec.fleet.home import Home
from milkspec.simulator.bottles import milk_with
from milkspec.simulator.milk import Milk
from milkspec_models.atomic import write_atomically

ROUNDS = {
    "demo-dock": tuple(map(str, range(101, 111))),
    "demo-hill": tuple(map(str, range(201, 205))),
}
NEWCOMERS = ("301", "302", "303")
PAST = timedelta(days=35)

# One tube cannot show this much water, but a run of them does.
WATERED, WATERED_PCT = "104", 15
_WATERED_FOR = timedelta(days=14)
# And one tube can show this much.
FLOODED, _FLOODED_PCT = "303", 45

CHECK_VALUES = {name: round(x, 4) for name, x in asdict(milk_with({}).composition).items()}


class Suppliers:
    def __init__(self, home: Home) -> None:
        """The home stores the day of its first run, so that later runs have the same history."""
        first_run = home.private_folder("emulated") / "first-run"
        if not first_run.exists():
            write_atomically(first_run, date.today().isoformat())
        self._watered_from = date.fromisoformat(first_run.read_text()) - _WATERED_FOR

    def can(self, supplier: str, time: datetime) -> Milk:
        if supplier == WATERED and time.date() >= self._watered_from:
            return honest_can(supplier, time).diluted(WATERED_PCT)
        return flooded_or_honest_can(supplier, time)


def flooded_or_honest_can(supplier: str, time: datetime) -> Milk:
    milk = honest_can(supplier, time)
    return milk.diluted(_FLOODED_PCT) if supplier == FLOODED else milk
