"""Which columns are bands, and at what wavelength. A column's position never decides.

Headings that differ only in their numbers, or in one letter, are a series. A series tells what a
single heading cannot: that "spec_410" is a band and "lot 2024" is not, and that "wl200" is the
200th point of a row that begins with "wl1".
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from milkspec_head.bands import BANDS, WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.limits import MAX_COLUMNS
from milkspec_models.tables.table import Table, plain
from milkspec_models.wording import named, quoted

_LETTERS_NM = {letter.lower(): nm for letter, nm, _, _ in BANDS}
_DIES = [{letter.lower() for letter, _, on, _ in BANDS if on == die} for die in range(3)]
_MIN_CHANNELS = 6  # one die; fewer letters may be T for temperature, or L, a, b for colour
_MIN_NM, _MAX_NM = 190, 2600
_MIN_MEASURED_NM = 150  # some spectrometers start a little below 190 nm
_CENTRE_TOLERANCE_NM = 10  # of a channel, by the datasheet

# As the milk paper's Table 3 defines them.
_PAPER_NAMES = [f"as{region}{slot}" for region in ("uv", "vis", "ir") for slot in range(6)]
_PAPER_NM = dict(zip(_PAPER_NAMES, WAVELENGTHS_NM, strict=True))

# A spreadsheet may format a bare wavelength as it does the values below it: 4.10E+02.
_NUMBER = re.compile(r"^\d[.,]\d+e\+?\d+$|\d+(?:[.,]\d+)?")
_PART_NUMBER = re.compile(r"[a-z]{2}\d++(?! ?nm)")  # such as TSL2591
_WORD = re.compile(r"[^\W\d_]+")
_WAVENUMBER = re.compile(r"cm\W{0,2}[1¹]|cm⁻|1/cm|wave\W?number|\bwn(?![a-z])", re.IGNORECASE)
_POSITIONS = {"pin", "px", "pix", "pixel", "idx", "index", "point", "pos", "position", "var"}
_WAVELENGTH_AXIS = re.compile(r"(wave(length)?s?|wl|lambda|λ)?(nm)?")
_ADVICE = "name each band's column by its wavelength in nm (410) or its channel letter (A)"


@dataclass(frozen=True)
class _Heading:
    """A heading that contains a number."""

    text: str
    series: str  # the text without its numbers
    words: frozenset[str]
    number: float  # the one that could be a wavelength, or else the last
    is_wavelength: bool

    @property
    def is_bare(self) -> bool:
        return self.series.count("#") == 1 and len("".join(self.words - {"nm"})) <= 1

    @property
    def is_sensors(self) -> bool:
        return self.number in WAVELENGTHS_NM


@lru_cache(MAX_COLUMNS)
def _parse(text: str) -> _Heading | None:
    lower = unicodedata.normalize("NFKC", text).lower()
    found = list(_NUMBER.finditer(lower))
    if not found:
        return None
    possible = [each for each in found if _MIN_NM <= _value(each) <= _MAX_NM]
    if len(possible) > 1:
        parts = {each.end() for each in _PART_NUMBER.finditer(lower)}
        possible = [each for each in possible if each.end() not in parts] or possible
    series = _NUMBER.sub("#", lower)
    words = frozenset(_WORD.findall(series))
    return _Heading(text, series, words, _value((possible or found)[-1]), len(possible) == 1)


def _value(number: re.Match[str]) -> float:
    return float(number[0].replace(",", "."))


def names_a_band(title: str) -> bool:
    """Whether this heading alone names a band, without looking at the other headings."""
    if plain(title) in _LETTERS_NM or plain(title) in _PAPER_NM:
        return True
    found = _parse(title)
    if found is None or not found.is_wavelength:
        return False
    return found.is_bare or found.is_sensors or "nm" in found.words


def find_bands(table: Table, taken: Collection[int]) -> dict[float, int]:
    """The column of each wavelength in nm, ascending. Columns that are `taken` are not bands."""
    titles = {c: table.heading(c) for c in range(len(table.header)) if c not in taken}
    by_name = {c: _PAPER_NM[key] for c in titles if (key := plain(table.header[c])) in _PAPER_NM}
    by_name |= _by_letter(table, {c: table.header[c] for c in titles})
    headings = _by_wavelength(table, titles, len(by_name))

    # Beside a plain "410" or a series of bands, a "410 SD" or an "LED 410" is something else.
    lengths = Counter(heading.series for heading in headings.values())
    claims = [(-math.inf, column, nm) for column, nm in by_name.items()] + [
        (-math.inf if heading.is_bare else -lengths[heading.series], column, heading.number)
        for column, heading in headings.items()
    ]
    bands: dict[float, int] = {}
    ranks: dict[float, float] = {}
    for rank, column, nm in sorted(claims):
        if ranks.setdefault(nm, rank) == rank and bands.setdefault(float(nm), column) != column:
            raise MilkspecError(
                f"{table.name} has {nm:g} nm twice, in columns {bands[nm] + 1} and {column + 1}: "
                "keep one set of bands, such as the raw or the calibrated one."
            )
    _check_letters(table, [headings[column] for column in bands.values() if column in headings])
    return dict(sorted(bands.items()))


def channels_misnamed(wavelengths_nm: Collection[float]) -> dict[float, float]:
    """If most wavelengths are the sensor's, map each of the others to the channel near it."""
    strays = [nm for nm in wavelengths_nm if nm not in WAVELENGTHS_NM]
    if 4 * len(strays) > len(wavelengths_nm):
        return {}
    absent = [centre for centre in WAVELENGTHS_NM if centre not in wavelengths_nm]
    near = {c: [nm for nm in strays if abs(nm - c) <= _CENTRE_TOLERANCE_NM] for c in absent}
    return {found[0]: float(centre) for centre, found in near.items() if len(found) == 1}


