"""Control charts at a terminal."""

from milkspec.cli.options.records import StoreOptions
from milkspec.output.csv_file import write_csv
from milkspec.quality.charts import TITLES, ControlChart, control_charts
from milkspec.quality.log import head_log
from milkspec.quality.run_rules import WARNING_SEP, zone_of
from milkspec.records.store import Store
from milkspec_head.check import ACTION_SEP

_MARKS = {"good": " ", "warning": "*", "action": "!"}
_SHOWN_POINTS = 10
_COLUMNS = ("head", "chart", "target", "model", "simulated", "sep", "time", "sample_id")


def quality(
    *, head: str | None = None, csv: bool = False, options: StoreOptions = StoreOptions()
) -> None:
    """Show each head's control charts, holds and adjustments.

    Args:
        head: Only this head.
        csv: Print every point of the charts as CSV instead.
    """
    home = options.open_home()
    names = home.heads() if head is None and home.heads() else [home.choose_head(head)]
    with options.open_store(home) as store:
        charts = {name: control_charts(home, store, name) for name in names}
        if csv:
            _write_points([chart for each in charts.values() for chart in each])
            return
        for name in names:
            _show_charts(name, charts[name])
            _show_log(store, name)


def _show_charts(head: str, charts: list[ControlChart]) -> None:
    if not charts:
        print(f"{head}: no chart yet. `milkspec check` and `milkspec lab` add the points.")
    kind = None
    for chart in charts:
        if chart.kind != kind:
            kind, source = chart.kind, ", simulated" if chart.simulated else ""
            print(f"{head}: {TITLES[kind]}, model {chart.model}{source}")
            print(f"  Off, in SEP, newest last; * is past {WARNING_SEP} and ! past {ACTION_SEP}.")
        shown = (_marked(point.difference / chart.sep) for point in chart.points[-_SHOWN_POINTS:])
        print(f"  {chart.target:<17}{' '.join(shown)}".rstrip())
        if chart.broken:
            print(f"    BROKEN: {chart.broken}")


def _marked(off_sep: float) -> str:
    return f"{off_sep:+z.1f}{_MARKS[zone_of(off_sep)]}"


def _show_log(store: Store, head: str) -> None:
    if lines := head_log(store, head):
        print(f"{head}: log")
    for line in reversed(lines):
        print(f"  {line.time.astimezone():%Y-%m-%d %H:%M} {line.what} by {line.who}: {line.why}")


def _write_points(charts: list[ControlChart]) -> None:
    rows = [
        [
            *(chart.head, chart.kind, chart.target, chart.model, chart.simulated, chart.sep),
            *(point.time.isoformat(), point.sample_id, point.value, point.known),
            point.drift and f"keeps reading too {point.drift}",
        ]
        for chart in charts
        for point in chart.points
    ]
    write_csv([*_COLUMNS, "value", "known", "broken_rule"], rows)
