"""Catching watered milk, in simulated seasons and on real cows.

Each calibration is the default plan on other simulated milks, and is judged in a season of other
herds, at another time of year, by the head's own verdict code with the preset limits. A Retest gets
a new tube of the same can. The seeds are from 2000 up; the method was tuned on lower ones. The
first release runs from its own source, on its own plan and on that plan with 40 milks, which
also serves its note on a supplier's history.

For the supplier screen, suppliers deliver twice a day for 100 days, and a change starts between
their 40th and 160th delivery. A tenth of 300 add 10 % water, and a tenth 20 %.
An alert that stands for several deliveries counts once. Herds that wander are a harder case than
the simulator's: each also gets a slow swing, of which nine tenths remains at the next milking.
"""

import csv
import os
import pickle
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

from milkspec.emulated_head.calibration import simulated_calibration
from milkspec.simulator.season import replaces_a_cow, simulated_season, skims, waters
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.targets import MILK_TARGET_NAMES
from milkspec_models.supplier_screen import Directions, SupplierScreen
from milkspec_models.training import train
from tests.calibration import first_release_calibration
from tests.queues import final_verdicts, is_within_limits, wandering
from tests.support import ROOT, run_milkspec

SEEDS = range(2000, 2012)
RELEASED_SEEDS = SEEDS[:4]
RELEASE = "4352bd6"
DILUTIONS_PCT = (0, 10, 20, 30, 40)
SNF, WATER = (MILK_TARGET_NAMES.index(name) for name in ("snf_pct", "added_water_pct"))
FIRST_SCREENED = 19
DELIVERIES_IN_YEAR = 730

TEN, TWENTY = partial(waters, 10), partial(waters, 20)
# A scenario has its seasons, suppliers and range of starts. Then for each practice: its name, how
# many follow it, and the alert that should come within so many deliveries.
USUAL = [("10 % water", 30, TEN, "water", (14, 28)), ("20 % water", 30, TWENTY, "water", (6,))]
WANDERING = "300, whose herds also wander"
SCENARIOS = {
    "300 suppliers": (6, 300, (40, 160), USUAL),
    "300, with changes from the 20th to 40th delivery": (3, 300, (20, 40), USUAL),
    "300 honest suppliers": (3, 300, (40, 160), []),
    "8 suppliers": (100, 8, (40, 160), [(name, 1, *rest) for name, _, *rest in USUAL]),
    "4 honest suppliers": (100, 4, (40, 160), []),
    "300, a third of whom start at once": (
        2,
        300,
        (80, 81),
        [("10 % water", 100, TEN, "water", (14, 28))],
    ),
    "300, with other changes": (
        3,
        300,
        (40, 60),
        [
            ("A quarter of the fat skimmed", 20, partial(skims, 25), "skimmed", (14, 28)),
            (
                "Water rises to 15 % over 140 deliveries",
                20,
                partial(waters, 15, rising_for=140),
                "water",
                (100, 140),
            ),
            (
                "One of two cows is replaced, so an alert is false",
                40,
                replaces_a_cow,
                "water",
                (60,),
            ),
            ("Always 30 % water", 5, lambda start: waters(30, 0), "water", (1,)),
            ("Always 20 % water", 5, lambda start: waters(20, 0), "water", (1,)),
        ],
    ),
    WANDERING: (3, 300, (40, 160), USUAL),
}


