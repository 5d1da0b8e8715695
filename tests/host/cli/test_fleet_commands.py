"""Enrolling, running and commanding a Pi's head from the command line."""

import json
import shutil
import socket
import stat
import subprocess
import sys

import pytest

from milkspec.broker.embedded import embedded_broker
from milkspec.cli import main
from milkspec.connection import Broker, Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head, emulated_data
from milkspec.fleet.home import Home
from milkspec.fleet.model_store import ModelStore, pushed_model
from milkspec.fleet.remote import reach
from milkspec_head.analyser import Analyser
from milkspec_head.ports.folder import Folder
from milkspec_models.model.file import model_id, save_model
from tests.heads import quick_model
from tests.support import free_port, is_listening, running_milkspec, wait_until


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MILKSPEC_HOME", str(tmp_path / "home"))
    return Home(tmp_path / "home")


@pytest.fixture
def milkspec(capsys, home):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


@pytest.fixture(params=["embedded", "mosquitto"])
def url(request):
    if request.param == "mosquitto":
        yield request.getfixturevalue("mosquitto").url
    else:
        with embedded_broker() as broker:
            yield str(broker)


def test_status_is_words_at_a_terminal_and_json_in_a_pipe(milkspec, home, mosquitto, monkeypatch):
    milkspec("enrol", "desk", "--broker", mosquitto.url)
    with cpython_head(home, "desk", Holder()):
        assert json.loads(milkspec("status"))["needs"] == ["model"]
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        assert milkspec("status").startswith("desk needs attention:\n  - The head has no model")
        assert json.loads(milkspec("status", "--json"))["head"] == "desk"


def test_the_advice_for_a_damaged_settings_file_works(milkspec, home):
    milkspec("enrol", "desk")
    key, path = home.settings_of("desk")["key"], home.head_folder("desk") / "settings.json"
    path.write_bytes(b"")
    assert f"{path} is damaged" in (said := milkspec("enrol", "desk", status=1))
    assert "`milkspec retire desk`" in said
    milkspec("retire", "desk")
    milkspec("enrol", "desk")
    assert key in (home.path / "keys" / "desk.json").read_text()


def test_records_that_were_cut_to_nothing_are_not_taken_for_new(milkspec, home, monkeypatch):
    monkeypatch.setattr("milkspec.records.database._MAKING_S", 0)
    milkspec("enrol", "desk")
    milkspec("records")
    (path := home.path / "records.sqlite").write_bytes(b"")
    assert "Restore a backup" in milkspec("summary", status=1) and not path.read_bytes()
    path.unlink()
    milkspec("summary")


def test_adding_a_model_again_mends_the_copy_that_audits_need(home):
    model_file = home.model_file(ModelStore(home).add(quick_model()).id)
    model_file.write_bytes(b"")
    ModelStore(home).add(quick_model())
    assert model_id(pushed_model(home, model_file.stem)) == model_file.stem


def test_the_broker_takes_the_port_that_the_heads_use(milkspec, home):
    port = free_port()
    milkspec("enrol", "desk", "--broker", f"mqtt://localhost:{port}")
    with running_milkspec("broker", "--home", home.path) as process:
        wait_until(lambda: is_listening(port) or process.poll() is not None)
        with cpython_head(home, "desk", Holder()):
            assert json.loads(milkspec("status"))["head"] == "desk"


def test_enrol_push_measure_watch_and_roll_back(milkspec, home, url, tmp_path):
    for seed in (0, 1):
        save_model(quick_model(seed), tmp_path / f"{seed}.milkspec")
    milkspec("enrol", "desk", "--broker", url)
    with (
        running_milkspec("head", "--emulate") as head,
        running_milkspec("watch", "--json", "--count", "2") as watch,
    ):
        assert "Watching" in watch.stderr.readline()
        assert model_id(quick_model()) in milkspec("push", tmp_path / "0.milkspec", "--timeout", 60)
        milkspec("push", tmp_path / "1.milkspec", "--all")
        assert model_id(quick_model()) in milkspec("rollback")
        measured = json.loads(milkspec("measure", "--supplier", "=1+1", "--json"))
        head.stdin.write("typed\n")
        head.stdin.flush()
        watched = [json.loads(watch.stdout.readline()) for _ in range(2)]

        home.limits_file.write_text("[fat_pct]\nmin = 20\nresolution = 1")
        milkspec("limits")
        assert "SEND TO LAB" in milkspec("measure")
        assert "reference stored" in milkspec("reference")
        assert json.loads(milkspec("status"))["last_sequence"] == 3
        assert "running already" in milkspec("head", "--emulate", status=1)

        shutil.rmtree(home.head_folder("desk"))
        milkspec("enrol", "desk", "--broker", url)
        assert "another key" in milkspec("measure", "--timeout", 1, status=1)
    assert [result["supplier"] for result in watched] == ["=1+1", "typed"]
    assert watched[0]["values"] == measured["values"]
    assert home.model_file(measured["model"]).exists()


