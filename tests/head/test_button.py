import ast

import pytest

from milkspec.fleet.firmware.bundler import bundle
from milkspec_head.ports.button import Button
from tests.support import run_micropython


class Contact:
    def __init__(self, now_ms=0, late_edges=False):
        self.now_ms, self.is_down = now_ms, False
        self.button = Button(lambda: self.is_down, lambda: self.now_ms % 2**30, late_edges)
        self.now_ms += 100

    def move(self, *durations_ms):
        """Down, up, down and so on, each for that long."""
        for duration_ms in durations_ms:
            self.is_down = not self.is_down
            self.button.on_edge()
            self.now_ms += duration_ms


@pytest.mark.parametrize("now_ms", [0, 2**30 - 150])
@pytest.mark.parametrize(
    ("durations_ms", "held_ms"),
    [
        ((100, 4000), 100),
        ((1, 2, 1, 1, 95, 2, 1, 50), 103),  # it bounces at both ends
        ((1000, 3, 1200, 50), 2203),  # the contact opens for a moment
        ((2, 50), 0),  # interference
        ((100, 500, 2, 50), 100),
        ((100, 500, 150, 50), 150),  # an impatient operator wants one measurement
    ],
)
def test_a_press_is_given_once_with_its_length(now_ms, durations_ms, held_ms):
    contact = Contact(now_ms)
    contact.move(*durations_ms)
    assert [contact.button.take_press(), contact.button.take_press()] == [held_ms, 0]


@pytest.mark.parametrize(
    ("late_edges", "away_ms", "is_press"),
    [(True, 3400, True), (True, 5, False), (False, 3400, False)],
)
def test_an_edge_with_the_button_up_is_a_press_only_if_it_can_have_been_kept_waiting(
    late_edges, away_ms, is_press
):
    contact = Contact(late_edges=late_edges)
    contact.button.take_press()
    contact.now_ms += away_ms
    contact.button.on_edge()
    assert bool(contact.button.take_press()) == is_press


def test_the_interrupt_allocates_nothing_in_the_form_that_a_board_gets():
    script = """
import micropython
now_ms, is_down = 0, False
button = Button(lambda: is_down, lambda: now_ms, late_edges=True)
on_edge = button.on_edge
for now_ms, is_down in ((300, False), (400, True), (500, False)):
    micropython.heap_lock()
    on_edge(None)
    micropython.heap_unlock()
now_ms = 600
print(button.take_press())
"""
    bundled = ast.unparse(bundle((Button.__module__, Button.__name__)))
    assert run_micropython(bundled + script) == "100\n"
