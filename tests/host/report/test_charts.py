from xml.etree import ElementTree

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from milkspec.charts.axis import Axis
from milkspec.charts.plot import Plot
from milkspec.charts.rows import bar_chart


def marks(svg, kind):
    paths = ElementTree.fromstring(svg).iter("path")
    return [path.get("d") for path in paths if kind in path.get("class").split()]


@given(st.lists(st.floats(-1e30, 1e30) | st.just(np.nan), max_size=4))
def test_an_axis_holds_its_values_and_its_labels_tell_the_truth(values):
    axis = Axis.around("", values)
    assert all(axis.start < value < axis.end for value in values if not np.isnan(value))
    assert 2 <= len(axis.ticks) <= 8
    for place, label in axis.ticks:
        assert abs(float(label.replace("−", "-")) - place) < 0.01 * (axis.end - axis.start)


def test_a_dot_is_drawn_where_the_line_through_its_values_passes():
    plot = Plot("", Axis.around("x", [0, 10]), Axis.around("y", [0, 10]))
    svg = plot.line([2, 8], [3, 9]).dots([2], [3]).svg()
    x, y, later_x, later_y = map(float, marks(svg, "line")[0][1:].split())
    assert marks(svg, "dots") == [f"m{round(x)} {round(y)}h0"]
    assert later_x > x
    assert later_y < y


def test_missing_values_break_a_line_and_a_crowd_stays_small():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    plot = Plot("", Axis.around("", x), Axis.around("", y)).dots(x, y).dots([], [])
    svg = plot.line(range(5), [0, 1, np.nan, 1, 0]).dots([0], [np.nan]).svg()
    assert marks(svg, "line")[0].count("M") == 2
    assert "nan" not in svg
    assert len(svg) < 150_000


def test_names_stay_text():
    svg = bar_chart('"><b>', ["<script>&", "b"], [1, -2], "</svg>")
    root = ElementTree.fromstring(svg)
    assert root.get("aria-label") == '"><b>'
    assert {"<script>&", "</svg>"} < {text.text for text in root.iter("text")}
    assert len(marks(svg, "main")) == len(marks(svg, "other")) == 1
