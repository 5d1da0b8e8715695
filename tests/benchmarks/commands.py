"""The time and memory of each command, start-up included.

Each runs in a process of its own, against Mosquitto and an emulated head, on simulated milk. Small
is a plan of 10 milks, a table of 5 rows, and 10,000 deliveries from 100 suppliers. Large is 100
milks, a table of 2,000 rows, and 100,000 deliveries from 1,000 suppliers. The model is a
Gaussian process for six targets. The commands with a star run on records that hold those
deliveries. A peak below the benchmark's own memory cannot be seen.
"""

import csv
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

from tests.support import Mosquitto, running_milkspec

# In an order in which each finds what it needs. Other benchmarks time training, studies and images.
CALIBRATING = (
    "--help",
    "help",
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
    "repeatability repeats.csv --target fat_pct",
    "screen milk.milkspec log.csv",
    "push milk.milkspec",
    "compare milk.milkspec",
    "status",
    "limits",
    "reference",
    "measure",
    "check batch --value fat=3.6",
    "quality",
    "adjust",
    "audit --kind check",
    "doctor --emulate",
    "mosquitto 127.0.0.1",
)
IN_SERVICE = (
    "suppliers members.csv",
    "push quick.milkspec",
    "reference",
    "measure --supplier S7 --litres 12",
    "correct head-1#1 --litres 9 --who Asha --why mistyped",
    "suppliers --merge S2 --into S3 --who Asha --why married",
    "records",
    "records --deliveries",
    "records --corrections",
    "summary",
    "summary suppliers",
    "summary milk",
    "suggest",
    "backup dairy.zip",
    "restore dairy.zip --home restored",
    "enrol desk --new-key",
    "retire desk",
)
SIZES = (
    {"milks": 10, "samples": 5, "suppliers": 100},
    {"milks": 100, "samples": 2000, "suppliers": 1000},
)
DAYS = 50
UNTIMED = ("train", "push *", "reference *")


def prepare(folder, suppliers):
    """Call it in a process of its own, as a child's peak memory starts at its parent's."""
    from milkspec.fleet.home import Home
    from milkspec.records.store import Store
    from milkspec.simulator.season import simulated_season
    from milkspec_head.bands import WAVELENGTHS_NM
    from tests.heads import quick_model
    from tests.records import fill

    quick_model().save(folder / "quick.milkspec")
    with Store(Home(folder / "in-service")) as store:
        fill(store, 2 * DAYS * suppliers, heads=2, suppliers=suppliers, days=DAYS)
    members = (f"S{number},Member {number},cow\n" for number in range(suppliers))
    (folder / "members.csv").write_text("id,name,milk\n" + "".join(members))
    with (folder / "repeats.csv").open("w") as file:
        writer, herds = csv.writer(file), simulated_season(suppliers, 1)
        writer.writerow(["sample_id", "fat_pct", *WAVELENGTHS_NM])
        for tube in range(3):
            cans = zip(
                herds.suppliers, herds.true_values("fat_pct")[0], herds.read(tube)[0], strict=True
            )
            writer.writerows([name, fat_pct, *bands] for name, fat_pct, bands in cans)
    with (folder / "log.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["supplier", "time", *WAVELENGTHS_NM])
        for number, shift in enumerate(simulated_season(suppliers, DAYS).read().round(5).tolist()):
            when = datetime(2027, 1, 1, 6) + timedelta(hours=12 * number)
            writer.writerows([f"S{place}", when, *bands] for place, bands in enumerate(shift))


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


def walk(commands, folder, home):
    with Mosquitto(folder) as broker:
        environment = os.environ | {"MILKSPEC_HOME": str(home), "MILKSPEC_BROKER": broker.url}
        environment.pop("MILKSPEC_DATABASE", None)
        yield "enrol desk", timed("enrol desk", folder, environment)
        with running_milkspec("head", "--emulate", env=environment):
            for command in commands:
                yield command, timed(command, folder, environment)


def costs_at(size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as apart:
            apart.submit(prepare, folder, size["suppliers"]).result()
        calibrating = [command.format(**size) for command in CALIBRATING]
        costs = {c.split()[0]: cost for c, cost in walk(calibrating, folder, folder / "home")}
        for command, cost in walk(IN_SERVICE, folder, folder / "in-service"):
            if command in IN_SERVICE:
                costs[f"{label_of(command)} *"] = cost
    return {name: cost for name, cost in costs.items() if name not in UNTIMED}


def label_of(command):
    """Its name, and whatever tells it from another use of the same command."""
    return re.match(r"summary \w+|(records|suppliers|measure) --\S+|enrol \w+ --\S+|\S+", command)[
        0
    ]


def run(data):
    small, large = map(costs_at, SIZES)
    yield "| Command | Small: s | CPU s | MB | Large: s | CPU s | MB |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    for name in sorted(small, key=lambda name: -large[name][1]):
        cells = (f"{s:.2f} | {cpu_s:.2f} | {mb:.0f}" for s, cpu_s, mb in (small[name], large[name]))
        label, star, _ = name.partition(" *")
        yield f"| `{label}`{star} | {' | '.join(cells)} |"
