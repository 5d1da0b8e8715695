"""The firmware that `enrol` writes, on MicroPython with a board's heap, against Mosquitto."""

import ast
import os
import subprocess
import sys
import threading
import time
import tty
from dataclasses import asdict, replace
from itertools import islice

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from milkspec.connection import Broker, Connection
from milkspec.emulated_head.holder import Holder
from milkspec.emulated_head.on_micropython import MicroPythonHead
from milkspec.emulated_head.programs import find_program
from milkspec.emulator.behaviour import Quirks
from milkspec.fleet.arrivals import arriving_results
from milkspec.fleet.bridge import relay
from milkspec.fleet.deployment import push_model
from milkspec.fleet.enrolment import enrol_head, install_command
from milkspec.fleet.firmware import bundler
from milkspec.fleet.firmware.build import board_source
from milkspec.fleet.firmware.comprehensions import unroll_comprehensions
from milkspec.fleet.firmware.start_up import forget_start_up
from milkspec.fleet.home import Home
from milkspec.fleet.links import cable_link
from milkspec.fleet.remote import RemoteHead, reach
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_models.model.budget import share_used
from milkspec_models.model.program import Program
from milkspec_models.model.stages import Derived, Kernel, Linear, Neighbours
from tests.export.programs import add_estimator
from tests.heads import quick_model
from tests.support import ROOT, Mosquitto, make_certificates, run_micropython, wait_until

WIFI = {"name": "dairy", "password": ""}


def enrolled(folder, broker):
    home = Home(folder / "home")
    # With a scanner and Wi-Fi the firmware is at its largest.
    enrol_head(home, "pico", "pico", broker=asdict(broker), wifi=WIFI, pins={"scanner": 1})
    return home


def arriving(home, inbox, count):
    return list(islice(arriving_results(home, inbox, pytest.fail, timeout_s=60), count))


def press(board, pin=7):
    before = len(board.heap_bytes)
    while len(board.heap_bytes) == before:
        board.pins[pin] = 0
        time.sleep(0.15)
        board.pins[pin] = 1
        time.sleep(0.3)


def test_every_module_of_the_core_imports_on_micropython():
    package = ROOT / "device" / "milkspec_head"
    paths = [path.relative_to(package).with_suffix("") for path in package.rglob("[a-z]*.py")]
    names = [".".join(p.parts) for p in paths if p.parts[0] not in ("ports", "interfaces")]
    script = "".join(f"import milkspec_head.{name}\n" for name in names) + "print('ok')"
    assert run_micropython(script) == "ok\n"


def test_push_measure_and_roll_back_over_tls_with_no_growth(tmp_path):
    with Mosquitto(tmp_path, make_certificates(tmp_path)) as mosquitto:
        broker = Broker.from_url(f"mqtts://localhost:{mosquitto.port}", tmp_path / "ca.pem")
        home = enrolled(tmp_path, broker)
        with (
            MicroPythonHead(home, "pico", Holder()) as board,
            Connection(broker) as connection,
            connection.listen("milkspec/pico/result") as inbox,
            reach(home, connection, "pico", 60) as head,
        ):
            head.read_white()
            first = push_model(home, head, quick_model())
            connection.publish("milkspec/pico/command", b"x" * 1_000_000)
            for _ in range(25):
                head.measure(supplier="Köy 7", litres=7.5)
                # A backlog is read from flash, which takes 5 kB for as long as it lasts.
                wait_until(lambda: head.status()["backlog"] == 0)
            results = arriving(home, inbox, 25)
            push_model(home, head, quick_model(1))
            assert head.roll_back() == first

    assert [result["sequence"] for result in results] == list(range(1, 26))
    assert (results[0]["supplier"], results[0]["litres"]) == ("Köy 7", 7.5)
    spectra = np.array([result["measurement"]["reflectance"] for result in results])
    fats = [result["values"]["fat_pct"] for result in results]
    assert fats == pytest.approx(quick_model().predict(spectra).values[:, 0], abs=0.02)
    assert np.median(board.heap_bytes[-5:]) <= np.median(board.heap_bytes[10:15]) + 2000


