"""docs/benchmarks.md, which has a section for each benchmark.

A benchmark is a module in this folder. Its docstring is the method, and its `run(data)` yields
the figures as lines of Markdown. One that lacks what it needs yields a line that starts "Skipped".
"""

import inspect
import os
import pkgutil
import platform
import re
from pathlib import Path

FOLDER = Path(__file__).parent
PAGE = FOLDER.parents[1] / "docs/benchmarks.md"
NAMES = [found.name for found in pkgutil.iter_modules([str(FOLDER)]) if found.name[0] != "_"]
SKIPPED = "Skipped"


def measured_section(name, method, lines, seconds):
    figures = "\n".join(lines).strip()
    took = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"
    return (
        f"{inspect.cleandoc(method)}\n\n{figures}\n\n"
        f"*`make bench ARGS={name}` took {took} on {hardware()}.*"
    )


def with_section(page, name, section):
    """The page with that one section replaced or added. Sections stand in order of name."""
    introduction, *parts = re.split(r"^## (.*)\n", page, flags=re.M)
    sections = dict(zip(parts[::2], parts[1::2], strict=True)) | {name: section}
    texts = (f"## {title}\n\n{text.strip()}" for title, text in sorted(sections.items()))
    return "\n\n".join([introduction.strip(), *texts]) + "\n"


def hardware():
    cpuinfo = Path("/proc/cpuinfo")
    named = cpuinfo.exists() and re.search(r"^model name\s*: (.*)", cpuinfo.read_text(), re.M)
    processor = named[1] if named else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, with Python {platform.python_version()}"
