"""An emulated head's simulated suppliers. Any ID has a herd, so people may type what they like."""

from datetime import datetime

from milkspec.fleet.home import Home, save_private
from milkspec.simulator.herds import Herd, shift_of
from milkspec.simulator.milk import Milk
from milkspec_head.documents import load
from milkspec_head.ports.folder import Folder

ROUND = tuple(map(str, range(101, 111)))
# One tube cannot show this much water, but a run of them does.
WATERED, WATERED_PCT = "104", 15
# And one tube can show this much.
FLOODED, FLOODED_PCT = "303", 45

_PAST_SHIFTS = 70
_WATERED_SHIFTS = 28
_HERDS_FIRST_SHIFT = shift_of(datetime(2027, 4, 1))
_DOCUMENT = "suppliers.json"


class Suppliers:
    """Their shifts are counted from the head's first, so no date or hour changes their story."""

    def __init__(self, home: Home, head: str, now: datetime | None = None) -> None:
        self._folder = home.private_folder("emulated", head)
        self._this_shift = shift_of(now or datetime.now())
        stored = load(Folder(str(self._folder)), _DOCUMENT, if_damaged={})
        self._first_shift: int = stored.get("first_shift", self._this_shift)
        self._worked_shift: int | None = stored.get("worked_shift")
        if not stored:
            self._save()

    @property
    def has_past(self) -> bool:
        return self._worked_shift is not None

    def can(self, supplier: str, time: datetime) -> Milk:
        shift = shift_of(time) - self._first_shift
        milk = Herd(supplier).milk(_HERDS_FIRST_SHIFT + shift)
        if supplier == WATERED and shift >= -_WATERED_SHIFTS:
            return milk.diluted(WATERED_PCT)
        return milk.diluted(FLOODED_PCT) if supplier == FLOODED else milk

    def litres(self, supplier: str, time: datetime) -> float:
        return Herd(supplier).litres(_HERDS_FIRST_SHIFT + shift_of(time) - self._first_shift)

    def begin_past(self) -> list[datetime]:
        """The start of each shift of the last five weeks that has not been worked."""
        if self._worked_shift is None:  # the watering must be recent, however old the head is
            self._first_shift = self._this_shift
        first = max(self._this_shift - _PAST_SHIFTS, (self._worked_shift or 0) + 1)
        shifts = (divmod(shift, 2) for shift in range(first, self._this_shift))
        return [datetime.fromordinal(day).replace(hour=17 if late else 6) for day, late in shifts]

    def note_worked(self, time: datetime) -> None:
        self._worked_shift = shift_of(time)
        self._save()

    def _save(self) -> None:
        shifts = {"first_shift": self._first_shift, "worked_shift": self._worked_shift}
        save_private(self._folder / _DOCUMENT, shifts)
