"""The white reference, and when to ask for a new one."""

from milkspec_head import documents
from milkspec_head.errors import FaultError
from milkspec_head.sensor.spectrum import reflectance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from milkspec_head.interfaces import Clock, Sensor, Storage

_DOCUMENT = "white.json"
_OLD_AFTER_SAMPLES = 100
# The white standard sits a little differently each time, so a model must train on many readings of
# it.
CALIBRATION_TUBES = 4
_OLD_AFTER_US = 4 * 3600 * 1_000_000
# LED output and the photodiodes both follow temperature, and the chip compensates for neither.
_DRIFTED_AT_C = 6
# Dust and ageing change a band by a few percent. More means something else is in the holder.
_MAX_CHANGE = 0.15


class WhiteReference:
    def __init__(self, storage: "Storage", clock: "Clock") -> None:
        self._storage = storage
        self._clock = clock
        stored = documents.load(storage, _DOCUMENT, if_damaged={})
        self.measurement: dict[str, Any] | None = stored.get("last")
        self.ageing_pct: float | None = stored.get("ageing_pct")  # the largest change since set-up
        self._read_at_us: int | None = None  # after a reboot its age is unknown, so it is old
        self._uses = 0

    def is_old(self) -> bool:
        return (
            self._read_at_us is None
            or self._uses >= _OLD_AFTER_SAMPLES
            or self._clock.now_us() - self._read_at_us > _OLD_AFTER_US
        )

    def use_for(self, record: "dict[str, Any]") -> bool:
        """Count a use; return whether the sensor has drifted from the reference."""
        warming_c = (
            record["measurement"]["chip_temperature_c"] - record["reference"]["chip_temperature_c"]
        )
        drifted = bool(abs(warming_c) >= _DRIFTED_AT_C)
        uses = _OLD_AFTER_SAMPLES // CALIBRATION_TUBES if record["kind"] == "calibration" else 1
        self._uses = _OLD_AFTER_SAMPLES if drifted else self._uses + uses
        return drifted

    def read(self, sensor: "Sensor", exposure: "dict[str, Any] | None", set_up: bool) -> float:
        """Read the white standard; return its largest change since the last reading, in percent.

        Set-up starts afresh, and chooses the exposure unless one is given.
        """
        last = self.measurement
        if set_up or (last and exposure and exposure != last["exposure"]):
            last = None
        exposure = last["exposure"] if last else exposure or sensor.choose_exposure()
        white = sensor.measure(exposure)
        white["time"] = self._clock.utc()
        change = _change(white, last or white)
        if change > _MAX_CHANGE:
            raise FaultError(
                "reference_changed",
                f"This differs by {100 * change:.0f} % from the last reference: put the clean "
                "white standard in. If the holder, standard or sensor is new, start afresh.",
            )
        reflectance(white, white)  # refuses a reference that no result could be divided by
        earlier = documents.load(self._storage, _DOCUMENT, if_damaged={}) if last else {}
        first = earlier.get("first", white)
        ageing_pct = round(100 * _change(white, first), 1)
        stored = {"last": white, "first": first, "ageing_pct": ageing_pct}
        documents.save(self._storage, _DOCUMENT, stored)
        self.measurement, self.ageing_pct = white, ageing_pct
        self._read_at_us, self._uses = self._clock.now_us(), 0
        return round(100 * change, 1)


def _change(white: "dict[str, Any]", earlier: "dict[str, Any]") -> float:
    return max(abs(ratio - 1) for ratio in reflectance(white, earlier))
