"""Which columns are bands, and at what wavelength. A column's position never decides.

Headings that differ only in their numbers, or in one letter, are a series. A series tells what a
single heading cannot: that "spec_410" is a band and "lot 2024" is not, and that "wl200" is the
200th point of a row that begins with "wl1".
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from milkspec_head.bands import BANDS, WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_models.tables.limits import MAX_COLUMNS
from milkspec_models.tables.table import TextTable, plain
from milkspec_models.wording import folded, named, quoted

MIN_CHANNELS = 6  # one die; fewer letters may be T for temperature, or L, a, b for colour
ADVICE = "name each band's column by its wavelength in nm (410) or its channel letter (A)"

_LETTERS_NM = {letter.lower(): nm for letter, nm, _, _ in BANDS}
_DIES = [{letter.lower() for letter, _, on, _ in BANDS if on == die} for die in range(3)]
_MIN_NM, _MAX_NM = 190, 2600
_MIN_MEASURED_NM = 150  # a detector's first pixels may lie a little below 190 nm
_CENTRE_TOLERANCE_NM = 10  # of a channel, by the datasheet
_HELIUM_NEON_PER_CM = 15_800  # an FTIR samples at this laser's wavenumber over a power of two

# As the milk paper's Table 3 defines them.
_PAPER_NAMES = [f"as{region}{slot}" for region in ("uv", "vis", "ir") for slot in range(6)]
_PAPER_NM = dict(zip(_PAPER_NAMES, WAVELENGTHS_NM, strict=True))

# A spreadsheet may format a bare wavelength as it does the values below it: 4.10E+02.
_NUMBER = re.compile(r"(^\d[.,]\d+e\+?\d+$|\d+(?:[.,]\d+)?)(?=[\W_]{0,2}([nμu]m)(?![a-z])|)")
_WAVENUMBER = re.compile(r"cm\W{0,2}1|1/cm|wave\W?number|\bwn(?![a-z])|raman")
_WAVELENGTH = re.compile(r"wavelength|\(nm\)")
_POSITION = re.compile(r"pin|pi?x(el)?s?|idx|index|point|pos(ition)?|var|unnamed")
_COUNTER = re.compile(r"[fv]|col(umn)?|ch(an(nel)?)?|b(and|in)|feat(ure)?|field|att(r|ribute)?")


@dataclass(frozen=True)
class _Heading:
    """A heading that contains a number."""

    text: str
    series: str  # the text without its numbers
    words: frozenset[str]  # without the unit
    number: float  # the one most like a wavelength, in nm if it has a unit
    has_unit: bool

    @property
    def is_bare(self) -> bool:
        return self.series.count("#") == 1 and len("".join(self.words)) <= 1

    @property
    def is_sensors(self) -> bool:
        return self.number in WAVELENGTHS_NM


@lru_cache(MAX_COLUMNS)
def _parse(text: str) -> _Heading | None:
    lower, ranked = folded(text), []
    for place, (digits, unit) in enumerate(_NUMBER.findall(lower)):
        nm = round(float(digits.replace(",", ".")) * (1 if unit in ("", "nm") else 1000), 6)
        ranked.append((_is_in_range(nm), bool(unit), nm in WAVELENGTHS_NM, place, nm))
    if not ranked:
        return None
    _, has_unit, *_, number = max(ranked)
    series = _NUMBER.sub("#", lower)
    words = frozenset(re.findall(r"[^\W\d_]+", series))
    return _Heading(text, series, words - {"nm", "μm", "um"}, number, has_unit or "nm" in words)


def _is_in_range(nm: float) -> bool:
    return _MIN_NM <= nm <= _MAX_NM


def wavelength_named(title: str) -> float | None:
    """The wavelength that this heading names by itself, without the help of a series."""
    found = _parse(title)
    if found and _is_in_range(found.number) and (found.is_bare | found.is_sensors | found.has_unit):
        return found.number
    return _LETTERS_NM.get(plain(title)) or _PAPER_NM.get(plain(title))


def find_bands(table: TextTable) -> dict[float, int]:
    """The column of each wavelength in nm, ascending, among those that are not yet taken."""
    keys = {column: plain(table.header[column]) for column in table.untaken()}
    by_name = {column: _PAPER_NM[key] for column, key in keys.items() if key in _PAPER_NM}
    by_name |= _by_letter(table, keys)
    headings = _by_wavelength(table, len(by_name))
    for column in sorted(by_name.keys() & headings.keys()):
        if (own := by_name.pop(column)) != headings[column].number and headings[column].is_sensors:
            raise MilkspecError(
                f"{table.name} has a column {quoted(headings[column].text)}, but that channel is "
                f"at {own} nm: check the logger's order, then name the bands by wavelength alone."
            )

    # Beside a plain "410" or a series of bands, a "410 SD" or an "LED 410" is something else.
    lengths = Counter(heading.series for heading in headings.values())
    claims = [(-math.inf, column, float(nm)) for column, nm in by_name.items()] + [
        (-math.inf if heading.is_bare else -lengths[heading.series], column, heading.number)
        for column, heading in headings.items()
    ]
    best: dict[float, tuple[float, int]] = {}
    for rank, column, nm in sorted(claims):
        best_rank, first = best.setdefault(nm, (rank, column))
        if best_rank == rank and first != column:
            raise MilkspecError(
                f"{table.name} has {nm:g} nm twice, in columns {first + 1} and {column + 1}: "
                "keep one set of bands, such as the raw or the calibrated one."
            )
    return {nm: best[nm][1] for nm in sorted(best)}


def channels_misnamed(wavelengths_nm: Collection[float]) -> dict[float, float]:
    """If most wavelengths are the sensor's, map each of the others to the channel near it."""
    strays = [nm for nm in wavelengths_nm if nm not in WAVELENGTHS_NM]
    if 4 * len(strays) > len(wavelengths_nm):
        return {}
    absent = [centre for centre in WAVELENGTHS_NM if centre not in wavelengths_nm]
    near = {c: [nm for nm in strays if abs(nm - c) <= _CENTRE_TOLERANCE_NM] for c in absent}
    return {found[0]: float(centre) for centre, found in near.items() if len(found) == 1}


