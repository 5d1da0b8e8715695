"""Choosing milks for the lab."""

from milkspec.alerts.screening import screen_deliveries
from milkspec.calibration.suggestions import suggestions
from milkspec.cli.options.records import StoreOptions
from milkspec.output.csv_file import write_csv
from milkspec.output.terminal import say
from milkspec.records.standings import alerts_of
from milkspec_models.wording import named


def suggest(
    *,
    count: int = 6,
    hours: float = 24,
    head: str | None = None,
    options: StoreOptions = StoreOptions(),
) -> None:
    """List the milks that are worth sending to the lab, as CSV.

    Each row says what to write on the bottle.

    Args:
        count: How many to pick for the calibration's sake, beside the doubtful ones.
        hours: How long you keep a sample of each delivery.
        head: Only this head's deliveries.
    """
    home = options.open_home()
    with options.open_store(home) as store:
        screen_deliveries(home, store)
        chosen, alerts = suggestions(store, count, hours, head), alerts_of(store)
    rows = []
    for each in chosen:
        record = each.record
        about = (record.supplier, record.time.isoformat(), record.source) if record else ("",) * 3
        rows.append([each.label, *about, each.why])
    write_csv(["sample_id", "supplier", "time", "source", "why"], rows)
    listed = {each.record.supplier for each in chosen if each.record}
    if awaited := [a.supplier for a in alerts if a.wants_sample and a.supplier not in listed]:
        say(f"Also keep a sample of the next delivery from {named(list(dict.fromkeys(awaited)))}.")
    if not chosen:
        say(f"The records have no milk of the last {hours:g} hours that lacks lab values.")
