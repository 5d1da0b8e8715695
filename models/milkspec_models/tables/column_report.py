"""Tells the user how each column of a table was read, and which columns were not used."""

from dataclasses import dataclass

from milkspec_head.errors import MilkspecError
from milkspec_models.tables.table import TextTable
from milkspec_models.wording import named, quoted

# The meanings that a column can have, besides being a target.
SAMPLE_ID, GROUP = "sample_id", "group"
BAND, FEATURE, SETTING, LABEL = "band", "feature", "setting", "label"
_IN_WORDS = {SAMPLE_ID: "the sample ID", GROUP: "the group"}
_MAX_NAMED = 20


@dataclass(frozen=True)
class ColumnUse:
    heading: str
    meaning: str | None  # a target's name or one of the above; None if the column was not used
    holds_numbers: bool
    example: str  # its first cell that is not blank


@dataclass(frozen=True)
class ColumnReport:
    name: str  # of the file
    columns: tuple[ColumnUse, ...]

    @classmethod
    def of(cls, table: TextTable) -> "ColumnReport":
        uses = []
        for column, title in table.titles.items():
            meaning, cells = table.taken.get(column), table.columns[column]
            numbers = meaning == BAND or table.holds_numbers(column)
            uses.append(ColumnUse(title, meaning, numbers, next(filter(None, cells), "")))
        return cls(table.name, tuple(uses))

    @property
    def unused_number_columns(self) -> list[str]:
        return [use.heading for use in self.columns if use.holds_numbers and not use.meaning]

    def sentences(self) -> list[str]:
        headings: dict[str, list[str]] = {}
        for use in self.columns:
            if use.meaning:
                headings.setdefault(use.meaning, []).append(use.heading)
        plainly = [meaning for meaning, found in headings.items() if found == [meaning]]
        taken = [_taken_as(m, found) for m, found in headings.items() if m not in plainly]
        if plainly:
            taken.insert(0, f"{named(plainly, _MAX_NAMED)} as named")
        said = [f"In {self.name}, took {'; '.join(taken)}."] if taken else []
        if left := self.unused_number_columns:
            said.append(f"Did not use the numbers in {named(left, _MAX_NAMED)} of {self.name}.")
        return said


class ColumnsError(MilkspecError):
    """An error that the user may fix by saying what a column means. It carries the report."""

    def __init__(self, message: str, column_report: ColumnReport) -> None:
        super().__init__(message)
        self.column_report = column_report


def _taken_as(meaning: str, headings: list[str]) -> str:
    if meaning not in (BAND, FEATURE, SETTING, LABEL):
        return f"{named(headings)} as {_IN_WORDS.get(meaning, meaning)}"
    if len(headings) == 1:
        return f"{quoted(headings[0])} as a {meaning}"
    if meaning != BAND and len(headings) <= _MAX_NAMED:
        return f"{named(headings, _MAX_NAMED)} as {meaning}s"
    return f"{quoted(headings[0])} to {quoted(headings[-1])} as {len(headings):,} {meaning}s"