def has_papers_names(table: TextTable) -> bool:
    """SparkFun's older examples print the same groups die by die, which moves ten of the bands."""
    return any(plain(title) in _PAPER_NAMES[8:] for title in table.header)


def says_its_unit(table: TextTable, column: int) -> bool:
    heading = _parse(table.heading(column))
    return bool((heading and heading.has_unit) or _WAVELENGTH.search(_context(table)))


def no_bands(table: TextTable) -> MilkspecError:
    for series in sorted(_series(table), key=len, reverse=True):
        if len(series) > 1 and (fault := _why_not_wavelengths(table, list(series.values()))):
            first, *_, last = (quoted(heading.text) for heading in series.values())
            return MilkspecError(f"In {table.name}, the columns {first} to {last} {fault}.")
    if len(table.header) == 1:
        return MilkspecError(
            f"{table.name} has only one column ({named(table.header)}): give each band a column, "
            "with commas, semicolons or tabs between them."
        )
    return MilkspecError(
        f"{table.name} has no bands among its columns ({named(table.header)}): {ADVICE}."
    )


def _series(table: TextTable) -> list[dict[int, _Heading]]:
    found: dict[str, dict[int, _Heading]] = defaultdict(dict)
    for column in table.untaken():
        if heading := _parse(table.heading(column)):
            found[heading.series][column] = heading
    return list(found.values())


def _context(table: TextTable) -> str:
    """Where a file may say what the numbers in its header are."""
    return folded(f"{table.caption} {table.header[0]}")


def _why_not_wavelengths(table: TextTable, series: Sequence[_Heading]) -> str | None:
    """If a series is not numbered by wavelength, say why and what to do."""
    first, numbers = series[0], np.array([heading.number for heading in series])
    if first.has_unit or sum(heading.is_sensors for heading in series) > max(3, len(series) / 2):
        return None
    positions = f"are numbered by position and not by wavelength: {ADVICE}"
    wavenumbers = (
        "look like wavenumbers and not wavelengths: name each by its wavelength with the unit "
        f"(1000 nm), from {_MIN_NM} to {_MAX_NM} nm"
    )
    if _WAVENUMBER.search(f"{_context(table)} {folded(first.text)}"):
        return wavenumbers
    if any(map(_POSITION.fullmatch, first.words)):
        return positions
    if len(series) < MIN_CHANNELS:
        return None
    low, high, steps = numbers.min(), numbers.max(), np.diff(numbers)
    are_whole = (numbers % 1 == 0).all()
    counts = are_whole and np.median(np.diff(np.sort(numbers))) == 1
    if low < (_MIN_NM if counts else _MIN_MEASURED_NM):
        return positions
    if high > _MAX_NM:
        return wavenumbers
    if counts and any(map(_COUNTER.fullmatch, first.words)):
        return positions
    if _WAVELENGTH.search(_context(table)):
        return None

    # The rest are only the habits of instruments, so a caption overrules them.
    overrule = 'if they are wavelengths, add a line "Wavelength (nm)" above the header'
    if counts and {high, high + 1} & {256, 512, 1024, 2048}:
        return f"end as a detector's pixels do, so they look like positions: {overrule}"
    step = abs(steps.mean())
    is_even = step > 0 and np.ptp(steps) < step / 4
    is_ftir = is_even and abs((math.log2(_HELIUM_NEON_PER_CM / step) + 0.5) % 1 - 0.5) < 0.001
    is_mid_infrared = is_even and steps[0] < 0 and low >= 400 and 1200 < high < 2400
    if is_ftir or is_mid_infrared:
        return f"run as an infrared spectrometer's do, so they look like wavenumbers: {overrule}"
    return None


def _by_wavelength(table: TextTable, named_otherwise: int) -> dict[int, _Heading]:
    """The longest series, and whatever else is clearly a band."""
    every = [
        {column: heading for column, heading in series.items() if _is_in_range(heading.number)}
        for series in _series(table)
        if not _why_not_wavelengths(table, list(series.values()))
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
        or (heading.has_unit and (len(series) >= MIN_CHANNELS or longest < MIN_CHANNELS))
    }


def _by_letter(table: TextTable, keys: dict[int, str]) -> dict[int, int]:
    """Bands named by channel letter: alone, or within other text for a whole die."""
    every: dict[str, dict[int, str]] = defaultdict(dict)
    for column, key in keys.items():
        letters = re.sub(r"\d\d?", "0", key)[:40]  # Ch9_R is like Ch10_I, and A410 is not like T1
        for at, letter in enumerate(letters):
            every[f"{letters[:at]}#{letters[at + 1 :]}"][column] = letter
    found: dict[int, int] = {}
    for series in every.values():
        channels = {column: _LETTERS_NM[x] for column, x in series.items() if x in _LETTERS_NM}
        if not any(die <= set(series.values()) for die in _DIES):
            channels = {column: nm for column, nm in channels.items() if len(keys[column]) == 1}
        if len(channels) >= MIN_CHANNELS:
            strangers = [table.header[column] for column, x in series.items() if x in "mnopq"]
            if strangers and len(channels) < len(BANDS):
                raise MilkspecError(
                    f"{table.name} has columns {named(strangers)}, so its letters are not the "
                    "sensor's channels (A to L and R to W): name the bands by wavelength."
                )
            found |= channels
    return found
