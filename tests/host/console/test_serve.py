"""`milkspec serve` as a process."""

import re
import signal
import socket
from dataclasses import asdict

import httpx
import pytest
from starlette.responses import Response

from milkspec.broker.embedded import embedded_broker
from milkspec.connection import Broker, Connection
from milkspec.console import server
from milkspec.console.access import Access
from milkspec.console.own_broker import default_broker
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec_head.errors import MilkspecError
from tests.console import client_of
from tests.support import free_port, run_milkspec, running_milkspec, wait_until


def test_it_comes_up_without_its_broker_and_joins_it_later(tmp_path, mosquitto):
    home, broker = Home(tmp_path / "home"), Broker.from_url(mosquitto.url)
    enrol_head(home, "desk", broker=asdict(broker))
    mosquitto.kill()
    with running_milkspec("serve", "--home", home.path, "--port", 0) as process:
        url = re.search(r"http://127.0.0.1\S+", process.stdout.readline())[0]
        assert "Cannot reach the broker" in process.stderr.readline()
        with client_of(url) as client:
            assert "Cannot reach the broker" in client.get("results").text
            assert "broker is away" in client.post("intake/desk/white").text
            mosquitto.start()
            with (
                Connection(broker) as connection,
                connection.listen("homeassistant/#") as discovery,
                cpython_head(home, "desk", Holder()),
            ):
                assert "milkspec_desk" in discovery.get(timeout=60).topic
                wait_until(lambda: "Not ready" in client.get("intake/desk/screen").text)
                client.post("intake/desk/measure", data={"supplier": "17"})
                wait_until(lambda: ",17," in client.get("results.csv").text)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0


def test_the_embedded_broker_stands_in_only_for_an_absent_default(mosquitto, caplog):
    default = Broker("127.0.0.1", free_port())
    with default_broker(default, str(default)), Connection(default) as connection:
        assert connection.deliver("topic", b"")
    assert "embedded" in caplog.text
    caplog.clear()
    for broker, default_url in ((mosquitto.url, mosquitto.url), (str(default), mosquitto.url)):
        with default_broker(Broker.from_url(broker), default_url):
            assert not caplog.text


def test_the_embedded_broker_sends_what_is_retained_only_to_those_who_ask():
    with embedded_broker() as broker, Connection(broker) as first:
        first.deliver("kept", b"1", retain=True)
        with first.listen("kept") as inbox:
            assert inbox.get(timeout=30).retain
            with Connection(broker) as second, second.listen("kept") as theirs:
                first.deliver("kept", b"2")
                assert [theirs.get(timeout=30).payload for _ in "12"] == [b"1", b"2"]


def test_a_taken_port_is_passed_over_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.Address().listen() as listener:
            assert listener.getsockname()[1] != port
        with pytest.raises(MilkspecError, match="--port"):
            server.Address(port=port).listen()


def test_beyond_loopback_it_has_a_certificate_that_lasts(tmp_path):
    home, everywhere = Home(tmp_path), server.Address("0.0.0.0")
    assert server.Address().secured(home).certificate is None
    made = everywhere.secured(home).certificate.read_text()
    kept = everywhere.secured(home).certificate
    assert kept.read_text() == made and kept.stat().st_mode & 0o077 == 0
    address = server.Address(port=0, certificate=kept)
    with address.listen() as listener, server.web_server(Response("up"), address, listener):
        assert httpx.get(address.url(listener), verify=False, trust_env=False).text == "up"
        assert address.url(listener).startswith("https://")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--host", "0.0.0.0"], "needs a password"),
        (["--name", "dairy.example"], "needs a password"),
        (["--certificate", "absent.pem"], "PEM"),
        (["--set-password"], "10 to 200"),
    ],
)
def test_mistakes_get_one_sentence(tmp_path, mosquitto, arguments, words):
    options = ("--home", tmp_path / "home", "--broker", mosquitto.url, "--port", 0)
    done = run_milkspec("serve", *options, *arguments, check=False, input="short\n")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and words in done.stderr


def test_a_password_is_set_from_standard_input(tmp_path):
    run_milkspec("serve", "--home", tmp_path, "--set-password", input="a long enough one\n")
    access = Access(Home(tmp_path))
    assert access.admits(access.log_in("a long enough one", "here")) and not access.admits("")
