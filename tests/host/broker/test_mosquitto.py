"""The Mosquitto set-up on a real Mosquitto, and what Home Assistant is told."""

import json
import shutil
import stat
from dataclasses import replace

import pytest
from jinja2 import StrictUndefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from milkspec.connection import Broker, Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_micropython import MicroPythonHead
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.logins import set_up_mosquitto
from milkspec.fleet.remote import reach
from milkspec.service.collecting import Collecting
from milkspec.service.home_assistant import discovery_of
from milkspec_head.errors import MilkspecError
from milkspec_head.messages import fault_notice
from milkspec_head.ports.paho_transport import new_client
from tests.fleet import Fleet, enrol_many
from tests.heads import quick_model
from tests.records import measured, result
from tests.support import Mosquitto, free_port, is_listening, wait_until


@pytest.fixture
def secured(home, tmp_path):
    """The written set-up, running, for the Pis `a` and `b` and the board `pico`."""
    for name in "ab":
        enrol_head(home, name)
    enrol_head(home, "pico", "pico", wifi={"name": "dairy", "password": ""})
    broker = Mosquitto(tmp_path)
    broker.port = free_port()
    broker.set_up = set_up_mosquitto(home, "127.0.0.1", broker.port)
    broker.config = broker.set_up.config
    with broker:
        wait_until(lambda: is_listening(broker.port + 1))
        yield broker


def login_of(home, name):
    return Broker(**home.settings_of(name)["broker"])


def topics_until(inbox, last):
    topics = [inbox.get(timeout=30).topic]
    while topics[-1] != last:
        topics.append(inbox.get(timeout=30).topic)
    return topics


def test_a_board_and_a_pi_work_through_it_and_their_results_audit(milkspec, secured, home, store):
    with (
        Connection(home.broker()) as connection,
        Collecting(home, store, home.broker),
        MicroPythonHead(home, "pico", Holder()),
        Fleet(home, ["a"]) as fleet,
        reach(home, connection, "pico", 60) as board,
    ):
        board.read_white()
        push_model(home, board, quick_model())
        for _ in range(3):
            board.measure(supplier="görevli", litres=7.3)
        fleet.measure("a")
        wait_until(lambda: store.count() == 4)
        with Connection(secured.set_up.reader) as reader, reader.listen("homeassistant/#") as inbox:
            described = {inbox.get(timeout=30).topic for _ in range(2)}
    assert described == {f"homeassistant/device/milkspec_{name}/config" for name in ("a", "pico")}
    assert milkspec("audit").out.count("agrees") == 4 and store.set_aside_count() == 0


def test_one_head_can_neither_write_nor_read_as_another(secured, home):
    with (
        Connection(home.broker()) as host,
        Connection(login_of(home, "a")) as a,
        Connection(secured.set_up.reader) as reader,
        host.listen("milkspec/#") as seen,
        a.listen("milkspec/#") as seen_by_a,
    ):
        for topic in ("b/result", "b/status", "b/availability", "b/command", "a/command"):
            for client in (a, reader):
                assert client.deliver(f"milkspec/{topic}", b"{}")  # acknowledged, then dropped
        a.deliver("milkspec/a/result", b"{}")
        assert topics_until(seen, "milkspec/a/result") == ["milkspec/a/result"]
        for topic in ("b/result", "b/command", "b/model/chunk", "a/command"):
            host.deliver(f"milkspec/{topic}", b"{}")
        assert topics_until(seen_by_a, "milkspec/a/command") == ["milkspec/a/command"]


def test_a_head_that_guesses_anothers_client_id_does_not_push_it_off(secured, home):
    with Connection(home.broker()) as host, host.listen("milkspec/+/+") as seen, Fleet(home, ["b"]):
        topics_until(seen, "milkspec/b/status")
        a = new_client(home.settings_of("a")["broker"], "milkspec-b")
        a.connect("127.0.0.1", secured.port)
        a.loop_start()
        a.publish("milkspec/a/result", b"{}", qos=1).wait_for_publish(30)
        a.disconnect()
        a.loop_stop()
        assert "milkspec/b/availability" not in topics_until(seen, "milkspec/a/result")


def test_only_the_right_login_on_the_right_port_gets_in(secured, home):
    own = login_of(home, "a")
    for changes in (
        {"username": None},
        {"username": "b"},
        {"port": own.port + 1},
        {"port": own.port + 1, "username": None},
        {"authority": None},
    ):
        with pytest.raises(MilkspecError, match=r"refused the login|not trusted"):
            Connection(replace(own, **changes)).__enter__()