def test_results_made_with_no_broker_arrive_after_a_power_cut(tmp_path, mosquitto):
    broker = Broker.from_url(mosquitto.url)
    home, holder = enrolled(tmp_path, broker), Holder()
    with MicroPythonHead(home, "pico", holder) as board:
        with Connection(broker) as connection, reach(home, connection, "pico", 60) as head:
            head.read_white()
            push_model(home, head, quick_model())
        mosquitto.kill()
        for number in (1, 2, 3):
            press(board)
            wait_until(lambda n=number: f"#{n} " in board.log.read_text())
        assert sum(board.pins[pin] for pin in (10, 11, 12)) == 1

    mosquitto.start()
    with (
        Connection(broker) as connection,
        connection.listen("milkspec/pico/result") as inbox,
        connection.listen("milkspec/pico/availability") as availability,
    ):
        with MicroPythonHead(home, "pico", holder) as board:
            results = arriving(home, inbox, 3)
            press(board)
            [unclocked] = arriving(home, inbox, 1)
        assert [availability.get(timeout=30).payload for _ in "12"] == [b"online", b"offline"]
    assert [result["sequence"] for result in results] == [1, 2, 3]
    assert (unclocked["sequence"], unclocked["time"]) == (4, None)


def test_it_takes_commands_again_after_the_broker_restarts(tmp_path, mosquitto):
    broker = Broker.from_url(mosquitto.url)
    home = enrolled(tmp_path, broker)
    with (
        MicroPythonHead(home, "pico", Holder()),
        Connection(broker) as connection,
        reach(home, connection, "pico", 60) as head,
    ):
        head.read_white()
        mosquitto.kill()
        mosquitto.start()
        assert push_model(home, head, quick_model(), "code") == head.measure()["model"]


def wide_kernel(program, random):
    wide = program.add(Linear(random.normal(size=(18, 70)), np.zeros(70)), range(18))
    points = program.trace(quick_model().examples[:10])[:, wide]
    return program.add(Kernel("gaussian", points, np.ones(1), random.normal(size=(1, 10, 6))), wide)


def many_neighbours(program, random):
    stage = Neighbours(quick_model().examples[:60], random.normal(size=(60, 6)), 22)
    return program.add(stage, range(18))


def derived_features(program, random):
    features = program.add(Derived(np.array(WAVELENGTHS_NM, dtype=float)), range(18))
    return program.add(Linear(random.normal(size=(len(features), 1)), np.zeros(1)), features)


def deep_trees(program, random):
    forest = RandomForestRegressor(1, random_state=0)
    forest.fit(random.random((5700, 18)), random.normal(size=5700))
    return [add_estimator(program, forest, tuple(range(18)))]


def test_the_hungriest_models_that_fit_run_while_a_backlog_is_resent(tmp_path, mosquitto):
    broker = Broker.from_url(mosquitto.url)
    home = enrolled(tmp_path, broker)
    with (
        MicroPythonHead(home, "pico", Holder(quirks=Quirks(handshake_us=0))),
        Connection(broker) as connection,
        reach(home, connection, "pico", 60) as head,
    ):
        head.read_white()
        for add_stages in (wide_kernel, many_neighbours, deep_trees, derived_features):
            program = Program(18, list(quick_model().program.steps))
            value = add_stages(program, np.random.default_rng(0))[0]
            program.outputs = (value, value, value, *quick_model().program.outputs[3:])
            assert share_used(program, "pico") > 0.95 or add_stages is derived_features
            live = push_model(home, head, replace(quick_model(), program=program))
            for _ in range(5):
                last = head.measure()
                assert last["model"] == live
                for first in (1, 2, 3):
                    head.resend(first, last["sequence"])


def test_the_printed_command_installs_the_folder(tmp_path):
    home = enrolled(tmp_path, Broker("127.0.0.1", 1))
    (flash := tmp_path / "flash").mkdir()
    usb, far_end = os.openpty()
    tty.setraw(far_end)
    pty = {"stdin": usb, "stdout": usb, "stderr": usb}
    with subprocess.Popen([find_program("micropython")], cwd=flash, **pty) as board:
        # The Unix port ends at a reset, so this has none; and it calls its folder `.`.
        mpremote = f"{sys.executable} -m mpremote connect {os.ttyname(far_end)} resume"
        command = install_command(home, "pico").replace(": + reset", ":.")
        done = subprocess.run(
            command.replace("mpremote", mpremote, 1), shell=True, capture_output=True, timeout=120
        )
        board.kill()
    assert done.returncode == 0, done.stderr
    assert {path.name: path.read_bytes() for path in flash.iterdir()} == {
        path.name: path.read_bytes() for path in home.head_folder("pico").iterdir()
    }


@pytest.mark.parametrize("changes", [{}, {"sensor": "uart"}, {"sensor": "uart", "wifi": WIFI}])
def test_bundling_leaves_no_name_undefined(tmp_path, changes):
    source = board_source(enrol_head(Home(tmp_path), "pico", "pico", **changes))
    check = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821,F811", "-"]
    assert subprocess.run(check, input=source, text=True, capture_output=True).returncode == 0
    assert ("class UartChip" in source, "class Wifi" in source) == (bool(changes), len(changes) > 1)


