"""The time and memory of each command, start-up included.

Each runs in a process of its own, against Mosquitto and an emulated head. Small is the default plan
and a table of 5 rows. Large is a plan of ten times the milks and a table of 2,000 rows. The model
is a Gaussian process for six targets. A peak below the benchmark's own memory cannot be seen.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import Mosquitto, running_milkspec

# In an order in which each finds what it needs. Other benchmarks time training, studies and images.
COMMANDS = (
    "--help",
    "schema",
    "simulate --samples {samples} > simulated.csv",
    "plan --milks {milks}",
    "scan",
    "suggest",
    "simulate-lab > results.csv",
    "lab results.csv",
    "table --out milk.csv",
    "train milk.csv --learner gp --features log --no-report --out milk.milkspec",
    "inspect milk.milkspec",
    "predict milk.milkspec simulated.csv",
    "explain milk.milkspec simulated.csv --sample sim-0001",
    "export milk.milkspec --lang c",
    "repeatability milk.csv --target fat_pct",
    "push milk.milkspec",
    "compare milk.milkspec",
    "status",
    "limits",
    "reference",
    "measure",
    "check batch --value fat=3.6",
    "quality",
    "adjust",
    "records",
    "summary",
    "audit --kind check",
    "doctor --emulate",
    "mosquitto 127.0.0.1",
)
SIZES = ({"milks": 10, "samples": 5}, {"milks": 100, "samples": 2000})
UNTIMED = ("train",)


def timed(command, folder, environment):
    """Seconds by the clock, seconds of CPU, and the peak memory in MB."""
    words, _, file = command.partition(" > ")
    with (folder / (file or "shown")).open("w") as shown, (folder / "said").open("w") as said:
        started = time.monotonic()
        with subprocess.Popen(
            [sys.executable, "-m", "milkspec", *words.split()],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=shown,
            stderr=said,
        ) as process:
            if command == "scan":
                process.stdin.write(b"\n" * 2000)
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{command}: {(folder / 'said').read_text()}"
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def walk(size):
    with tempfile.TemporaryDirectory() as name, Mosquitto(name) as broker:
        folder = Path(name)
        environment = os.environ | {"MILKSPEC_HOME": f"{name}/home", "MILKSPEC_BROKER": broker.url}
        environment.pop("MILKSPEC_DATABASE", None)
        costs = {"enrol": timed("enrol desk", folder, environment)}
        with running_milkspec("head", "--emulate", env=environment):
            for command in COMMANDS:
                costs[command.split()[0]] = timed(command.format(**size), folder, environment)
    return {name: cost for name, cost in costs.items() if name not in UNTIMED}


def run(data):
    small, large = map(walk, SIZES)
    yield "| Command | Small: s | CPU s | MB | Large: s | CPU s | MB |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for name in sorted(small, key=lambda name: -large[name][1]):
        cells = (f"{s:.2f} | {cpu_s:.2f} | {mb:.0f}" for s, cpu_s, mb in (small[name], large[name]))
        yield f"| `{name}` | {' | '.join(cells)} |"