def has_papers_names(table: Table) -> bool:
    """SparkFun's older examples print the same groups die by die, which moves ten of the bands."""
    return any(plain(title) in _PAPER_NAMES[8:] for title in table.header)


def no_bands(table: Table) -> MilkspecError:
    for series in _series({c: table.heading(c) for c in range(len(table.header))}):
        if held := _other_than_wavelengths(list(series.values()), table.header[0]):
            first, *_, last = (quoted(heading.text) for heading in series.values())
            return MilkspecError(f"In {table.name}, the columns {first} to {last} {held}.")
    if len(table.header) == 1:
        return MilkspecError(
            f"{table.name} has only one column ({named(table.header)}): give each band a column, "
            "with commas, semicolons or tabs between them."
        )
    return MilkspecError(
        f"{table.name} has no bands among its columns ({named(table.header)}): {_ADVICE}."
    )


def check_bands_run_across(table: Table) -> None:
    """Refuse a file with one band per line, whose first line could be mistaken for a header."""
    if sum(bool((h := _parse(title)) and h.is_sensors) for title in table.header) >= _MIN_CHANNELS:
        return
    for column, title in enumerate(table.header[:3]):
        cells = [re.split("[:=]", cell)[0] for cell in (title, *table.columns[column][:2000])]
        parsed = [heading for cell in cells if (heading := _parse(cell)) and heading.is_wavelength]
        channels = [h.number for h in parsed if h.is_sensors]
        channels += [_LETTERS_NM[key] for key in map(plain, cells) if key in _LETTERS_NM]
        rising = all(a.number < b.number for a, b in pairwise(parsed))
        is_headless = not column and rising and any(h.text == title for h in parsed[:1])
        is_axis = is_headless or (title and _WAVELENGTH_AXIS.fullmatch(plain(title)))
        found = [h.number for h in parsed] if is_axis else channels
        if len(set(found)) >= 2 * _MIN_CHANNELS and 2 * len(found) > len(cells):
            raise MilkspecError(
                f"The bands of {table.name} run down the file, one to a line: transpose the "
                "table, so that each band is a column and each reading is a row."
            )


