"""The console's charts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import compress

import numpy as np
from markupsafe import Markup

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot, Tone
from milkspec.charts.rows import bar_chart
from milkspec.console import wording
from milkspec.output.quantities import Quantity
from milkspec.quality.charts import ControlChart
from milkspec.quality.run_rules import WARNING_SEP
from milkspec.records.record import Record
from milkspec.records.standings import ScreenPoint
from milkspec_head.check import ACTION_SEP
from milkspec_head.verdict import PASS
from milkspec_models.explanations.row import TargetExplanation

_DAY_S = 86_400
_HEIGHT = 200
_DATES = 5
_BARS = 8
_MAX_EVIDENCE_SHOWN = 3


@dataclass(frozen=True)
class ChartFigure:
    title: str
    svg: Markup
    notes: Sequence[str] = ()


def history_figures(records: Sequence[Record]) -> list[ChartFigure]:
    """Deliveries that did not pass stand out. One with no values is marked on the bottom edge."""
    figures = []
    all_s = np.array([record.time.timestamp() for record in records])
    for quantity in wording.MILK:
        has_value = np.array([r.sound and quantity.name in r.measured for r in records])
        shown = list(compress(records, has_value))
        if len(shown) < 2:
            continue
        is_withheld = np.array([not r.sound or r.values[quantity.name] is None for r in records])
        moments_s = all_s[has_value]
        values = np.array([record.values[quantity.name] for record in shown])
        ends = np.array([r.intervals[quantity.name] or (np.nan, np.nan) for r in shown])
        is_odd = np.array([record.verdict != PASS for record in shown])
        title, axis = quantity.titled(quantity.label), Axis.around("", values, ends)
        plot = Plot(title, _dates(all_s), axis, height=_HEIGHT)
        plot.ribbon(moments_s, ends[:, 0], ends[:, 1]).line(moments_s, values, thin=True)
        plot.dots(moments_s[~is_odd], values[~is_odd])
        plot.dots(moments_s[is_odd], values[is_odd], "alert")
        plot.dots(all_s[is_withheld], np.full(is_withheld.sum(), axis.start), "other")
        figures.append(ChartFigure(title, plot.svg()))
    return figures


def evidence_figures(points: Sequence[ScreenPoint]) -> list[ChartFigure]:
    """One for each head and kind of milk, since the screen keeps those apart."""
    series = defaultdict(list)
    for point in points:
        series[point.head, point.milk].append(point)
    figures = []
    for about, theirs in series.items():
        moments_s = np.array([point.time.timestamp() for point in theirs])
        evidence = np.minimum([point.evidence for point in theirs], _MAX_EVIDENCE_SHOWN)
        is_alerted = np.array([point.alert is not None for point in theirs])
        title = "Evidence that the milk has changed"
        title += f" ({', '.join(filter(None, about))})" if len(series) > 1 else ""
        axis = Axis.around("", evidence, (0, 1.2))
        plot = Plot(title, _dates(moments_s), axis, height=_HEIGHT)
        plot.rule(1, "", "other").line(moments_s, evidence)
        plot.dots(moments_s[is_alerted], evidence[is_alerted], "other")
        figures.append(ChartFigure(title, plot.svg()))
    return figures


def control_figure(chart: ControlChart) -> ChartFigure:
    quantity = Quantity.of(chart.target, chart.sep)
    places = np.arange(len(chart.points))
    differences = np.array([point.difference for point in chart.points])
    reach = (ACTION_SEP + 0.6) * chart.sep
    days = Axis.named([wording.day(point.time.astimezone()) for point in chart.points])
    # Evenly spaced, as runs are counted in points and not in days.
    days = replace(days, ticks=days.ticks[:: max(1, len(places) // _DATES)])
    title = quantity.titled(quantity.label)
    plot = Plot(title, days, Axis.around("", differences, (-reach, reach)), height=_HEIGHT)
    for side in (1, -1):
        plot.rule(side * WARNING_SEP * chart.sep, "warning" * (side > 0), "other")
        if chart.kind == "check" and chart.is_controlled:
            plot.rule(side * ACTION_SEP * chart.sep, "action" * (side > 0), "alert")
    plot.rule(0).line(places, differences, thin=True)
    tones: list[Tone] = [
        "alert" if point.drift else "main" if point.current else "quiet" for point in chart.points
    ]
    for tone in dict.fromkeys(tones):
        chosen = np.array(tones) == tone
        plot.dots(places[chosen], differences[chosen], tone)
    return ChartFigure(title, plot.svg(), [chart.broken] if chart.broken else [])


def moves_chart(explained: TargetExplanation, quantity: Quantity) -> Markup:
    moves = explained.largest_first()[:_BARS]
    title = quantity.titled(f"Effect on {quantity.label}")
    return bar_chart(title, [move.part for move in moves], [move.amount for move in moves], title)


def _dates(moments_s: np.ndarray) -> Axis:
    first, last = (date.fromtimestamp(moment).toordinal() for moment in np.sort(moments_s)[[0, -1]])
    days = map(date.fromordinal, range(first, last + 1, (last - first) // _DATES + 1))
    ticks = tuple((datetime.combine(day, time()).timestamp(), wording.day(day)) for day in days)
    margin_s = 0.02 * (last - first + 1) * _DAY_S
    return Axis("", ticks[0][0] - margin_s, float(moments_s.max()) + margin_s, ticks)
