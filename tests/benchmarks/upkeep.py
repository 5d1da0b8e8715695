"""A backup of a million simulated records, and whether it or a training slows the intake.

Meanwhile an emulated head of another home measures, and each result is timed until it is stored.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from milkspec.fleet.home import Home
from milkspec.records.backup import restore_backup, save_backup
from milkspec.records.store import Store
from tests.console import Site
from tests.records import fill
from tests.support import run_milkspec, wait_until

RECORDS = 1_000_000


def verdict_s(site, while_true):
    """The median time from a command to its stored result, and the longest."""
    times = []
    with site.remote() as remote:
        while while_true(len(times)):
            started = time.perf_counter()
            made = remote.measure()
            wait_until(lambda m=made: site.store.find("desk", m["journal"], m["sequence"]))
            times.append(time.perf_counter() - started)
            time.sleep(0.2)
    return statistics.median(times), max(times)


def calibrate(site):
    home = ("--home", site.home.path)
    lab = site.home.path.parent / "lab.csv"
    run_milkspec("plan", *home)
    site.client.post("calibrate/pour/desk/rest", timeout=600)
    lab.write_text(run_milkspec("simulate-lab", *home).stdout)
    run_milkspec("lab", lab, *home)


def run(data):
    with tempfile.TemporaryDirectory() as folder:
        large, backup = Home(Path(folder, "large")), Path(folder, "backup.zip")
        with Store(large) as store, Site(Path(folder)) as site, ThreadPoolExecutor(1) as thread:
            fill(store, RECORDS)
            calibrate(site)
            times = {"Nothing": verdict_s(site, lambda count: count < 30)}

            def is_training(count):
                return not count or "Stop" in site.client.get("calibrate/training").text

            site.client.post("calibrate/train", data={"name": "Timed"})
            times["Training"] = verdict_s(site, is_training)
            started = time.perf_counter()
            saving = thread.submit(save_backup, large, store.engine.url, backup)
            times["A backup"] = verdict_s(site, lambda count: not (count and saving.done()))
            saving.result()
            backup_s = time.perf_counter() - started
        started = time.perf_counter()
        restore_backup(backup, Home(Path(folder, "restored")))
        sizes = (path.stat().st_size / 1e6 for path in (large.path / "records.sqlite", backup))
        yield "{:,} records take {:,.0f} MB, and their backup {:,.0f} MB.".format(RECORDS, *sizes)
        yield f"Backup: {backup_s:.0f} s. Restore: {time.perf_counter() - started:.0f} s.\n"
        yield "| Meanwhile | To a stored result, median ms | Against nothing | Longest, ms |"
        yield "|---|--:|--:|--:|"
        for name, (median_s, longest_s) in times.items():
            ratio = median_s / times["Nothing"][0]
            yield f"| {name} | {1000 * median_s:.0f} | {ratio:.2f}× | {1000 * longest_s:.0f} |"