def test_a_pi_outlasts_a_flood_and_a_restart_with_results_unsent(milkspec, home, mosquitto):
    milkspec("enrol", "desk", "--broker", mosquitto.url)
    with Connection(home.broker()) as connection, reach(home, connection, "desk", 60) as head:
        with cpython_head(home, "desk", Holder()):
            head.status()
            for junk in [bytes(5_000_000), *[b"[" * 1000] * 2000]:
                connection.publish("milkspec/desk/command", junk)
            assert head.measure()["sequence"] == 1
            wait_until(lambda: head.status()["backlog"] == 0)
        holder, storage = Holder(), Folder(str(emulated_data(home, "desk")))
        offline = Analyser(home.settings_of("desk"), holder.sensor, holder.clock, storage)
        holder.place({"kind": "sample"})
        offline.measure({"supplier": "unsent"})
        with connection.listen("milkspec/desk/result") as inbox, cpython_head(home, "desk", holder):
            assert json.loads(inbox.get(timeout=60).payload)["supplier"] == "unsent"


def test_push_fails_when_no_head_reports_the_model(milkspec, mosquitto, tmp_path):
    save_model(quick_model(), tmp_path / "model")
    milkspec("enrol", "desk", "--broker", mosquitto.url)
    assert "does not answer" in milkspec("push", tmp_path / "model", "--timeout", 1, status=1)


def test_enrolling_again_keeps_the_key_and_settings_and_both_stay_private(milkspec, home):
    printed = milkspec("enrol", "a", "--board", "pico", "--wifi", "dairy", "--pin", "button=none")
    first = home.settings_of("a")
    milkspec("enrol", "a", "--pin", "scanner=1")
    second = home.settings_of("a")
    assert printed.startswith("mpremote cp ")
    assert (second["key"], second["wifi"]) == (first["key"], first["wifi"])
    assert second["pins"] == first["pins"] | {"scanner": 1} and "button" not in first["pins"]
    assert stat.S_IMODE((home.head_folder("a") / "settings.json").stat().st_mode) == 0o600


def test_a_further_head_gets_the_same_broker_but_not_the_same_login(milkspec, home):
    milkspec("enrol", "a", "--broker", "mqtts://a:secret@127.0.0.1:4567")
    milkspec("enrol", "b")
    assert home.broker("b") == Broker.from_url("mqtts://127.0.0.1:4567")


def test_a_damaged_key_is_replaced_or_refused_but_never_installed(milkspec, home):
    milkspec("enrol", "a")
    file, key = home.head_folder("a") / "settings.json", home.settings_of("a")["key"]
    file.write_text(file.read_text().replace(key, "z" + key[1:]))
    assert "is damaged" in milkspec("enrol", "a", status=1)
    milkspec("enrol", "a", "--new-key")
    assert len(bytes.fromhex(home.settings_of("a")["key"])) == 32


def test_a_networks_name_and_password_change_one_at_a_time(milkspec, home):
    milkspec("enrol", "a", "--board", "pico", "--wifi", "dairy", "--wifi-password", "old")
    milkspec("enrol", "a", "--wifi-password", "new")
    milkspec("enrol", "a", "--wifi", "dairy")
    assert home.settings_of("a")["wifi"] == {"name": "dairy", "password": "new"}
    milkspec("enrol", "a", "--wifi", "none")
    assert home.settings_of("a")["wifi"] is None


def test_a_pis_folder_runs_by_itself_without_scientific_libraries(milkspec, home):
    milkspec("enrol", "pi", "--sensor-device", "/dev/absent", "--pin", "reset=none")
    folder = home.head_folder("pi")
    blocked = "import sys, runpy; sys.modules.update(numpy=None, sklearn=None, milkspec=None);"
    script = blocked + "runpy.run_module('milkspec_head.ports.linux', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", script, folder], cwd=folder, capture_output=True)
    assert done.stderr.startswith(b"Cannot open /dev/absent")
    assert subprocess.run(["sh", "-n", folder / "install.sh"]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["enrol", "../up"], "cannot name a head"),
        (["enrol", "a/#"], "cannot name a head"),
        (["enrol", "a", "--broker", "http://127.0.0.1"], "A broker is written"),
        (["enrol", "a", "--exposure", "uv_ma=100"], "safe for that LED"),
        (["enrol", "a", "--pin", "button=17"], "share a pin"),
        (["enrol", "a", "--wifi", "dairy"], "no setting wifi"),
        (["enrol", "a", "--board", "pico", "--wifi", "w", "--broker", "mqtts://localhost"], "--ca"),
        (["enrol", "a", "--holder", "none"], "Name the holder"),
        (["enrol", "a", "--sensor", "uart"], "--sensor-device"),
        (["measure"], "No head is enrolled"),
        (["watch", "--broker", f"mqtt://127.0.0.1:{free_port()}"], "Cannot reach the broker"),
    ],
)
def test_mistakes_get_one_sentence(milkspec, arguments, words):
    message = milkspec(*arguments, status=1)
    assert words in message and message.count("\n") == 1


def test_a_password_is_never_printed():
    broker = Broker.from_url("mqtts://desk:p%40ss@localhost")
    assert (broker.password, broker.port) == ("p@ss", 8883)
    assert "p@ss" not in str(broker) + repr(broker)


def test_the_embedded_broker_listens_on_loopback_only():
    with embedded_broker() as broker, socket.socket() as other:
        assert is_listening(broker.port)
        other.bind(("127.0.0.2", broker.port))  # would be taken by a listener on every address
