import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.verdict import compare, reason_of, verdict_of

FAT = {"fat_pct": {"min": 3.2, "resolution": 0.4}}
TARGETS = [{"name": "fat_pct", "decimals": 2}, {"name": "added_water_pct", "decimals": 1}]
BOTH = FAT | {"added_water_pct": {"max": 6.5, "resolution": 4}}


@pytest.mark.parametrize(
    ("fat", "is_retest", "verdict", "words"),
    [
        ([3.8, 3.5, 4.1], False, "pass", "No limit is seen"),
        ([2.5, 2.2, 2.8], False, "send_to_lab", "Below the limit: Fat"),
        ([2.8, 2.5, 3.1], False, "retest", "Probably outside"),
        ([2.6, 1.6, 3.6], False, "retest", "Probably outside"),
        ([2.6, 1.6, 3.6], True, "send_to_lab", "Probably outside"),
        ([2.8, 2.5, 3.1], True, "send_to_lab", "Below the limit"),
        ([3.3, 3.0, 3.6], False, "retest", "Too near the limit"),
        ([3.3, 3.0, 3.6], True, "pass", "No limit is seen"),
        ([3.1, 2.8, 3.4], True, "send_to_lab", "on a retest too"),
        ([3.3, 2.3, 4.3], False, "pass", "too coarse to judge"),
        (None, False, "send_to_lab", "Not measured: Fat"),
    ],
)
def test_verdicts_follow_the_interval(fat, is_retest, verdict, words):
    findings = compare({"fat_pct": fat}, TARGETS, FAT, is_retest)
    assert verdict_of(findings) == verdict
    assert words in reason_of(findings)


def test_a_coarse_model_says_so_and_still_catches_a_clear_miss():
    sound, watered = (
        compare({"fat_pct": [4, 3.7, 4.3], "added_water_pct": water}, TARGETS, BOTH, False)
        for water in ([8, -6, 22], [30, 16, 44])
    )
    assert sound == ["within", "coarse:added_water_pct"]
    assert watered == ["high:added_water_pct"]


@given(st.integers(0, 800).map(lambda steps: steps / 100), st.floats(0.01, 2), st.booleans())
def test_milk_measured_below_a_limit_passes_only_with_word_that_it_was_not_judged(
    fat, half_width, is_retest
):
    findings = compare(
        {"fat_pct": [fat, fat - half_width, fat + half_width]}, TARGETS, FAT, is_retest
    )
    assert verdict_of(findings) != "pass" or fat >= 3.2 or "coarse:fat_pct" in findings


@pytest.mark.parametrize("least", [3.2, 3.255, 8.3, -0.505])
def test_a_board_and_a_pi_judge_alike_even_at_ties(least):
    """A board's floats are float32, which numpy keeps to in arithmetic with Python's numbers."""
    middle = round(least * 100)
    for value in range(middle - 90, middle + 20):
        for half in (10, 20, 39, 40, 41, 60, 86):
            answers = []
            for number in (float, np.float32):
                fat = [number(steps) / 100 for steps in (value, value - half, value + half)]
                limits = {"fat_pct": {"min": number(least), "resolution": number(0.4)}}
                answers.append(compare({"fat_pct": fat}, TARGETS, limits, False))
            assert answers[0] == answers[1], (value, half)
