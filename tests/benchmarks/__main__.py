"""Measure the published figures, and write each benchmark's section of docs/benchmarks.md."""

import argparse
import importlib
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tests.benchmarks._page import NAMES, PAGE, SKIPPED, measured_section, with_section


def measure(name, data):
    """Print a benchmark's lines as they come. Return its section, or None if it could not run."""
    benchmark = importlib.import_module(f"tests.benchmarks.{name}")
    print(f"\n## {name}: {benchmark.__doc__.splitlines()[0]}\n", flush=True)
    started, lines = time.monotonic(), []
    for line in benchmark.run(data):
        print(line, flush=True)
        lines.append(line)
    if lines[0].startswith(SKIPPED):
        return None
    return measured_section(name, benchmark.__doc__, lines, time.monotonic() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--data", type=Path, help="the folder of real spectra")
    parser.add_argument("--no-write", action="store_true", help="only print the figures")
    options = parser.parse_args()
    if unknown := set(options.only) - set(NAMES):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    for name in options.only or NAMES:
        # A process for each, as a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            section = process.submit(measure, name, options.data).result()
        if section and not options.no_write:
            PAGE.write_text(with_section(PAGE.read_text("utf-8"), name, section), "utf-8")
