import csv
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from milkspec.simulator.appearance import PLAIN_WATER, reflectance_of
from milkspec.simulator.herds import Herd
from milkspec.simulator.milk import Milk
from milkspec.simulator.mixing import WATER, Composition, density_g_ml, mix, with_fat
from milkspec.simulator.season import replaces_a_cow, simulated_season, skims, waters
from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.errors import MilkspecError
from milkspec_head.targets import MILK_TARGET_NAMES
from tests.sensor_rig import simulated_errors
from tests.support import run_milkspec

MILK = Composition(4.0, 3.3, 8.8, 1.030, -0.540)


def test_a_dilution_worked_by_hand():
    # 75 mL of milk weigh 77.25 g and hold 67.362 g of water; 25 mL of water weigh 24.955 g.
    share = 77.25 / 102.205
    expected = (4.0 * share, 3.3 * share, 8.8 * share, 1.02205, -0.540 * 67.362 / 92.317, 25)
    assert astuple(mix([(MILK, 75), (WATER, 25)])) == pytest.approx(expected)


@given(skim_fat=st.floats(0, 2), cream_fat=st.floats(10, 45), water_ml=st.floats(0, 50))
def test_skim_and_cream_mix_back_into_their_milk(skim_fat, cream_fat, water_ml):
    milk = mix([(MILK, 100), (WATER, water_ml)])
    skim, cream = with_fat(milk, skim_fat), with_fat(milk, cream_fat)
    assert cream.density_g_ml < milk.density_g_ml < skim.density_g_ml
    skim_ml = (cream_fat - milk.fat_pct) / skim.density_g_ml
    cream_ml = (milk.fat_pct - skim_fat) / cream.density_g_ml
    assert astuple(mix([(skim, skim_ml), (cream, cream_ml)])) == pytest.approx(astuple(milk))


@pytest.mark.parametrize("volumes", [(0, 0), (2, -1), (1, float("nan"))])
def test_impossible_volumes_are_refused(volumes):
    with pytest.raises(MilkspecError):
        mix(zip((MILK, WATER), volumes, strict=True))


def test_density_agrees_with_richmonds_formula():
    for fat, snf in [(0.1, 9.0), (3.5, 8.5), (6.0, 9.2)]:
        lactometer = 1000 * (density_g_ml(fat, snf) / 0.9982 - 1)
        assert lactometer / 4 + 0.2 * fat + 0.14 == pytest.approx(snf, abs=0.3)


def spreads_and_memory(milkings_by_cow):
    """The SD in all and about a cow's own mean, and the correlation with her last milking."""
    own = [milkings - milkings.mean() for milkings in milkings_by_cow]
    pairs = np.hstack([[swings[1:], swings[:-1]] for swings in own])
    return np.hstack(milkings_by_cow).std(), np.hstack(own).std(), np.corrcoef(pairs)[0, 1]


@pytest.mark.parametrize("target", ["fat_pct", "protein_pct"])
def test_a_cow_varies_as_real_ones_do(real_data, target):
    rows = list(csv.DictReader((real_data / "milk_robot.csv").read_text().splitlines()))
    cows = {row["supplier"] for row in rows}
    real = [np.array([float(row[target]) for row in rows if row["supplier"] == c]) for c in cows]
    milks = [Herd(str(number), cows=(0,)).milks(range(1000, 1030)) for number in range(400)]
    ours = [np.array([getattr(milk.composition, target) for milk in cow]) for cow in milks]
    *spreads, memory = spreads_and_memory(ours)
    *real_spreads, real_memory = spreads_and_memory(real)
    assert spreads == pytest.approx(real_spreads, rel=0.1)
    assert memory == pytest.approx(real_memory, abs=0.08)


@given(start=st.integers(100, 2_000_000), length=st.integers(1, 300))
def test_a_can_holds_the_same_milk_whenever_it_is_asked_for(start, length):
    herd, shifts = Herd("F017", seed=3), range(start, start + length)
    in_a_run, alone = herd.milks(shifts)[-1], herd.milk(shifts[-1])
    assert astuple(in_a_run.composition) == pytest.approx(astuple(alone.composition))
    assert alone != Herd("F018", seed=3).milk(shifts[-1]) != herd.milk(shifts[-1] + 1)


def test_a_season_has_its_practices_and_a_white_reference_for_each_shift():
    practices = {0: waters(20, start=4), 1: skims(50, start=2), 2: replaces_a_cow(start=6)}
    honest, season = simulated_season(200, 5), simulated_season(200, 5, practices=practices)
    assert season.true_values("added_water_pct")[:, 0] == pytest.approx([0] * 4 + [20] * 6)
    fat = season.true_values("fat_pct") / honest.true_values("fat_pct")
    assert fat[:, 1] == pytest.approx([1] * 2 + [0.5] * 8)
    assert (fat[:, 2] != 1).tolist() == [False] * 6 + [True] * 4
    first, retest = (np.log(honest.read(tube)).mean(axis=(1, 2)) for tube in (0, 1))
    assert first.std() > 0.01 > 2 * (first - retest).std() > 0


def test_water_darkens_milk_and_skimming_turns_it_blue():
    milk = Milk(MILK)
    whole, watered, skim = map(reflectance_of, (milk, milk.diluted(50), milk.with_fat(0.1)))
    assert (watered < whole).all()
    assert (watered > 10 * PLAIN_WATER).all()
    assert skim[4] / skim[15] > 1.2 * whole[4] / whole[15]


def test_every_target_is_hard_but_can_be_screened():
    rmse, rpd = simulated_errors()
    assert rpd.min() > 1.8
    # No better than the best seen on real milk, for fat, protein and added water.
    assert (rmse[[0, 1, 5]] > [0.33, 0.24, 8.7]).all()


def test_the_command_writes_a_table_that_says_what_it_is(tmp_path):
    path = tmp_path / "milks.csv"
    assert run_milkspec("simulate", "--samples", 12, "--seed", 4, "--out", path).stdout == ""
    assert run_milkspec("simulate", "--samples", 12, "--seed", 4).stdout == path.read_text()
    rows = list(csv.DictReader(path.read_text().splitlines()))
    bands = map(str, WAVELENGTHS_NM)
    assert [*rows[0]] == ["sample_id", "group", "simulated", "inputs", *MILK_TARGET_NAMES, *bands]
    assert {(row["simulated"], row["inputs"]) for row in rows} == {("true", "reflectance")}
    assert [len({row[key] for row in rows}) for key in ("sample_id", "group")] == [12, 3]
    assert all(float(row["freezing_point_c"]) < 0 < float(row["940"]) < 1 for row in rows)


@pytest.mark.parametrize("option", ["--samples=0", "--samples=1000000000", "--seed=-1"])
def test_the_command_refuses_nonsense(option):
    done = run_milkspec("simulate", option, check=False)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)


def test_a_simulated_table_replaces_no_real_one(tmp_path):
    simulate = ("simulate", "--samples", 5, "--out", path := tmp_path / "milk.csv")
    run_milkspec(*simulate)
    run_milkspec(*simulate)
    path.write_text("sample_id,410\nS1,0.6\n")
    assert "would be lost" in run_milkspec(*simulate, check=False).stderr
    assert path.read_text() == "sample_id,410\nS1,0.6\n"
