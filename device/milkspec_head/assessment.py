"""From raw counts to readings. The host runs the same steps to audit a stored result."""

import math

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import FaultError
from milkspec_head.sensor.spectrum import mean_counts, reflectance
from milkspec_head.targets import UNUSABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, TypeAlias

    # A target's value with the low and high ends of its 90 % interval, or None if withheld.
    Readings: TypeAlias = dict[str, list[float] | None]


def check_inputs(inputs: "dict[str, Any]", exposure: "Any", holder: str) -> None:
    """Refuse a model whose inputs differ from what this head measures."""
    if inputs["kind"] not in ("reflectance", "counts", "calibrated"):
        problem = "does not say what its inputs are: train it again, and name them"
    elif inputs["features"] or any(nm not in WAVELENGTHS_NM for nm in inputs["wavelengths_nm"]):
        problem = "needs inputs other than the sensor's 18 bands"
    elif inputs["kind"] != "reflectance" and inputs["exposure"] != exposure:
        problem = "was trained at another exposure: enrol the head with that exposure"
    elif inputs["holder"] not in (None, holder):
        problem = f"was made in holder {inputs['holder']}, and this head has holder {holder}"
    else:
        return
    raise FaultError("wrong_inputs", f"The model {problem}.")


def model_bands(
    inputs: "dict[str, Any]", record: "Mapping[str, Any]", adjustment: "dict[str, Any]"
) -> list[float]:
    """What the model reads, from a record's `measurement`, `reference` and `factors`."""
    if inputs["kind"] == "reflectance":
        spectrum = reflectance(record["measurement"], record["reference"])
    else:
        spectrum = mean_counts(record["measurement"])
    if inputs["kind"] == "calibrated":
        spectrum = [count * factor for count, factor in zip(spectrum, record["factors"])]
    if adjustment.get("bands"):
        spectrum = standardised(spectrum, adjustment["bands"])
    return [spectrum[WAVELENGTHS_NM.index(nm)] for nm in inputs["wavelengths_nm"]]


def standardised(spectrum: list[float], weights: list[list[float]]) -> list[float]:
    """The spectrum as another head would read it. Neighbouring bands correct filter shifts."""
    padded = [0.0] + spectrum + [0.0]
    return [
        below * padded[i] + own * padded[i + 1] + above * padded[i + 2] + bias
        for i, (below, own, above, bias) in enumerate(weights)
    ]


def readings_of(
    outputs: list[float], targets: "list[dict[str, Any]]", adjustment: "dict[str, Any]"
) -> "tuple[Readings, bool]":
    """Each target's reading, and whether the sample is unknown, which withholds them all."""
    unknown = not all(math.isfinite(output) for output in outputs) or outputs[-1] > 1
    lines = adjustment.get("targets", {})
    readings: Readings = {}
    for i, target in enumerate(targets):
        name = target["name"]
        if unknown or target["grade"] == UNUSABLE:
            readings[name] = None
        else:
            slope, bias = lines.get(name, (1, 0))
            triple = outputs[3 * i : 3 * i + 3]
            readings[name] = [round(slope * x + bias, target["decimals"]) for x in triple]
    return readings, unknown


def in_steps(value: float, decimals: int) -> int:
    """Round to a whole number of the last decimal place, the same way on every head.

    A board's floats have seven digits and a Pi's have sixteen, so they round halves differently.
    This rounds at a third of a step instead, where no reading or typed limit can lie.
    """
    steps: int = math.floor(value * 10**decimals + 2 / 3)
    return steps
