"""Finds a series of image files, checks that they are alike, and measures them in parallel."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from milkspec.imaging.limits import MAX_FILES
from milkspec_head.errors import MilkspecError
from milkspec_models.wording import listed

Progress = Callable[[float], None]
Capture = TypeVar("Capture")
Result = TypeVar("Result")

_MAX_THREADS = 4  # each holds a decoded image


def find_files(given: Sequence[Path], suffixes: Collection[str]) -> list[Path]:
    """The given files, and the files in the given folders, without duplicates."""
    found: dict[Path, Path] = {}
    for place in given:
        if not place.is_file() and not place.is_dir():
            raise MilkspecError(f"{place} is not a file or a folder: check its spelling.")
        for path in _walk(place, suffixes) if place.is_dir() else [place]:
            found.setdefault(path.resolve(), path)
            if len(found) > MAX_FILES:
                raise MilkspecError(
                    f"{place} is past the limit of {MAX_FILES:,} files: extract them in parts."
                )
    if not found:
        raise MilkspecError(f"Found no file ending in {', '.join(suffixes)}: check the folder.")
    return list(found.values())


def _walk(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        # On a memory card, macOS adds a hidden ._ file for each file.
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in suffixes and not hidden and path.is_file():
            yield path


def name_files(paths: Sequence[Path]) -> list[str]:
    """Each path relative to the common folder, without its suffix if it stays unique."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    names = [path.relative_to(shared) for path in whole]
    count = Counter(name.with_suffix("") for name in names)
    return [
        (name if count[name.with_suffix("")] > 1 else name.with_suffix("")).as_posix()
        for name in names
    ]


def check_alike(paths: Sequence[Path], traits: Sequence[str]) -> None:
    """Refuse files whose property, such as "is 640 × 480 pixels", differs from most files."""
    [(usual, _)] = Counter(traits).most_common(1)
    odd = {str(path): trait for path, trait in zip(paths, traits, strict=True) if trait != usual}
    if odd:
        raise MilkspecError(
            f"{next(iter(odd))} {next(iter(odd.values()))} but {paths[traits.index(usual)]} "
            f"{usual}, so they cannot be compared: leave out {listed(list(odd))}."
        )


def measure_all(
    measure: Callable[[Capture], Result], captures: Sequence[Capture], progress: Progress | None
) -> list[Result]:
    """Threads are enough, since decoding and array arithmetic release the interpreter's lock."""
    results = []
    with ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1)) as pool:
        for result in pool.map(measure, captures):  # which cancels the rest at the first error
            results.append(result)
            if progress:
                progress(len(results) / len(captures))
    return results
