"""What each image shows and which group it is in: from a sheet, or from the names of folders."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from milkspec.imaging.captures import name_files
from milkspec.imaging.sheet import read_sheet
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.identifiers import names_the_id
from milkspec_models.tables.numbers import DecimalMark, parse_number
from milkspec_models.tables.table import plain
from milkspec_models.wording import listed, named, quoted

Cell = str | float

_LEVEL = re.compile(r"(?P<before>[^{}]*)\{(?P<title>[^{}]+)\}(?P<after>[^{}]*)")
# Labels that tell the images of one preparation apart.
_OF_THE_SHOT = re.compile(
    r"(rep|repeat|replicate|shot|take|frame|view|rotation|angle|distance|time)(no|number|deg|cm)?"
    r"|notes?|comments?|remarks?"
)


@dataclass(frozen=True)
class Labelling:
    labels: Path | None = None  # a table with a row per file or per folder
    sheet: str | None = None
    decimal: DecimalMark | None = None
    folders: str | None = None  # such as "cultivar/sugar_pct" or "D{syrup_pct}"
    group: Sequence[str] = ()  # the labels that together name a group


@dataclass(frozen=True)
class Labels:
    images: Sequence[str]
    groups: Sequence[str]
    columns: Mapping[str, Sequence[Cell]]
    grouped_by: str
    notes: Sequence[str]


def label_images(paths: Sequence[Path], labelling: Labelling) -> Labels:
    images = name_files(paths)
    whole = [Path(os.path.abspath(path)) for path in paths]
    notes: list[str] = []
    found = _from_folders(whole, labelling.folders) if labelling.folders else []
    if labelling.labels:
        found += read_sheet(labelling.labels, labelling.sheet, labelling.decimal, whole, notes)

    columns: dict[str, Sequence[Cell]] = {"image": images}
    for title, cells in found:
        # The table's own sample_id names its rows, of which a sample may have many.
        title = "sample" if plain(title) == "sampleid" else title
        if plain(title) in map(plain, columns):
            raise MilkspecError(f"Two columns would be named {quoted(title)}: rename one label.")
        columns[title] = cells

    titles = [_find(columns, name) for name in labelling.group] or _usual_grouping(columns)
    keys = zip(*(columns[title] for title in titles), strict=True)
    groups = [
        "/".join(map(str, key)) if any(cell != "" for cell in key) else image
        for image, key in zip(images, keys, strict=True)
    ]
    if len(images) > 1 and len(set(groups)) == len(images) and not labelling.group:
        notes.append("If several images show one preparation, name its label with --group.")
    kept = {title: c for title, c in columns.items() if plain(title) not in ("image", "group")}
    return Labels(images, groups, kept, listed(titles), notes)


def _find(columns: Mapping[str, Sequence[Cell]], name: str) -> str:
    wanted = "sample" if plain(name) == "sampleid" else plain(name)
    for title in columns:
        if plain(title) == wanted:
            return title
    raise MilkspecError(f"No label is named {quoted(name)}: choose from {named(list(columns))}.")


def _usual_grouping(columns: Mapping[str, Sequence[Cell]]) -> list[str]:
    """Images with the same amount and the same other labels count as one preparation.

    Class labels alone do not make groups: with one group for each class, a held-out class would
    have no training samples.
    """
    stated = [title for title in columns if plain(title) == "group"]
    stated += filter(names_the_id, columns)
    labels = [
        title
        for title, cells in columns.items()
        if len(set(cells)) < len(cells) and not _OF_THE_SHOT.fullmatch(plain(title))
    ]
    if stated:
        return stated[:1]
    if any(not isinstance(cell, str) for title in labels for cell in columns[title]):
        return labels
    return ["image"]


def _from_folders(paths: Sequence[Path], pattern: str) -> list[tuple[str, list[Cell]]]:
    """The pattern's last level is the folder that holds the image."""
    found = []
    for depth, level in enumerate(reversed(pattern.strip("/").split("/"))):
        if level == "*":
            continue
        parts = _LEVEL.fullmatch(level if "{" in level else f"{{{level}}}")
        if not parts:
            raise MilkspecError(
                "Give --folders one label for each level, such as cultivar/sugar_pct or "
                "'D{syrup_pct}'."
            )
        form = f"(?i){re.escape(parts['before'])}(.+){re.escape(parts['after'])}"
        names = []
        for path in paths:
            folder = path.parents[depth].name if depth < len(path.parents) else ""
            if not (match := re.fullmatch(form, folder)):
                raise MilkspecError(
                    f"{path} is not in folders named like {quoted(pattern)}: move it, or correct "
                    "--folders."
                )
            names.append(match[1])
        found.append((parts["title"], _amounts_or_names(names)))
    return found[::-1]


def _amounts_or_names(names: Sequence[str]) -> list[Cell]:
    amounts: list[Cell] = []
    for name in names:
        # Nobody groups thousands in a folder's name, so either mark is the decimal one.
        amount = parse_number(name.replace(",", "."))
        if amount is None or math.isnan(amount):
            return list(names)
        amounts.append(int(amount) if amount.is_integer() else amount)
    return amounts