def test_running_it_again_adds_and_removes_heads_and_keeps_the_rest(milkspec, secured, home):
    kept, removed, stolen = (login_of(home, name) for name in ("pico", "a", "b"))
    for name in "ab":
        shutil.rmtree(home.head_folder(name))
    for name in ("b", "host"):
        milkspec("enrol", name)
    assert login_of(home, "b") != stolen
    assert "new login" not in milkspec("mosquitto").err
    secured.kill()
    secured.start()
    assert login_of(home, "pico") == kept
    for login in (kept, login_of(home, "b"), login_of(home, "host"), home.broker()):
        with Connection(login) as connection:
            assert connection.deliver("milkspec/b/result", b"{}")
    for login in (removed, stolen):
        with pytest.raises(MilkspecError, match="refused the login"):
            Connection(login).__enter__()
    files = [*secured.set_up.folder.iterdir(), home.path / "mosquitto.json"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


@pytest.mark.parametrize(
    "arguments", [[], ["a\nallow_anonymous true"], ["mqtts://a"], ["localhost", "--port", 65535]]
)
def test_a_set_up_that_could_not_work_writes_nothing(milkspec, home, arguments):
    assert milkspec("mosquitto", *arguments, status=1).err.count("\n") == 1
    assert not home.path.exists()


def states(message, topic):
    """What Home Assistant would show, by its own kind of template."""
    templates = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
    return {
        name: templates.from_string(entity["value_template"]).render(value_json=message)
        for name, entity in discovery_of(measured()[1])["components"].items()
        if entity["state_topic"] == f"milkspec/desk/{topic}"
    }


def test_home_assistant_never_keeps_the_last_farmers_numbers():
    good = states(result(supplier="7", values={"fat_pct": 4.1}, reason="x" * 300), "latest")
    assert (good["fat_pct"], good["supplier"], good["verdict"]) == ("4.1", "7", "pass")
    assert len(good["reason"]) == 255

    fault = states(fault_notice(["dark", "Check the LED."], "desk", []), "latest")
    assert fault == dict.fromkeys(good, "None") | {"reason": "Check the LED."}
    for changes in (
        {"values": {"fat_pct": None}},
        {"flags": ["simulated", "check_failed"]},
        {"range_only": ["fat_pct"]},
    ):
        shown = states(result(reason="", **changes), "latest")
        assert shown["fat_pct"] == "None" and all(shown.values())
    assert states(measured()[1] | {"hold": "Check failed."}, "status")["problem"] == "ON"


def test_entities_are_read_only_and_a_simulated_head_says_so():
    discovery = discovery_of(measured()[1])
    entities = discovery["components"].values()
    assert "command_topic" not in json.dumps(discovery)
    assert len({entity["unique_id"] for entity in entities}) == len(entities)
    assert discovery["device"]["name"] == "milkspec desk (simulated)"


def test_heads_are_described_again_when_the_broker_has_forgotten(home, store, mosquitto):
    broker = Broker.from_url(mosquitto.url)
    with (
        Fleet(home, enrol_many(home, broker, 1)),
        Connection(broker) as connection,
        connection.listen("homeassistant/#") as inbox,
        Collecting(home, store, home.broker),
    ):
        described = inbox.get(timeout=30)
        mosquitto.kill()
        mosquitto.start()
        with Connection(broker) as later, later.listen("homeassistant/#") as retained:
            assert retained.get(timeout=30).payload == described.payload


def test_a_mosquitto_that_has_the_plugins_gets_none_of_the_deprecated_options(
    home, tmp_path, monkeypatch
):
    def options():
        lines = set_up_mosquitto(home, "127.0.0.1").config.read_text().splitlines()
        return {line.split(" ")[0] for line in lines}

    deprecated = {"per_listener_settings", "password_file", "acl_file"}
    for name in ("sbin/mosquitto", "lib/aarch64-linux-gnu/mosquitto_password_file.so"):
        monkeypatch.setenv("PATH", str(tmp_path / "usr/sbin"))
        assert deprecated <= options()
        (tmp_path / "usr" / name).parent.mkdir(parents=True)
        (tmp_path / "usr" / name).touch(0o755)
    assert deprecated.isdisjoint(options()) and "plugin_use" in options()
