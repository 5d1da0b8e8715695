"""Which of the week's tasks a head needs now."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from milkspec.calibration.readings import live_model
from milkspec.fleet.home import Home
from milkspec.fleet.results import Status
from milkspec.quality.adjustment import BiasTest, assess_bias
from milkspec.quality.charts import ControlChart, newest_checks
from milkspec.quality.checks import CheckOutcome
from milkspec.quality.holds import lacks_transfer
from milkspec.records.record import now
from milkspec.records.store import Store

_LAB_EVERY = timedelta(days=7)
_BIAS_POINTS = 30
_BIAS_WORTH_MENDING_SEP = 0.5  # a smaller one adds less than an eighth to the error


@dataclass(frozen=True)
class Tasks:
    last_check: CheckOutcome | None
    last_lab_sample: datetime | None
    """When the head read the newest milk that has lab results."""
    biases: list[BiasTest]
    """The biases that are both significant and large enough to matter."""
    needs_transfer: bool

    @property
    def needs_check(self) -> bool:
        if not self.last_check or not self.last_check.differences:
            return True
        return self.last_check.record.time.astimezone().date() < now().astimezone().date()

    @property
    def needs_lab(self) -> bool:
        return self.last_lab_sample is None or now() - self.last_lab_sample > _LAB_EVERY


def tasks_of(home: Home, store: Store, status: Status, charts: list[ControlChart]) -> Tasks:
    """For a head that has a model. `charts` are its own."""
    head, model = status["head"], live_model(home, status)
    charts = [chart for chart in charts if chart.model == status["model"]]
    against_lab = [chart for chart in charts if chart.kind == "lab"]
    tests = [
        (_bias_test(chart), chart.sep)
        for chart in against_lab
        if chart.is_controlled and chart.adjustment == status["adjustment"]
    ]
    checks = [check for check in newest_checks(store, head, 1) if check.model == status["model"]]
    return Tasks(
        last_check=CheckOutcome.of(checks[0], model) if checks and model else None,
        last_lab_sample=max((chart.points[-1].time for chart in against_lab), default=None),
        biases=[
            test
            for test, sep in tests
            if test.line and abs(test.bias or 0) > _BIAS_WORTH_MENDING_SEP * sep
        ],
        needs_transfer=lacks_transfer(status),
    )


def _bias_test(chart: ControlChart) -> BiasTest:
    """From the chart, which is quick. `adjustment.examine` works from the raw counts."""
    points = [point for point in chart.points if point.adjustment == chart.adjustment]
    values, known = np.array([(p.value, p.known) for p in points[-_BIAS_POINTS:]]).T
    return assess_bias(chart.target, chart.sep, values, known, [""] * len(known))