def _series(titles: Mapping[int, str]) -> list[dict[int, _Heading]]:
    found: dict[str, dict[int, _Heading]] = defaultdict(dict)
    for column, title in titles.items():
        if heading := _parse(title):
            found[heading.series][column] = heading
    return list(found.values())


def _other_than_wavelengths(series: Sequence[_Heading], corner: str) -> str | None:
    """If a series is not numbered by wavelength, say why and what to do.

    `corner` is the first cell of the header.
    """
    words, numbers = series[0].words, [heading.number for heading in series]
    possible = [heading for heading in series if heading.is_wavelength]
    are_sensors = len(possible) >= _MIN_CHANNELS and all(each.is_sensors for each in possible)
    if len(series) < _MIN_CHANNELS or "nm" in words or are_sensors:
        return None
    says_wavenumber = _WAVENUMBER.search(f"{corner} {series[0].text}")
    if not says_wavenumber and (words & _POSITIONS or min(numbers) < _MIN_MEASURED_NM):
        return f"are numbered by position and not by wavelength: {_ADVICE}"
    if says_wavenumber or max(numbers) > _MAX_NM:
        return (
            "look like wavenumbers and not wavelengths: name each by its wavelength with the "
            f"unit (1000 nm), from {_MIN_NM} to {_MAX_NM} nm"
        )
    return None


def _by_wavelength(
    table: Table, titles: Mapping[int, str], named_otherwise: int
) -> dict[int, _Heading]:
    """The longest series, and whatever else is clearly a band."""
    every = [
        {column: heading for column, heading in series.items() if heading.is_wavelength}
        for series in _series(titles)
        if not _other_than_wavelengths(list(series.values()), table.header[0])
    ]
    longest = max(2, named_otherwise, *map(len, every))
    sensors = sum(heading.is_sensors for series in every for heading in series.values())
    return {
        column: heading
        for series in every
        for column, heading in series.items()
        if heading.is_bare
        or len(series) == longest
        or (heading.is_sensors and sensors > longest / 2)
        or ("nm" in heading.words and (len(series) >= _MIN_CHANNELS or longest < _MIN_CHANNELS))
    }


def _check_letters(table: Table, headings: Iterable[_Heading]) -> None:
    """Check channel letters against wavelengths. A letter in every heading (R410) is a prefix."""
    letters = {
        h: {w for w in h.words if len(w) == 1 and w.isascii()} for h in headings if h.is_sensors
    }
    lettered = [found for found in letters.values() if found]
    shared = set.intersection(*lettered) if lettered else set()
    for heading, found in letters.items():
        for letter in found - shared:
            if _LETTERS_NM.get(letter) != heading.number:
                raise MilkspecError(
                    f"{table.name} has a column {quoted(heading.text)}, but that is not the "
                    f"wavelength of channel {letter.upper()}: check the logger's order, then "
                    "name the bands by wavelength alone."
                )


def _by_letter(table: Table, titles: Mapping[int, str]) -> dict[int, int]:
    """Bands named by channel letter: alone, or with one prefix or suffix for a whole die."""
    every: dict[str, dict[int, str]] = defaultdict(dict)
    for column, title in titles.items():
        if key := plain(title):
            every[key[:-1] + "#"][column] = key[-1]
            every["#" + key[1:]][column] = key[0]
    found: dict[int, int] = {}
    for series, letters in every.items():
        channels = {column: _LETTERS_NM[x] for column, x in letters.items() if x in _LETTERS_NM}
        whole_die = any(die <= set(letters.values()) for die in _DIES)
        if whole_die or (series == "#" and len(channels) >= _MIN_CHANNELS):
            strangers = [titles[column] for column, letter in letters.items() if letter in "mnopq"]
            if strangers and len(channels) < len(BANDS):
                raise MilkspecError(
                    f"{table.name} has columns {named(strangers)}, so its letters are not the "
                    "sensor's channels (A to L and R to W): name the bands by wavelength."
                )
            found |= channels
    return found
