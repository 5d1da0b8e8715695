"""Users' names and values, as they are compared and as messages quote them."""

import unicodedata
from collections.abc import Sequence

_MAX_QUOTED = 40


def folded(text: str) -> str:
    """The same in either letter case, and in the full-width letters of East Asian keyboards."""
    return unicodedata.normalize("NFKC", text).lower()


def quoted(text: str) -> str:
    """A cell on one line, with control characters spelled out, and cut short if it is long."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def listed(items: Sequence[str], most: int = 6) -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most:,} more"
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def named(names: Sequence[str], most: int = 6) -> str:
    return listed([quoted(name) for name in names], most)


def in_nm(wavelengths_nm: Sequence[float]) -> str:
    return listed([f"{nm:g} nm" for nm in wavelengths_nm], 4)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
