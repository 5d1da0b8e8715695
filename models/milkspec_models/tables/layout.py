"""The user's options for reading a file, for whatever the file does not make clear."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.tables.column_report import SAMPLE_ID
from milkspec_models.tables.numbers import DecimalMark
from milkspec_models.tables.table import plain
from milkspec_models.tables.targets import IGNORE, milk_target
from milkspec_models.wording import listed, quoted

MEANINGS = (*MILK_TARGET_NAMES, SAMPLE_ID, IGNORE)


@dataclass(frozen=True)
class Layout:
    sheet: str | None = None
    decimal: DecimalMark | None = None
    sample_id: str | None = None  # the column's name
    reduce: bool = False  # finer spectra, to the sensor's bands
    meanings: Mapping[str, str] = field(default_factory=dict)  # of headings: {"Fett": "fat_pct"}


DEFAULT_LAYOUT = Layout()


def parse_meanings(texts: Iterable[str]) -> dict[str, str]:
    """Parse texts such as `Fett %=fat_pct`. The meaning may also come first."""
    meanings = {}
    for text in texts:
        heading, _, name = (part.strip() for part in text.rpartition("="))
        if not _meaning(name):
            heading, name = name, heading
        if not heading or not (meaning := _meaning(name)):
            raise MilkspecError(
                f"{quoted(text)} does not say what a column means: write its heading, then = and "
                f"one of {listed(MEANINGS, len(MEANINGS))}."
            )
        meanings[heading] = meaning
    return meanings


def _meaning(name: str) -> str | None:
    return next((each for each in MEANINGS if plain(each) == plain(name)), milk_target(name))
