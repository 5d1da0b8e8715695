"""Checks that frames must pass before they count as a measurement."""

from milkspec_head.bands import BANDS, WAVELENGTHS_NM
from milkspec_head.errors import SensorError
from milkspec_head.sensor.exposure import full_scale

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# Noise on a weak band is 0-2 counts: a difference beyond this is light.
NOISE_COUNTS = 10

# Faults of the light or the sample, which resetting the chip would not cure.
LIGHT_FAULTS = ("stray_light", "saturated", "unsteady", "dead_led")

# For the white, IR and UV LED: a band that it lights, and a near one that another LED lights.
# With the LED out, the first falls well below this share of the second on any pale sample.
_LED_SIGNS = ((610, 435, 0.2), (860, 730, 0.4), (410, 460, 0.15))


def check_frames(dark: "Sequence[int]", lit: "Sequence[Sequence[int]]", integration: int) -> None:
    # The chip's own faults come first, since they can look like stray light.
    if dark == lit[0] and NOISE_COUNTS < max(dark) < full_scale(integration):
        raise SensorError("stale", "The sensor repeats an old frame: switch the power off and on.")
    if any(_has_twin_dies(frame, max(dark) + NOISE_COUNTS, integration) for frame in lit):
        raise missing_die()
    # A count a cycle is 0.1 % of the range, and ten times the chip's own dark signal at full gain.
    if max(dark) > NOISE_COUNTS + integration + 1:
        raise SensorError(
            "stray_light",
            "Light gets into the holder: close the lid, and cut the power LED's jumper (JP7).",
        )
    if max(map(max, lit)) >= full_scale(integration):
        raise SensorError(
            "saturated", "The sample is too bright for this exposure: take a new white reference."
        )
    if max(rise(dark, frame) for frame in lit) <= NOISE_COUNTS:
        raise SensorError(
            "no_light", "No light came back: put a filled tube in, and check that the LEDs flash."
        )
    for reads in zip(*lit):
        if max(reads) - min(reads) > NOISE_COUNTS + 0.015 * max(reads):
            raise SensorError(
                "unsteady",
                "The three readings disagree: let foam settle, keep the tube still, and retry.",
            )


def rise(dark: "Sequence[int]", frame: "Sequence[int]") -> int:
    """By how many counts the band that gained most is brighter than in the dark."""
    return max(count - floor for count, floor in zip(frame, dark))


def _has_twin_dies(frame: "Sequence[int]", floor: int, integration: int) -> bool:
    """A die that has dropped out repeats another's counts. Dark or saturated ones match too."""
    dies = [[0] * 6 for _ in range(3)]
    for (_, _, die, slot), count in zip(BANDS, frame):
        dies[die][slot] = count
    return any(
        counts == dies[die - 1] and max(counts) > floor and min(counts) < full_scale(integration)
        for die, counts in enumerate(dies)
    )


def missing_die() -> SensorError:
    return SensorError(
        "missing_die",
        "One of the sensor's three dies does not answer: switch the power off and on, "
        "and replace the board if it happens again.",
    )


def old_firmware() -> SensorError:
    return SensorError("old_firmware", "The sensor's firmware is too old: load 11 or later.")


def doubtful_leds(counts: "Sequence[float]") -> list[int]:
    """The LEDs whose light seems to be missing from a spectrum. A weak spectrum gives none."""
    doubtful = []
    for led, (own_nm, near_nm, share) in enumerate(_LED_SIGNS):
        own, near = counts[WAVELENGTHS_NM.index(own_nm)], counts[WAVELENGTHS_NM.index(near_nm)]
        if near > 3 * NOISE_COUNTS and own < share * near:
            doubtful.append(led)
    return doubtful
