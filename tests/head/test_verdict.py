import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec_head.verdict import compare, reason_of, verdict_of

FAT = {"fat_pct": {"min": 3.2, "resolution": 0.4}}
WATER = {"name": "added_water_pct", "decimals": 1, "range_only": True, "catches_pct": 32}
TARGETS = [{"name": "fat_pct", "decimals": 2}, WATER]
BOTH = FAT | {"added_water_pct": {"max": 6.5, "resolution": 4}}


@pytest.mark.parametrize(
    ("fat", "is_retest", "verdict", "words"),
    [
        ([3.8, 3.5, 4.1], False, "pass", "Nothing is clearly outside the limits."),
        ([3.3, 3.0, 3.6], False, "pass", "Nothing is clearly outside the limits."),
        ([3.1, 2.8, 3.4], False, "retest", "Too near the limit"),
        ([3.1, 2.8, 3.4], True, "send_to_lab", "on a retest too"),
        ([2.8, 2.5, 3.1], False, "retest", "Probably outside"),
        ([2.8, 2.5, 3.1], True, "send_to_lab", "Below the limit"),
        ([2.5, 2.2, 2.8], False, "send_to_lab", "Below the limit: Fat"),
        ([2.3, 1.3, 3.3], False, "pass", "too rough to judge"),
        ([2.1, 1.1, 3.1], False, "retest", "Probably outside"),
        ([2.1, 1.1, 3.1], True, "send_to_lab", "Below the limit"),
        ([3.3, 2.3, 4.3], False, "pass", "too rough to judge"),
        (None, False, "send_to_lab", "Not measured: Fat"),
    ],
)
def test_verdicts_follow_the_interval(fat, is_retest, verdict, words):
    findings = compare({"fat_pct": fat}, TARGETS, FAT, is_retest)
    assert verdict_of(findings) == verdict
    assert words in reason_of(findings)


def judged(fat, water, is_retest=False):
    return compare({"fat_pct": fat, "added_water_pct": water}, TARGETS, BOTH, is_retest)


def test_a_pass_says_what_one_tube_can_catch():
    findings = judged([4, 3.3, 4.7], [0, 0, 22])
    assert reason_of(findings) == (
        "Nothing is clearly outside the limits. One test finds added water only from about 40 %."
    )
    assert judged([4, 3.3, 4.7], [45, 27, 67]) == ["high:added_water_pct"]


def test_thin_fat_and_water_that_would_each_pass_add_up():
    thin, wet = [3.0, 2.0, 3.4], [0, 0, 37]
    assert verdict_of(judged(thin, [0, 0, 12])) == verdict_of(judged([4, 3.3, 4.7], wet)) == "pass"
    assert judged(thin, wet) == ["likely:added_water_pct", "likely:fat_pct"]
    assert verdict_of(judged(thin, wet, True)) == "send_to_lab"


@given(st.lists(st.integers(0, 600), min_size=4, max_size=4), st.booleans())
def test_thinner_milk_never_gets_a_milder_verdict(numbers, is_retest):
    fat, less_fat, water, more_water = numbers

    def gravity(fat, water):
        readings = [fat, fat - 0.7, fat + 0.7], [water, max(water - 18, 0), water + 22]
        return ["pass", "retest", "send_to_lab"].index(verdict_of(judged(*readings, is_retest)))

    thinner = (fat - less_fat / 3) / 100, (water + more_water / 3) / 10
    assert gravity(*thinner) >= gravity(fat / 100, water / 10)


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
