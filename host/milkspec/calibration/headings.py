"""What the user says that headings mean, in any language. The home remembers it."""

import json
import re
from collections.abc import Iterable, Mapping

from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.atomic import write_atomically
from milkspec_models.tables.column_report import SAMPLE_ID, ColumnReport
from milkspec_models.tables.table import heading_key, plain
from milkspec_models.tables.targets import IGNORE, milk_target
from milkspec_models.wording import listed, named, quoted

MEANINGS = (*MILK_TARGET_NAMES, SAMPLE_ID, IGNORE)
FILE_NAME = "headings.json"
_FORMAT = 1
_BY_POSITION = re.compile(r"column\d+")  # a blank heading, which means nothing in the next file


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


def load_meanings(home: Home) -> dict[str, str]:
    path = home.path / FILE_NAME
    if not path.exists():
        return {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] > _FORMAT:
            raise MilkspecError(f"A newer milkspec wrote {path}: upgrade milkspec.")
        meanings = dict(document["meanings"].items())
        if not set(meanings.values()) <= set(MEANINGS):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MilkspecError(
            f"{path} is damaged: restore it, or delete it and say again what the headings mean."
        ) from None
    return meanings


def remember_meanings(home: Home, meanings: Mapping[str, str]) -> None:
    """Each replaces any earlier meaning of the same heading, however that was spelled."""
    new = {h: m for h, m in meanings.items() if not _BY_POSITION.fullmatch(heading_key(h))}
    if unknown := sorted(set(new.values()) - set(MEANINGS)):
        raise MilkspecError(f"A column cannot mean {named(unknown)}.")
    if new:
        keys = set(map(heading_key, new))
        kept = {h: m for h, m in load_meanings(home).items() if heading_key(h) not in keys}
        text = json.dumps({"format": _FORMAT, "meanings": kept | new}, indent=2, ensure_ascii=False)
        write_atomically(home.private_folder() / FILE_NAME, text)


def check_headings_exist(meanings: Mapping[str, str], reports: Iterable[ColumnReport]) -> None:
    """A mistyped heading would otherwise be remembered, and do nothing."""
    headings = [use.heading for report in reports for use in report.columns]
    keys = set(map(heading_key, headings))
    for heading in meanings:
        if heading_key(heading) not in keys:
            raise MilkspecError(
                f"There is no column {quoted(heading)}: choose from {named(headings, 12)}."
            )
