"""What arrived over MQTT, beside what was really in the tube."""

import math
from collections import defaultdict

from milkspec.fleet.results import Result
from milkspec.output.quantities import Quantity
from milkspec_head.messages import topic_of
from milkspec_head.targets import MILK_TARGETS

_DECIMALS = {name: decimals for name, _, _, decimals in MILK_TARGETS}


class ResultPrinter:
    def __init__(self, known_by: str) -> None:
        self._known_by = known_by
        self._errors: dict[str, list[float]] = defaultdict(list)

    def describe(self, result: Result, in_tube: dict[str, float]) -> str:
        verdict = (result["verdict"] or "").replace("_", " ").upper()
        lines = [
            f"{topic_of(result['head'], 'result')} #{result['sequence']}  {result['supplier']}  "
            f"{verdict}  flags: {', '.join(result['flags'])}"
        ]
        order = [*in_tube, *result["values"]]
        for name in sorted(result["values"], key=order.index):
            value, known = result["values"][name], in_tube.get(name)
            ends = result["intervals"][name]
            if value is None or ends is None:
                shown, interval = "withheld", ""
            elif name in result.get("range_only", ()):
                # The value is only the mean of unwatered milk, so its error would look too good.
                low, high = ends
                rough = Quantity.of(name, (high - low) / 3).interval(low, high, is_rough=True)
                value, shown, interval = None, "range", f"({rough})"
            else:
                shown, interval = f"{value:g}", "({:g} to {:g})".format(*ends)
            line = f"  {name:<17}{shown:>9} {interval:<22}"
            if known is not None:
                line += f"{self._known_by} {round(known, _DECIMALS.get(name, 4)):<8g}"
            if known is not None and value is not None:
                self._errors[name].append(value - known)
                line += f" error {value - known:+.2g}"
            lines.append(line.rstrip())
        return "\n".join([*lines, f"  {result['reason']}"])

    def summary(self) -> str:
        lines = [f"Error against the {self._known_by} values, through the emulated sensor:"]
        for name, errors in self._errors.items():
            rmse = math.sqrt(sum(error**2 for error in errors) / len(errors))
            lines.append(f"  {name:<17} RMSE {rmse:.3g} over {len(errors)} samples")
        return "\n".join(lines) if self._errors else "No value arrived that could be compared."