def run(data):
    models = [train(simulated_calibration(seed)) for seed in SEEDS]
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        archive = subprocess.run(
            ["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True
        )
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        yield from one_tube(models, folder)
        yield from supplier_screen(models, folder)
        yield from command(models[0], data, folder)


def one_tube(models, release):
    columns = defaultdict(list)
    for seed, model in zip(SEEDS, models, strict=True):
        seasons = {pct: watered_season(pct, seed) for pct in DILUTIONS_PCT}
        # The same tubes after each of many white references.
        seasons["whites"] = replace(
            seasons[0], milks=[seasons[0].milks[0]] * len(seasons[0].shifts)
        )
        tubes = {key: [np.vstack(own.read(n)) for n in (0, 1)] for key, own in seasons.items()}
        ours = {
            key: (model.program.run(tubes[key][0]), *final_verdicts(model, seasons[key]))
            for key in seasons
        }
        columns["Now (worst calibration)"].append(tube_figures(seasons, ours))
        for title, milks in (("First release", 10), ("with 40 milks", 40)):
            if seed in RELEASED_SEEDS:
                theirs = in_first_release(release, milks, seed, tubes=tubes)["tubes"]
                columns[title].append(tube_figures(seasons, theirs))

    yield f"| One tube, simulated: mean of {len(SEEDS)} calibrations | {' | '.join(columns)} |"
    yield "|---" * (1 + len(columns)) + "|"
    now, *released = columns.values()
    for name, (_, worst) in now[0].items():
        cells = [f"{np.mean([own[name][0] for own in column]):.3g}" for column in (now, *released)]
        cells[0] += f" ({worst(own[name][0] for own in now):.3g})"
        yield f"| {name} | {' | '.join(cells)} |"


def watered_season(water_pct, seed):
    practices = dict.fromkeys(range(200), waters(water_pct, 0))
    return simulated_season(200, 8 if water_pct else 20, seed, practices)


def tube_figures(seasons, answers):
    """Each figure, with the function that picks the worst of several."""
    outputs, first, last = answers[0]
    within, snf = is_within_limits(seasons[0]), seasons[0].true_values("snf_pct").ravel()
    errors = outputs[:, 3 * SNF] - snf
    shift_means = answers["whites"][0][:, 3 * SNF].reshape(len(seasons[0].shifts), -1).mean(axis=1)
    coverages = []
    for pct in DILUTIONS_PCT:
        true = np.column_stack(
            [seasons[pct].true_values(name).ravel() for name in MILK_TARGET_NAMES]
        )
        low, high = (answers[pct][0][:, end:-1:3] for end in (1, 2))
        coverages.append(np.mean((low <= true + 1e-9) & (true <= high + 1e-9), axis=0))
    return {
        "Honest milk that shows water above the limit, %": (
            100 * np.mean(outputs[:, 3 * WATER] > 6.5),
            max,
        ),
        "SNF's bias on honest milk, either way": (abs(errors.mean()), max),
        "SNF's error, in natural spreads": (np.sqrt(np.mean(errors**2)) / snf.std(), max),
        "Milk within the limits that is retested, %": (
            100 * np.mean(first[within] == "retest"),
            max,
        ),
        "Milk within the limits that goes to the lab, %": (
            100 * np.mean(last[within] == "send_to_lab"),
            max,
        ),
        **{
            f"{pct} % water that goes to the lab, %": (
                100 * np.mean(answers[pct][2] == "send_to_lab"),
                min,
            )
            for pct in DILUTIONS_PCT[1:]
        },
        "Coverage of the worst target at the worst dilution, %": (100 * np.min(coverages), min),
        "SD of a shift's mean SNF between white references": (shift_means.std(), max),
    }


def supplier_screen(models, release):
    false = ["\n| Supplier screen, simulated | False alerts in a supplier's year |", "|---|---|"]
    caught = ["\n| Centre | Change | Within, deliveries | Alert, % |", "|---|---|---|---|"]
    for number, (title, (count, suppliers, starts, practices)) in enumerate(SCENARIOS.items()):
        seeds = range(SEEDS[0] * (1 + number), SEEDS[0] * (1 + number) + count)
        seasons = [changing_season(suppliers, starts, practices, seed) for seed in seeds]
        if title == WANDERING:
            seasons = [(wandering(log, slice(len(own), None)), own) for log, own in seasons]
        alerts = [screened(models[n % len(models)], log) for n, (log, _) in enumerate(seasons)]
        runs = {title: (seasons, alerts)}
        if not number:
            theirs = in_first_release(release, 40, SEEDS[0], logs=[seasons[0][0]])["alerts"]
            runs[f"{title}, first release"] = seasons[:1], theirs
        for name, run in runs.items():
            rate, shares = screen_figures(*run)
            false.append(f"| {name} | {rate:.2f} |")
            caught += [f"| {name} | {what} | {100 * share:.0f} |" for what, share in shares.items()]
    yield from false + caught


def changing_season(suppliers, starts, practices, seed):
    """The readings, and for each supplier who changes, the practice's row and its start."""
    followed = [practice for practice in practices for _ in range(practice[1])]
    changes = list(
        zip(
            followed,
            np.random.default_rng(seed).integers(*starts, len(followed)).tolist(),
            strict=True,
        )
    )
    made = {place: practice[2](start) for place, (practice, start) in enumerate(changes)}
    return simulated_season(suppliers, 100, seed, made).read(), changes


def screened(model, log):
    screen, names = SupplierScreen(Directions.of(model)), list(map(str, range(log.shape[1])))
    return np.array(
        [[each.alert or "" for each in screen.add_shift(names, shift)] for shift in log]
    )


def screen_figures(seasons, alerts):
    false = deliveries = 0
    caught = defaultdict(list)
    for (_, changes), season in zip(seasons, alerts, strict=True):
        for place, own in enumerate(season.T):
            honest = own != ""
            if place < len(changes):
                (name, _, _, alert, limits), start = changes[place]
                for limit in limits:
                    within = "The first 40 to 60" if name.startswith("Always") else limit
                    caught[f"{name} | {within}"].append(alert in own[start : start + limit])
                honest = honest[: 0 if name.startswith("Always") else start]
            false += np.sum(honest[1:] & ~honest[:-1])
            deliveries += len(honest[FIRST_SCREENED:])
    shares = {what: np.mean(hits) for what, hits in caught.items()}
    return false / deliveries * DELIVERIES_IN_YEAR, shares


def command(model, data, folder):
    model.save(path := folder / "model.milkspec")
    yield "\n| `milkspec screen` on 60,000 simulated deliveries | CPU, s |\n|---|---|"
    for suppliers in (300, 30, 8):
        log, first = (
            simulated_season(suppliers, 30_000 // suppliers, SEEDS[0]).read(),
            datetime(2027, 1, 1, 6),
        )
        with (folder / "log.csv").open("w") as file:
            writer = csv.writer(file)
            writer.writerow(["supplier", "time", *WAVELENGTHS_NM])
            for number, shift in enumerate(log.round(5).tolist()):
                when = (first + timedelta(hours=12 * number)).isoformat()
                writer.writerows([f"S{place}", when, *bands] for place, bands in enumerate(shift))
        started_s = children_cpu_s()
        run_milkspec("screen", path, folder / "log.csv")
        yield f"| {suppliers} suppliers | {children_cpu_s() - started_s:.1f} |"
    if not data:
        yield "\nThe real cows were not screened: give the folder of real spectra as DATA."
        return
    targets = [f"--target={name}_pct" for name in ("fat", "protein", "lactose")]
    run_milkspec(
        "train", data / "milk_robot.csv", *targets, "--group=supplier", "--no-report", "--out", path
    )
    cows = defaultdict(list)
    for row in csv.DictReader(
        run_milkspec("screen", path, data / "milk_robot.csv").stdout.splitlines()
    ):
        cows[row["supplier"]].append(bool(row["alert"]))
    raised = sum(np.sum(np.diff([0, *own]) > 0) for own in cows.values())
    milkings = sum(len(own[FIRST_SCREENED:]) for own in cows.values())
    yield (
        f"\nOn {sum(map(len, cows.values())):,} real milkings of {len(cows)} cows (KU Leuven's "
        f"on-farm sensor, 2017), of which {milkings} are a cow's 20th or later, it raised "
        f"{raised} alerts."
    )


def children_cpu_s():
    return os.times().children_user + os.times().children_system


def in_first_release(source, milks, seed, tubes=None, logs=()):
    made = first_release_calibration(milks, seed)
    table = made.sample_ids, made.rows, made.labels, made.groups
    job = {"calibration": table, "tubes": tubes or {}, "logs": logs}
    packages = os.pathsep.join(
        str(source / name) for name in ("host", "export", "models", "device")
    )
    script = [sys.executable, "-P", Path(__file__).with_name("_first_release.py")]
    environment = os.environ | {"PYTHONPATH": packages}
    done = subprocess.run(
        script, input=pickle.dumps(job), env=environment, stdout=subprocess.PIPE, check=True
    )
    return pickle.loads(done.stdout)
