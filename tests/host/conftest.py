import json
import os

import pytest

from milkspec.cli import main
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.records.adjustments import LoggedAdjustment, log_adjustment
from milkspec.records.record import Arrival
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from tests.centre import Station
from tests.heads import Bench, quick_model
from tests.records import PostgreSQL


@pytest.fixture(scope="session")
def postgresql():
    try:
        with PostgreSQL() as server:
            yield server
    except MilkspecError as absent:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(absent))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "home"))
    for name in ("MILKSPEC_DATABASE", "MILKSPEC_BROKER"):
        monkeypatch.delenv(name, raising=False)
    return Home(tmp_path / "home")


@pytest.fixture
def store(home):
    with Store(home) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    is_default = request.param == "sqlite"
    return None if is_default else request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def any_store(home, database_url):
    with Store(home, database_url) as opened:
        yield opened


@pytest.fixture
def milkspec(capsys, home):
    def run(*arguments, status=0):
        returned, printed = main([str(argument) for argument in arguments]), capsys.readouterr()
        assert returned == status, printed.err
        return printed

    return run


@pytest.fixture
def day(home, store):
    """A real head's results, of every kind that an audit meets."""
    bench = Bench(**enrol_head(home, "desk"))
    head = bench.remote
    head.read_white()
    head.measure(kind="calibration")
    head.measure()
    model = push_model(home, head, quick_model())
    for _ in range(10):
        head.measure(supplier="7", litres=12.5)
    head.measure(retest_of=3)
    bench.holder.tubes.append([0.05] * 18)
    assert "unknown_sample" in head.measure()["flags"]
    lines = {"targets": {"fat_pct": [1.05, -0.4]}, "bands": [[0, 1.01, 0, -0.002]] * 18}
    adjustment = {"id": "a1", "model": model} | lines
    log_adjustment(store, LoggedAdjustment("desk", adjustment, "Asha", "transfer"))
    head.configure(adjustment=adjustment)
    head.measure()
    head.measure(kind="check", expected={"fat_pct": 30})
    assert "check_failed" in head.measure()["flags"]
    bench.settle()
    payloads = [payload for topic, payload, _ in bench.pipe.published if topic == "result"]
    store.add([Arrival(json.loads(payload), payload, True) for payload in payloads])
    return bench


@pytest.fixture
def desk(home, store):
    return Station(home, store, "desk", quick_model())