def test_comprehensions_give_the_same_as_loops():
    source = """
def entry(x):
    calls = []
    pairs = [[x * y for y in range(x)] for x in range(x) if x != 1]
    both = calls.append(1) or [len(calls) for _ in "ab"]
    if max(len(row) for row in pairs) > x or any(calls.append(y) is None for y in (2, 3)):
        return {x: row for x, row in enumerate(pairs)}, x, both, calls
"""
    unroll_comprehensions(tree := ast.parse(source))
    written, unrolled = {}, {}
    exec(source, written)
    exec(ast.unparse(tree), unrolled)
    assert unrolled["entry"](4) == written["entry"](4)
    assert sum(isinstance(node, ast.For) for node in ast.walk(tree)) == 2


def test_only_the_code_that_the_main_loop_cannot_reach_is_dropped():
    source = """
def opened(): return Once(lambda: in_a_lambda(), passed_on)
def in_a_lambda(): return 1
def passed_on(): return 2
def in_an_init(): return 3
class Again:
    def __init__(self): self.number = in_an_init()
class Once:
    def __init__(self, *jobs): self.jobs = jobs
    def step(self): return [job() for job in self.jobs], Again().number
def run():
    once = opened()
    return once.step()
def main(): return run()
"""
    forget_start_up(tree := ast.parse(source))
    exec(ast.unparse(tree), firmware := {})
    assert firmware["main"]() == ([1, 2], 3)
    assert firmware["opened"] is firmware["Once"].__init__ is None


def test_bundling_leaves_locals_that_share_a_globals_name(tmp_path, monkeypatch):
    (tmp_path / "module.py").write_text("""
error, inner = 1, 2
def entry():
    def inner():
        raise ValueError("caught")
    try:
        inner()
    except ValueError as error:
        return str(error)
""")
    monkeypatch.setattr(bundler, "_ROOT", tmp_path)
    bundled = {}
    exec(ast.unparse(bundler.bundle(("module", "entry"))), bundled)
    assert bundled["entry"]() == "caught"


def test_the_clock_outlasts_its_ticks_sets_a_date_for_tls_only_and_a_hang_starves_the_watchdog():
    script = """
import sys
class Machine:
    fed, date = 0, None
    class WDT:
        def __init__(self, timeout): pass
        def feed(self): Machine.fed += 1
    class Timer:
        def __init__(self, number, period, callback): Machine.tick = callback
    class RTC:
        def datetime(self, date): Machine.date = date
class Ticks:
    now = 0
    def ticks_us(self): return self.now % 2**30
    def ticks_diff(self, a, b): return (a - b + 2**29) % 2**30 - 2**29
    def sleep_us(self, us): self.now += us
    def sleep_ms(self, ms): self.now += 1000 * ms
sys.modules["machine"] = sys.modules["network"] = Machine
from milkspec_head.ports import board
board._ticks = Ticks()
clock = board.BoardClock(4102444800)
print(Machine.date[0], clock.utc())
clock.set_utc(1800000000)
for _ in range(360):
    clock.sleep_us(10000000)
    clock.now_us()
for _ in range(1000):  # seconds in which the head never waits, so it has hung
    Machine.tick(None)
print(clock.utc(), Machine.fed)
"""
    assert run_micropython(script).split() == ["2100", "None", "2027-01-15T09:00:00Z", "119"]


def test_a_head_on_usb_takes_the_same_commands_and_a_bridge_drains_it(tmp_path, mosquitto):
    home = Home(tmp_path / "home")
    settings = enrol_head(home, "usb", "esp32")
    usb, far_end = os.openpty()
    tty.setraw(far_end)
    stop = threading.Event()
    with MicroPythonHead(home, "usb", Holder(), usb), cable_link(os.ttyname(far_end)) as link:
        head = RemoteHead(settings, link, 60)
        head.read_white()
        live = push_model(home, head, quick_model())
        assert [head.measure(supplier="a b")["model"] for _ in range(3)] == [live] * 3
        assert head.status()["backlog"] == 3

        with (
            Connection(Broker.from_url(mosquitto.url)) as connection,
            connection.listen("milkspec/usb/result") as inbox,
            reach(home, connection, "usb", 60) as bridged,
        ):
            link.start_session()
            arguments = (link, connection, "usb", home.signer_of("usb"), stop)
            bridge = threading.Thread(target=relay, args=arguments)
            bridge.start()
            try:
                assert [result["sequence"] for result in arriving(home, inbox, 3)] == [1, 2, 3]
                assert bridged.measure()["sequence"] == 4
                wait_until(lambda: bridged.status()["backlog"] == 0)
            finally:
                stop.set()
                bridge.join()
