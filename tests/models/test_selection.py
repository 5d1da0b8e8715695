from dataclasses import replace

import numpy as np
import pytest

from milkspec_models.dataset import Dataset
from milkspec_models.learners.catalogue import REGRESSORS
from milkspec_models.model import Inputs
from milkspec_models.study.design import Design
from milkspec_models.study.run import run_study
from milkspec_models.study.runner import Runner

# The mean of the green channel at 0, 5, ... 50 % syrup, from Table 4 of "A Controlled
# Proof-of-Concept Study for Quantitative Estimation of Syrup Addition in Honey Using RGB Histogram
# Descriptors and Explainable Machine Learning". Its section 3 reports the RMSE.
G_MEANS = [183.52, 185.83, 188.50, 190.68, 192.78, 195.62, 197.03, 199.52, 200.29, 200.90, 203.76]


def series(rows, names, repeats=1):
    syrup_pct = np.repeat(np.arange(0.0, 51, 5), repeats)
    ids = tuple(map(str, range(len(rows))))
    inputs = Inputs("unstated", (), tuple(names))
    return Dataset(inputs, ids, rows, {"syrup_pct": syrup_pct}, tuple(map(str, syrup_pct)))


def studied(dataset, **choices):
    design = Design("group", contaminations=[0], compare=False, **choices)
    return run_study(dataset, design, Runner(n_jobs=1)).targets[0]


def test_least_squares_on_the_green_mean_gives_the_honey_papers_rmse():
    found = studied(series(np.c_[G_MEANS], ["G_mean"]), learners=["ols"])
    assert round(found.winner.figures["rmse"], 2) == 2.48


def test_the_rmse_of_means_scores_each_preparation_once():
    rows = np.repeat(G_MEANS, 2) + np.tile([-1, 1], 11)
    found = studied(series(np.c_[rows], ["G_mean"], 2), learners=["ols"])
    errors = (found.winner.predicted - found.reference).reshape(11, 2).mean(axis=1)
    assert found.rmse_of_means(found.winner) == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_selection_finds_the_few_inputs_that_matter():
    x = np.random.default_rng(0).normal(size=(60, 50))
    fitted = REGRESSORS["ols-select"].make().fit(x, x[:, 7] - x[:, 31], np.arange(60) // 3)
    assert len(fitted.columns_) == 5
    assert set(fitted.columns_[:2]) == {7, 31}


def test_a_held_out_concentration_has_no_say_in_the_selection():
    """Chosen on all samples, the best of 300 noises would seem to predict."""
    dataset = series(np.random.default_rng(0).normal(size=(22, 300)), map(str, range(300)), 2)
    found = studied(dataset, learners=["ols"], select=True).winner
    assert found.figures["r2"] < 0.3
    mislabelled = {"syrup_pct": np.r_[90, 90, dataset.labels["syrup_pct"][2:]]}
    again = studied(replace(dataset, labels=mislabelled), learners=["ols"], select=True).winner
    assert again.predicted[:2].tolist() == found.predicted[:2].tolist()


def test_ablation_finds_the_family_with_the_signal_and_does_not_compete():
    rows = np.c_[np.random.default_rng(0).normal(size=(11, 3)), G_MEANS]
    names = ["G_shape_skewness", "RG_diff_mean", "R_p95", "G_mean"]
    found = studied(series(rows, names), learners=["ols"], ablate=True)
    r2 = {row.candidate.features: row.figures["r2"] for row in found.ablation}
    assert r2["location only"] > 0.9 > 0.3 > max(r2["shape only"], r2["inter-channel only"])
    assert [row.candidate.features for row in found.leaderboard] == ["raw"]
