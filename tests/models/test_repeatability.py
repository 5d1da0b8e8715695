import numpy as np
import pytest
from scipy import stats

from milkspec_head.errors import MilkspecError
from milkspec_models.dataset import Dataset
from milkspec_models.model import Inputs
from milkspec_models.study.repeatability import rank_inputs


def dataset(readings, values, groups=None, replicates=()):
    rows = np.reshape(readings, (len(values), -1)).astype(float)
    inputs = Inputs("unstated", (), tuple("abc"[: rows.shape[1]]))
    ids = tuple(map(str, range(len(rows))))
    return Dataset(inputs, ids, rows, {"y": np.array(values, float)}, groups, replicates)


def test_icc_of_the_example_in_shrout_and_fleiss_1979():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    found = rank_inputs(dataset(ratings, np.repeat(range(6), 4)), "y")
    assert found["a"].icc == pytest.approx(0.17, abs=0.005)


def test_figures_agree_with_scipy_and_rank_the_signal_first():
    random = np.random.default_rng(0)
    levels = np.arange(0, 51, 5)
    signal = random.normal(180 + 0.4 * levels[:, None], 4, (11, 10))
    readings = np.stack([random.normal(9, 1, signal.shape), signal], axis=-1)
    found = rank_inputs(dataset(readings, np.repeat(levels, 10)), "y")
    assert list(found) == ["b", "a"]

    means, f = signal.mean(axis=1), stats.f_oneway(*signal).statistic
    rho, icc, ratio = stats.spearmanr(levels, means).statistic, (f - 1) / (f + 9), (f / 10) ** 0.5
    cv_pct = 100 * np.median(stats.variation(signal, axis=1, ddof=1))
    r = stats.pearsonr(levels, means).statistic
    assert found["b"] == pytest.approx((rho, r, cv_pct, icc, ratio, rho * np.log1p(ratio) * icc))

    averaged = dataset(readings.mean(axis=1), levels, ("farm",) * 11, tuple(readings))
    assert rank_inputs(averaged, "y")["b"] == pytest.approx(found["b"])


@pytest.mark.filterwarnings("error")
def test_gaps_are_passed_over():
    readings = [[1, 1], [2, np.nan], [5, np.nan], [np.nan, np.nan], [8, 3], [9, np.nan]]
    found = rank_inputs(dataset(readings, [0, 0, 1, 1, 2, 2]), "y")
    assert found["a"].between_within == pytest.approx(3.5 / 0.5**0.5)
    assert np.isnan(found["b"]).all()


def test_without_repeats_there_is_nothing_to_say():
    with pytest.raises(MilkspecError, match="repeated readings"):
        rank_inputs(dataset([1, 2, 3, 4], [0, 0, 1, 1], tuple("pqrs")), "y")
