"""Losing the laptop, or a head."""

import json
import os
import random
import threading
import zipfile
from datetime import date, timedelta

import pytest

from milkspec.cli import main
from milkspec.console.daily_backups import KEPT, DailyBackups
from milkspec.console.server import Address
from milkspec.console.service import serving
from milkspec.console.state import ConsoleState
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec.fleet.key_history import retired_heads
from milkspec.fleet.logins import set_up_mosquitto
from milkspec.fleet.membership import admit_head, local_places
from milkspec.fleet.model_store import ModelStore
from milkspec.records.backup import restore_backup, save_backup
from milkspec.records.record import Arrival
from milkspec.records.store import Store
from milkspec_head.errors import MilkspecError
from tests.console import Site
from tests.heads import Bench, quick_model
from tests.records import arrival
from tests.support import ROOT, wait_until


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "home"))
    home = Home(tmp_path / "home")
    enrol_head(home, "desk")
    measure(home)
    return home


def measure(home):
    bench = Bench(**home.settings_of("desk"))
    bench.remote.read_white()
    push_model(home, bench.remote, quick_model(), name="Spring")
    result = bench.remote.measure()
    with Store(home) as store:
        store.add([Arrival(result, home.signer_of("desk").seal("result", result), verified=True)])


def files_of(home):
    paths = (path for path in home.path.rglob("*") if path.is_file())
    return {p.relative_to(home.path): p.read_bytes() for p in paths if "sqlite" not in p.name}


def test_a_restored_home_is_whole_private_and_audits(home, tmp_path):
    backup, other = tmp_path / "backup.zip", Home(tmp_path / "new" / "home")
    assert main(["backup", str(backup)]) == 0
    assert main(["restore", str(backup), "--home", str(other.path)]) == 0
    assert files_of(other) == files_of(home)
    assert not any(p.stat().st_mode & 0o077 for p in (backup, other.path, *other.path.rglob("*")))
    assert main(["audit", "--home", str(other.path)]) == 0


def test_a_backup_is_of_one_moment_while_results_arrive(home, tmp_path):
    stop = threading.Event()
    with Store(home) as store:

        def arrive():
            for first in range(1, 10**6, 10):
                store.add([arrival(sequence) for sequence in range(first, first + 10)])
                if stop.is_set():
                    return

        writer = threading.Thread(target=arrive)
        writer.start()
        before = wait_until(lambda: store.count() > 10 and store.count())
        made = save_backup(home, store.engine.url, tmp_path / "backup.zip")
        stop.set()
        writer.join()
    restored, _ = restore_backup(tmp_path / "backup.zip", Home(tmp_path / "other"))
    assert restored == made and made.results >= before and made.results % 10 == 1


def test_after_a_restore_the_head_sends_what_came_since(tmp_path):
    with Site(tmp_path) as site:
        site.measure()
        save_backup(site.home, site.store.engine.url, tmp_path / "backup.zip")
        later = [site.measure() for _ in range(2)]
        site.console.close()
        restore_backup(tmp_path / "backup.zip", new := Home(tmp_path / "new"))
        with Store(new) as store, serving(ConsoleState(new, store), site.broker, Address(port=0)):
            wait_until(lambda: store.count() == 3)
            assert store.records()[0].values == later[-1].values


def test_a_home_is_replaced_only_when_asked_and_idle_and_is_then_kept(home, tmp_path, capsys):
    backup = str(tmp_path / "backup.zip")
    main(["backup", backup])
    enrol_head(home, "later")
    assert main(["restore", backup]) == 1 and "not empty" in capsys.readouterr().err
    with Store(home):
        assert main(["restore", backup, "--replace"]) == 1 and "in use" in capsys.readouterr().err
    assert main(["restore", backup, "--replace"]) == 0 and home.heads() == ["desk"]
    assert Home(next(tmp_path.glob("home-replaced-*"))).heads() == ["desk", "later"]


def test_a_backup_writes_over_no_other_file(home, tmp_path):
    (tmp_path / "lab.csv").write_text("precious")
    assert main(["backup", str(tmp_path / "lab.csv")]) == 1
    assert (tmp_path / "lab.csv").read_text() == "precious"
    assert [main(["backup", str(tmp_path / "backup.zip")]) for _ in "12"] == [0, 0]


def test_a_damaged_backup_is_refused_or_restores_the_same(tmp_path):
    frozen, chance = ROOT / "tests" / "frozen" / "backup-1.zip", random.Random(0)
    restore_backup(frozen, sound := Home(tmp_path / "sound"))
    content, refused = frozen.read_bytes(), 0
    for number in range(40):
        damaged = bytearray(content[: chance.randrange(len(content))] if number < 5 else content)
        damaged[-chance.randint(1, 600 if number % 2 else len(damaged))] ^= 1 << number % 8
        (tmp_path / "damaged.zip").write_bytes(damaged)
        home = Home(tmp_path / str(number))
        try:
            restore_backup(tmp_path / "damaged.zip", home)
            assert files_of(home) == files_of(sound)
        except MilkspecError:
            assert not home.path.exists()
            refused += 1
    assert refused > 20


def test_a_backup_cannot_write_outside_the_home(tmp_path):
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("../../outside", "")
        archive.writestr("backup.json", json.dumps({"format": 1, "files": ["../../outside"]}))
    with pytest.raises(MilkspecError, match="damaged"):
        restore_backup(tmp_path / "odd.zip", Home(tmp_path / "home"))
    assert [path.name for path in tmp_path.iterdir()] == ["odd.zip"]


def test_a_backup_of_the_first_format_restores(tmp_path):
    home = Home(tmp_path / "home")
    contents, _ = restore_backup(ROOT / "tests" / "frozen" / "backup-1.zip", home)
    with Store(home) as store:
        assert store.count() == contents.results > 0
    assert retired_heads(home) == ["desk"]
    assert [entry.name for entry in ModelStore(home).entries()] == ["Spring"]
    assert local_places(home) == {"desk": "emulated"}
    admit_head(home, "desk")  # a real head that takes the name must not be emulated too
    assert local_places(home) == {}


def test_a_few_daily_backups_are_kept_and_none_holds_another(home):
    days = [date(2027, 1, 1) + timedelta(number) for number in range(KEPT + 2)]
    os.utime(abandoned := home.private_folder(".cut.partial"), (0, 0))
    with Store(home) as store:
        backups = DailyBackups(home, store.engine.url)
        for day in days:
            backups.make_if_due(day)
    assert [path.stem for path in backups.kept()] == [f"daily-{day}" for day in days[:1:-1]]
    assert not abandoned.exists()
    assert not any("daily" in name for name in zipfile.ZipFile(backups.kept()[0]).namelist())


def test_past_results_audit_after_a_new_key_and_after_retiring(home, capsys):
    set_up_mosquitto(home, "127.0.0.1")
    before = home.settings_of("desk")
    assert main(["enrol", "desk", "--new-key"]) == 0
    after = home.settings_of("desk")
    assert after["key"] != before["key"]
    assert after["broker"]["password"] != before["broker"]["password"]
    measure(home)
    assert main(["audit"]) == 0
    assert main(["retire", "desk"]) == 0 and home.heads() == []
    assert "desk" not in (home.path / "mosquitto" / "heads.passwords").read_text()
    assert main(["audit"]) == 0 and "audited: 2" in capsys.readouterr().err
    assert main(["enrol", "typo", "--new-key"]) == 1
