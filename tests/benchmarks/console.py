"""The time that each page of the console takes.

Each page is fetched five times over HTTP, from SQLite with a million simulated records of 200 heads
and 1,400 suppliers.
"""

import statistics
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import httpx
from sqlalchemy import update

from milkspec.calibration.plan import DEFAULT_MILKS, extend_plan
from milkspec.connection import Broker
from milkspec.console.server import Address
from milkspec.console.service import serving
from milkspec.console.state import ConsoleState
from milkspec.fleet.home import Home
from milkspec.records.schema import results
from milkspec.records.store import Store
from milkspec_models.model.file import model_id, save_model
from tests.fleet import enrol_many
from tests.heads import quick_model
from tests.records import fill
from tests.support import Mosquitto

RECORDS, HEADS, TRIES = 1_000_000, 200, 5
KNOWN = {"fat_pct": 3.7, "protein_pct": 3.3, "snf_pct": 8.9, "density_g_ml": 1.03}
KNOWN |= {"freezing_point_c": -0.54, "added_water_pct": 0}


def pages():
    yesterday, long_ago = date.today() - timedelta(1), date.today() - timedelta(200)
    return {
        "Intake": "/intake?head=head-7",
        "Intake, the live screen": "/intake/head-7/screen",
        "Intake, the last results": "/intake/head-7/earlier",
        "Results": "/results",
        "Results, far back": f"/results?before={RECORDS // 10}",
        "Results of a head, by verdict": "/results?head=head-7&show=retest",
        "Results of a head's checks": "/results?head=head-7&show=check",
        "Results that are unusual": "/results?show=departed",
        "Results of a supplier's day": f"/results?supplier=S7&day={long_ago}",
        "One result, explained": f"/results/{RECORDS // 2}",
        "Suppliers": "/suppliers",
        "Suppliers, a later page": "/suppliers?after=S700",
        "Supplier history": "/suppliers/history?id=S7",
        "Suppliers over a year": f"/suppliers?since={date.today() - timedelta(365)}",
        "A supplier's year": f"/suppliers/history?id=S7&since={date.today() - timedelta(365)}",
        "The register": "/suppliers/register",
        "Shifts": "/shifts",
        "One shift": f"/shifts/{yesterday}/morning",
        "One shift as CSV": f"/shifts/{yesterday}/morning/suppliers.csv",
        "Checks": "/checks?head=head-7",
        "Heads": "/heads",
        "Models": "/models",
        "One model": f"/models/{model_id(quick_model())}",
        "Set-up": "/setup",
        "Limits": "/setup/limits",
        "Calibrate": "/calibrate?head=head-7",
        "Pour and read": "/calibrate/pour?head=head-7",
        "Lab results": "/calibrate/lab",
    }


def prepare(home, store, broker):
    enrol_many(home, broker, HEADS)
    home.private_folder("models")
    save_model(quick_model(), home.model_file(model_id(quick_model())))
    fill(store, RECORDS, HEADS)
    extend_plan(store, DEFAULT_MILKS)
    with store.writing() as connection:
        connection.execute(update(results).filter_by(kind="check").values(expected=KNOWN))


def time_pages(url):
    yield "| Page | First, ms | Median, ms | Median CPU, ms |"
    yield "|---|--:|--:|--:|"
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        for title, path in pages().items():
            walls, cpus = [], []
            for _ in range(TRIES):
                wall, cpu = time.perf_counter(), time.process_time()
                client.get(path).raise_for_status()
                walls.append(1000 * (time.perf_counter() - wall))
                cpus.append(1000 * (time.process_time() - cpu))
            figures = walls[0], statistics.median(walls), statistics.median(cpus)
            yield f"| {title} | {' | '.join(f'{figure:.0f}' for figure in figures)} |"


def run(data):
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as mosquitto:
        home, broker = Home(Path(folder, "home")), Broker.from_url(mosquitto.url)
        with Store(home) as store:
            prepare(home, store, broker)
            with serving(ConsoleState(home, store), broker, Address(port=0)) as url:
                yield from time_pages(url)
