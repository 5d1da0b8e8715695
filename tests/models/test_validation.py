from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress
from sklearn import metrics

from milkspec_models.preprocessing.imputation import complete, fill_gaps
from milkspec_models.validation.intervals import find_margin
from milkspec_models.validation.metrics import error_figures, grade, water_figures
from milkspec_models.validation.novelty import novelty_limit
from milkspec_models.validation.splits import deal_folds, find_grouping
from tests.calibration import planted


@given(st.lists(st.integers(0, 30), min_size=1))
def test_folds_keep_groups_whole_and_differ_by_at_most_one_group(groups):
    folds = deal_folds(np.array(groups), 5)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert set(folds) == set(range(min(5, len(set(groups)))))
    assert np.ptp(np.bincount(folds)) <= np.bincount(groups).max()


def test_groups_that_share_a_spectrum_are_joined():
    dataset = planted()
    dataset.rows[79] = dataset.rows[0]
    grouping = find_grouping(dataset)
    assert grouping.groups[1] == grouping.groups[78] != grouping.groups[40]
    assert "share a spectrum" in grouping.notes[0]


def test_a_label_that_most_samples_share_does_not_make_them_one_group():
    water = np.where(np.arange(80) < 60, 0.0, np.arange(80))
    grouping = find_grouping(replace(planted(), labels={"water": water}, groups=None))
    assert np.bincount(grouping.groups).max() <= 16
    assert "add a column `group`" in grouping.notes[0]


@pytest.mark.parametrize(("decimals", "joined"), [(3, True), (1, False)])
def test_equal_lab_values_mark_repeats_unless_chance_explains_them(decimals, joined):
    dataset = planted(noise=0.05)
    twice = np.tile(dataset.labels["fat"][:40].round(decimals), 2)
    groups = find_grouping(replace(dataset, labels={"fat": twice}, groups=None)).groups
    assert (groups[:40] == groups[40:]).all() == joined


def figures_at(noise, samples=200):
    random = np.random.default_rng(0)
    reference = random.normal(10, 1, samples)
    predicted = reference + random.normal(0, noise, samples)
    groups = np.arange(samples)
    return reference, predicted, error_figures(reference, predicted, np.full(samples, 10), groups)


def test_figures_are_the_textbook_ones():
    reference, predicted, found = figures_at(0.5)
    both = reference, predicted
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(*both))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(*both))
    assert found["mape"] == pytest.approx(100 * metrics.mean_absolute_percentage_error(*both))
    assert found["r2"] == pytest.approx(metrics.r2_score(*both))
    assert found["slope"] == pytest.approx(linregress(predicted, reference).slope)
    assert found["rmse"] ** 2 == pytest.approx(found["bias"] ** 2 + found["sep"] ** 2 * 199 / 200)
    assert found["rmse_interval"] == pytest.approx(found["rmse"] * np.array([0.9, 1.1]), rel=0.03)


@pytest.mark.parametrize(
    ("noise", "samples", "expected"),
    [
        (0.2, 200, "quantitative"),
        (0.2, 15, "screening"),
        (0.6, 200, "screening"),
        (1, 200, "unusable"),
    ],
)
def test_grades(noise, samples, expected):
    assert grade("sugar", figures_at(noise, samples)[2]) == expected


def test_a_milk_target_must_also_be_close_in_its_own_unit():
    found = figures_at(0.3)[2]
    assert (grade("sugar", found), grade("fat_pct", found)) == ("quantitative", "screening")


def test_the_interval_of_the_rmse_holds_with_few_groups():
    random, groups, held = np.random.default_rng(0), np.arange(40) // 8, []
    for _ in range(40):
        reference, errors = random.normal(size=(2, 40))
        low, high = error_figures(reference, reference + errors, 0 * errors, groups)[
            "rmse_interval"
        ]
        held.append(low < 1 < high)
    assert np.mean(held) >= 0.85


def test_a_margin_covers_nine_errors_in_ten_and_skips_gaps():
    errors = np.append(np.random.default_rng(0).normal(size=2000), np.nan)
    assert find_margin(errors, np.zeros(len(errors))) == pytest.approx(1.645, abs=0.07)


def test_fewer_groups_leave_more_room_for_the_next_one():
    distances = np.linspace(0.9, 1.1, 60)
    few, many = (novelty_limit(distances, np.arange(60) % groups) for groups in (3, 30))
    assert few > 1.5 * many > 1.5 * distances.max()


def test_an_alarm_is_an_interval_wholly_above_zero():
    found = water_figures(np.array([0, 0, 0, 0, 10, 10, 30.0]), np.array([0, 0, 0, 1, 0, 2, 20.0]))
    assert found["false_alarm_rate"] == 0.25
    assert [(level["to_pct"], level["rate"]) for level in found["detection"]] == [
        (10, 0.5),
        (30, 1),
    ]


def test_a_gap_is_filled_from_the_other_bands():
    examples, rows = planted().rows, planted(20, seed=1).rows
    gapped = np.where(np.eye(20, 18, dtype=bool), np.nan, rows)
    assert fill_gaps(gapped, examples) == pytest.approx(rows, rel=0.02)


def test_training_rows_fill_one_another_even_if_none_is_whole():
    rows = planted(180).rows
    gapped = np.where(np.tile(np.eye(18, dtype=bool), (10, 1)), np.nan, rows)
    assert np.abs(complete(gapped) / rows - 1).max() < 0.05
