import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.simulator.samples import simulated_samples
from milkspec_head.lines import LineReader
from milkspec_head.panel import Panel
from milkspec_head.ports.button import Button
from tests.heads import Bench

WILD = [0.05, 0.9] * 9  # unlike any milk, so that the head asks for a retest


class Light:
    lit = False

    def on(self):
        self.lit = True

    def off(self):
        self.lit = False


class Operator:
    """At a head that has no network."""

    def __init__(self, has_button=True):
        self.typed, self.pressed, self.said = b"", False, []
        self.lights = {name: Light() for name in ("pass", "retest", "send_to_lab")}

        def make_panel(clock):
            self.button = Button(lambda: self.pressed, lambda: clock.now_us() // 1000)
            button = self.button if has_button else None
            return Panel(clock, self.said.append, self, button, self.lights)

        self.bench = Bench(make_panel=make_panel)
        self.bench.set_up().pipe.session = 0
        self.journal = self.bench.analyser.journal

    def read(self, size):
        piece, self.typed = self.typed[:size], self.typed[size:]
        return piece

    def type(self, text):
        self.typed += text.encode()
        self.bench.settle()

    def serve(self, line, tube=None):
        """Change the tube and enter the line; return the newest record."""
        self.wait(5)
        self.bench.holder.tubes.clear()
        self.bench.holder.tubes.extend([] if tube is None else [tube])
        self.type(line + "\n")
        return self.journal.newest

    def wait(self, seconds):
        self.bench.clock.sleep_us(int(seconds * 1e6))
        self.bench.settle()

    def press(self, seconds=0.2):
        self.move_button(True)
        self.wait(seconds)
        self.move_button(False)
        self.wait(0.03)

    def move_button(self, is_down):
        self.pressed = is_down
        self.button.on_edge()

    def lit(self):
        return [name for name, light in self.lights.items() if light.lit]


@pytest.mark.parametrize("line", ["F 17*12.5\r\n", " F 17 * 12,5\r", "F 17*12.5\n"])
def test_scan_press_and_see_the_verdict(line):
    operator = Operator()
    operator.type(line)
    assert operator.journal.last == 0
    operator.press()
    record = operator.journal.newest
    assert (record["supplier"], record["litres"]) == ("F 17", 12.5)
    assert operator.lit() == [record["verdict"]]
    assert "F 17" in operator.said[-1] and "Fat" in operator.said[-1]
    operator.wait(31)
    assert operator.lit() == []


def test_an_id_serves_one_sample_and_not_for_long():
    operator = Operator()
    operator.type("first\n*\n")
    operator.press()
    operator.type("forgotten\n")
    operator.wait(300)
    operator.press()
    assert [r["supplier"] for r in operator.journal.read(1, 3)] == ["first", None, None]


def test_an_id_does_not_outlast_a_measurement_that_the_host_asked_for():
    operator = Operator()
    operator.type("first\n")
    operator.bench.pipe.session = 2
    operator.bench.remote.measure(supplier="first")
    operator.press()
    operator.wait(1)
    assert [r["supplier"] for r in operator.journal.read(1, 2)] == ["first", None]


def test_a_tap_that_ends_while_the_head_is_busy_does_not_take_milk_for_the_white_standard():
    operator = Operator()
    operator.move_button(True)
    operator.wait(0.1)
    operator.move_button(False)
    operator.wait(5)
    assert operator.journal.last == 1


def test_a_press_is_kept_while_the_head_is_held_up_but_not_while_it_measures_that_tube():
    operator = Operator()
    clock = operator.bench.holder.clock
    for start_us in (500_000, 4_000_000):
        clock.after(start_us, lambda: operator.move_button(True))
        clock.after(start_us + 100_000, lambda: operator.move_button(False))
    operator.wait(3.4)  # as in a TLS handshake, with no look at the button
    operator.wait(5)
    assert operator.journal.last == 1


def test_with_no_button_enter_measures():
    operator = Operator(has_button=False)
    operator.type("F17\n\n*white\n")
    assert operator.journal.last == 1
    assert "White reference stored" in operator.said[-1]


def test_a_barcode_that_is_read_twice_is_one_delivery():
    operator = Operator(has_button=False)
    operator.type("F17\r\nF17\r\n")
    assert operator.journal.last == 1
    assert operator.serve("F17*new")["sequence"] == 2


def test_an_id_that_is_scanned_during_a_measurement_waits_for_its_own_tube():
    operator = Operator(has_button=False)
    operator.type("F17\nF18\n")
    assert operator.journal.last == 1 and "next tube" in operator.said[-1]
    assert operator.serve("*")["supplier"] == "F18"


@pytest.mark.parametrize(("answer", "retest_of"), [("*retest", 1), ("*new", None)])
def test_a_can_that_may_be_an_open_retest_is_asked_about(answer, retest_of):
    operator = Operator(has_button=False)
    first = operator.serve("K1*40", WILD)
    operator.serve("K2*5")
    assert operator.serve("k01")["sequence"] == 2
    assert "#1 K1 (40 L) is waiting" in operator.said[-1]
    second = operator.serve(answer)
    assert (second["sequence"], second["retest_of"]) == (3, retest_of)
    assert (second["delivery"] == first["delivery"]) == (second["litres"] == 40) == bool(retest_of)


def test_a_second_can_is_no_retest_and_two_open_retests_must_be_told_apart():
    operator = Operator(has_button=False)
    first, second = operator.serve("K1*10", WILD), operator.serve("K1*6", WILD)
    assert second["retest_of"] is None and second["delivery"] != first["delivery"]
    assert operator.serve("K1*retest") is second
    assert "#1 K1 (10 L) or #2 K1 (6 L)" in operator.said[-1]
    assert operator.serve("K1*10*retest")["retest_of"] == 1


def test_a_card_that_says_retest_adds_to_the_scanned_id():
    operator = Operator()
    for line, tube in (("K1*40", WILD), ("K2", WILD)):
        operator.serve(line, tube)
        operator.press()
    operator.serve("K1")
    operator.serve("*retest")
    operator.press()
    assert operator.journal.newest["retest_of"] == 1


@pytest.mark.parametrize(("gap_s", "retest_of"), [(None, None), (0.2, 1), (0.5, 1), (0.9, None)])
def test_a_second_tap_chooses_the_retest_and_nobody_waits_for_it(gap_s, retest_of):
    operator = Operator()
    clock = operator.bench.holder.clock
    operator.bench.holder.tubes.append(WILD)
    operator.press()
    first = operator.journal.newest
    operator.wait(5)
    if gap_s:
        clock.after(int((0.1 + gap_s) * 1e6), lambda: operator.move_button(True))
        clock.after(int((0.2 + gap_s) * 1e6), lambda: operator.move_button(False))
    operator.press(0.1)
    second = operator.journal.newest
    assert (second["sequence"], second["retest_of"]) == (2, retest_of)
    assert (second["delivery"] == first["delivery"]) == bool(retest_of)
    operator.wait(5)
    assert operator.journal.last == 2


def test_only_two_quick_taps_answer_that_a_scanned_can_is_the_retest():
    operator = Operator()
    operator.serve("K1*40", WILD)
    operator.press()
    operator.serve("K1")
    for _ in range(3):
        operator.wait(2)
        operator.press()
    assert operator.journal.last == 1 and "is waiting for a retest" in operator.said[-1]
    operator.press()
    assert (operator.journal.newest["retest_of"], operator.journal.newest["litres"]) == (1, 40)


@pytest.mark.parametrize("line", ["help", "?", " *HELP"])
def test_help_is_no_fault_and_keeps_the_scanned_id(line):
    operator = Operator()
    operator.serve("F17")
    operator.serve(line)
    assert operator.said[-1].startswith("Scan or type") and operator.journal.last == 0
    assert not any(operator.wait(0.25) or operator.lit() for _ in range(2))
    operator.press()
    assert operator.journal.newest["supplier"] == "F17"


def test_a_dispute_needs_no_host():
    operator = Operator(has_button=False)
    first = operator.serve("F17*12")
    operator.serve("F18")
    second = operator.serve("*retest 1")
    assert (second["delivery"], second["supplier"]) == (first["delivery"], "F17")
    assert "The first test said" in operator.said[-1]


def test_a_check_sample_needs_no_host_and_its_values_only_once():
    operator = Operator(has_button=False)
    assert operator.serve("*check") is None and "known values" in operator.said[-1]
    milk = next(simulated_samples(3))
    fat = round(milk.labels["fat_pct"], 2)
    operator.serve(f"*check A7 Fat={fat}", milk.reflectance)
    assert operator.lit() == ["pass"]
    operator.bench.boot()
    again = operator.bench.analyser.measure({"kind": "check"})
    assert (again["sample_id"], again["expected"]) == ("A7", {"fat_pct": fat})
    operator.serve("*check B1 fat=19", milk.reflectance)
    assert operator.lit() == ["send_to_lab"] and operator.bench.analyser.rules.hold


@pytest.mark.parametrize(
    "line",
    [
        "White",
        "check",
        "*new",
        "F1*12101",
        "F1*1,200",
        "F1*5*6",
        "F1*white",
        "F1*goat",
        "F1*nan",
        "x" * 42,
    ],
)
def test_a_slip_stores_nothing(line):
    operator = Operator(has_button=False)
    assert operator.serve(line) is None
    assert operator.said[-1].startswith(("NO RESULT", "NOT MEASURED"))
    assert operator.bench.head.status()["fault"] is None


def test_a_wanted_lab_sample_is_asked_for_in_words_and_lights_with_no_network():
    operator = Operator(has_button=False)
    operator.bench.pipe.session = 2
    operator.bench.remote.configure(lab_samples={"id": "w1", "suppliers": ["f017", "9"]})
    operator.bench.boot()
    operator.bench.pipe.session = 0
    operator.serve("F1")
    assert "Keep a sample" not in operator.said[-1]
    operator.serve("F17")
    assert operator.said[-1].endswith("Keep a sample of this milk for the lab.")
    assert any(operator.wait(0.25) or "send_to_lab" in operator.lit() for _ in range(2))
    assert operator.bench.head.status()["lab_samples"] == "w1"


@pytest.mark.parametrize("error", [BrokenPipeError, MemoryError])
def test_a_screen_that_fails_costs_no_result(error):
    def say(text):
        if "White" not in text:
            raise error

    bench = Bench(make_panel=lambda clock: Panel(clock, say)).set_up()
    assert bench.remote.measure()["sequence"] == 1


def test_a_long_press_reads_the_white_standard_and_a_bounce_nothing():
    operator = Operator()
    operator.said.clear()
    operator.press(0.005)
    operator.press(3)
    assert operator.journal.last == 0
    assert len(operator.said) == 1 and "White reference stored" in operator.said[0]


def test_a_fault_blinks_every_light_and_so_looks_like_no_verdict():
    operator = Operator()
    operator.bench.holder.chip.leak(5000)
    operator.press()
    counts = set()
    for _ in range(4):
        operator.wait(0.25)
        counts.add(len(operator.lit()))
    assert counts == {0, 3}
    assert operator.said[-1].startswith("NO RESULT") and operator.journal.last == 0


@given(st.lists(st.binary(max_size=1500).map(lambda b: b.translate(None, b"\r\n")), max_size=6))
def test_lines_come_whole_and_an_overlong_one_not_at_all(lines):
    reader = LineReader(io.BytesIO(b"".join(line + b"\n" for line in lines)), 20)
    read = [reader.read() for _ in range(40)]
    assert [line for line in read if line is not None] == [x for x in lines if len(x) <= 20]
