"""Harm that comes to a head's card, clock and links, with the head as a process of its own."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from types import SimpleNamespace

import pytest

from milkspec.cli import main
from milkspec.connection import Broker, Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_cpython import cpython_head, emulated_data
from milkspec.fleet import remote
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head
from milkspec.fleet.home import Home
from milkspec_head.errors import FaultError
from tests.heads import quick_model
from tests.relay import Relay
from tests.support import wait_until

YEAR_S = 365 * 86_400
STRICT = {"id": "strict", "targets": {"fat_pct": {"min": 19, "resolution": 2}}}


class Centre:
    """One head with a model and one result, which is switched off."""

    def __init__(self, folder, connection):
        self.home, self.connection, self.log = Home(folder / "home"), connection, folder / "log"
        enrol_head(self.home, "desk", broker=asdict(connection.broker))
        self.card = emulated_data(self.home, "desk")
        with cpython_head(self.home, "desk", Holder()), self.reach() as head:
            push_model(self.home, head, quick_model())
            head.measure(supplier="earlier")

    def reach(self):
        return remote.reach(self.home, self.connection, "desk", 60)

    @contextmanager
    def running(self, *before, stdout=subprocess.DEVNULL):
        """Leaving cuts the power."""
        command = [*before, sys.executable, "-m", "milkspec", "head", "--emulate"]
        with self.log.open("w") as log, self.connection.listen("milkspec/desk/status") as statuses:
            pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": log}
            with subprocess.Popen([*command, "--home", self.home.path], **pipes) as self.process:
                try:
                    while statuses.get(timeout=60).retain:
                        pass
                    with self.reach() as head:
                        yield head
                finally:
                    self.process.kill()
        assert "Traceback" not in self.log.read_text()

    def type(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def retained(self, topic):
        with self.connection.listen(f"milkspec/desk/{topic}") as inbox:
            return json.loads(inbox.get(timeout=60).payload)


@pytest.fixture
def centre(tmp_path, mosquitto):
    with Connection(Broker.from_url(mosquitto.url)) as connection:
        yield Centre(tmp_path, connection)


def test_an_empty_or_missing_file_lifts_no_hold_and_restores_no_old_limits(centre):
    with centre.running() as head:
        head.configure(limits=STRICT, hold="It drifts.")
    for harm in (lambda path: path.write_bytes(b""), lambda path: path.unlink()):
        harm(centre.card / "rules.json")
        with centre.running() as head:
            assert "check_failed" in head.measure()["flags"]
            with pytest.raises(FaultError, match="lost its limits"):
                head.configure(hold=None)
            assert head.configure(limits=STRICT, hold=None)["hold"] is None


def test_a_reboot_does_not_bring_back_the_result_from_before_a_fault(centre):
    with centre.running() as head:
        [segment] = centre.card.glob("*.journal")
        aside = segment.rename(centre.card / "aside")
        segment.mkdir()  # so that the next write fails
        with pytest.raises(FaultError, match="storage failed"):
            head.measure(supplier="later")
        segment.rmdir()
        aside.rename(segment)
    with centre.running() as head:
        assert centre.retained("latest")["supplier"] is None
        head.measure(supplier="later")
        assert centre.retained("latest")["supplier"] == "later"


def test_a_host_with_a_wrong_clock_misdates_nothing(centre, monkeypatch):
    def status_from_a_host_out_by(error_s, **fields):
        with monkeypatch.context() as wrong:
            clock = SimpleNamespace(monotonic=time.monotonic, time=lambda: time.time() + error_s)
            wrong.setattr(remote, "time", clock)
            return head.status(**fields)

    def error_of(message):
        return datetime.fromisoformat(message["time"]).timestamp() - time.time()

    with centre.running() as head:
        if (first := status_from_a_host_out_by(YEAR_S))["clock_synchronised"]:
            pytest.skip("this computer has a time server, which the head rightly prefers")
        assert error_of(first) > YEAR_S / 2  # it knows no better
        assert abs(error_of(head.measure())) < 120
        for _ in range(3):  # the head takes two that agree to the second as proof
            head.status()
        for error_s in (YEAR_S, YEAR_S, -YEAR_S):
            assert abs(error_of(status_from_a_host_out_by(error_s))) < 120
        assert error_of(status_from_a_host_out_by(YEAR_S, set_clock=True)) > YEAR_S / 2
        assert main(["status", "--set-clock", "--home", str(centre.home.path)]) == 0
        assert abs(error_of(head.status())) < 120


def test_a_script_must_confirm_absurd_litres(centre, capsys):
    def measure(*more):
        return main(["measure", "--home", str(centre.home.path), "--supplier", "new", *more])

    with centre.running() as head:
        assert measure("--litres", "12500") == 1 and "add --yes" in capsys.readouterr().err
        assert head.status()["last_sequence"] == 1
        assert measure("--litres", "450") == measure("--litres", "12500", "--yes") == 0
        assert head.status()["last_sequence"] == 3


@pytest.mark.parametrize(
    ("mount", "words"),
    [
        ("mount --bind -o ro . $PWD", "is read-only"),
        ("mount -t tmpfs -o size=1m card $PWD && cp * $PWD && ! cp /dev/zero $PWD/rest", "is full"),
    ],
)
def test_a_card_that_takes_no_writes_gives_the_true_cause_and_no_result(centre, mount, words):
    if subprocess.run(["sh", "-c", "unshare -rm true"], check=False).returncode:
        pytest.skip("a process may not have mounts of its own here")
    script = f'cd {shlex.quote(str(centre.card))} && {mount} && cd / && exec "$@"'
    with centre.running("unshare", "-rm", "sh", "-c", script, "sh") as head:
        assert words in head.status()["fault"]["reason"]
        shown = []  # a full disk's last block has room for a few
        with pytest.raises(FaultError, match=words):
            shown.extend(head.measure() for _ in range(50))
        assert head.status()["last_sequence"] == 1 + len(shown)
        assert centre.retained("latest")["sequence"] is None


def test_a_head_whose_screen_has_gone_reports_its_result_as_stored(centre, capsys):
    with centre.running(stdout=subprocess.PIPE):
        centre.process.stdout.close()
        assert main(["measure", "--home", str(centre.home.path), "--supplier", "F17"]) == 0
    assert "#2 F17" in capsys.readouterr().out


def test_a_command_that_the_network_held_up_invents_no_delivery(centre, mosquitto):
    with centre.running() as head, Relay(mosquitto.port) as relay:
        with (
            Connection(Broker.from_url(relay.url)) as slow,
            remote.reach(centre.home, slow, "desk") as far,
            centre.connection.listen("milkspec/desk/result") as results,
        ):
            send = far._link.send

            def send_late(topic, payload):
                is_held = json.loads(payload)["ticket"] and not results.qsize()
                if is_held:
                    relay.flowing.clear()
                send(topic, payload)
                if is_held:
                    time.sleep(1.5)  # the next farmer's tube goes in
                    centre.type("served at the head")
                    wait_until(results.qsize)
                    relay.flowing.set()

            far._link.send = send_late
            with pytest.raises(FaultError, match="No result for late: measure again"):
                far.measure(supplier="late")
        assert head.status()["last_sequence"] == 2
