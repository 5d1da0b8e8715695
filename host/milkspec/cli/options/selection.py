"""The options that choose some of the records, and that say where their table goes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cyclopts import Parameter

from milkspec.cli.options.records import StoreOptions
from milkspec.output.csv_file import write_csv
from milkspec.output.spreadsheet import ExportTable, save_table
from milkspec.output.terminal import say
from milkspec.records.health import collecting_problem
from milkspec.records.record import Source
from milkspec.records.selection import Selection
from milkspec.records.shifts import start_of
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from milkspec_models.wording import folded


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SelectionOptions(StoreOptions):
    head: str | None = None
    "Only this head's results."

    sequence: int | None = None
    "Only the result with this number."

    supplier: str | None = None
    "Only this supplier's, however the ID is spelt."

    milk: str | None = None
    "Only this kind of milk, such as buffalo."

    sample_id: str | None = None
    "Only those with this sample ID."

    kind: Literal["sample", "check", "calibration"] | None = None
    "Only this kind. A delivery is a `sample`."

    verdict: Literal["pass", "retest", "send_to_lab"] | None = None
    "Only those with this verdict."

    source: Source | None = None
    "Only those from this source."

    departed: bool = False
    "Only deliveries that were under an alert of the supplier screen."

    since: str | None = None
    "From this day or moment: 2027-01-31 or 2027-01-31T16:00."

    until: str | None = None
    "To the end of this day, or up to this moment."

    zone: str | None = None
    "The time zone, such as Asia/Kolkata. By default this computer's."

    out: Path | None = None
    "Write a .csv or .xlsx file instead of printing."

    def time_zone(self) -> tzinfo | None:
        try:
            return ZoneInfo(self.zone) if self.zone else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise MilkspecError(f"{self.zone!r} is not a time zone such as Asia/Kolkata.") from None

    def selection(self) -> Selection:
        since, until = self._moment(self.since, 0), self._moment(self.until, 1)
        if since and until and until <= since:
            raise MilkspecError("--until must be later than --since.")
        return Selection(
            head=self.head,
            sequence=self.sequence,
            supplier=self.supplier,
            milk=self.milk and folded(self.milk).strip(),
            sample_id=self.sample_id,
            kind=self.kind,
            verdict=self.verdict,
            source=self.source,
            departed=self.departed,
            since=since,
            until=until,
        )

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """The store; afterwards, a word about whatever it is known to lack."""
        with self.open_records() as store:
            yield store
            if self.open_home().heads() and (problem := collecting_problem(store)):
                say(problem)
            gaps = [gap for gap in store.gaps() if self.head in (None, gap.head)]
            for lost, words in ((False, "still to arrive"), (True, "lost")):
                if count := sum(gap.size for gap in gaps if gap.lost == lost):
                    say(f"Results {words}: {count}. See `milkspec records --gaps`.")
            if count := store.set_aside_count():
                say(f"Messages set aside: {count}. See `milkspec records --set-aside`.")

    def write(self, table: ExportTable) -> None:
        if self.out:
            save_table(table, self.out)
            say(f"Wrote {self.out}")
        else:
            write_csv(table.header, table.rows)

    def _moment(self, text: str | None, days_on: int) -> datetime | None:
        if text is None:
            return None
        try:
            moment = datetime.fromisoformat(text)
            with suppress(ValueError):  # it has a time of day
                day = date.fromisoformat(text) + timedelta(days_on)
                moment = start_of(day, zone=self.time_zone())
            return moment.replace(tzinfo=moment.tzinfo or self.time_zone()).astimezone()
        except (ValueError, OverflowError):
            raise MilkspecError(
                f"Write {text!r} with the year first, as 2027-01-31 or 2027-01-31T16:00."
            ) from None
