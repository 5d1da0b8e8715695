"""The user's options for reading a file, for whatever the file does not make clear."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from milkspec_models.tables.numbers import DecimalMark


@dataclass(frozen=True)
class Layout:
    sheet: str | None = None
    decimal: DecimalMark | None = None
    sample_id: str | None = None  # the column's name
    reduce: bool = False  # finer spectra, to the sensor's bands
    meanings: Mapping[str, str] = field(default_factory=dict)  # of headings: {"Fett": "fat_pct"}


DEFAULT_LAYOUT = Layout()
