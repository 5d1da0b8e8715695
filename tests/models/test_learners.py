from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.cross_decomposition import PLSRegression

from milkspec_models.learners.blend import SizeBudget, blend
from milkspec_models.learners.catalogue import Candidate
from milkspec_models.learners.covariance import GROUP_VARIANCE, Evidence
from milkspec_models.learners.gaussian_process import GaussianProcess, _Ridge
from milkspec_models.learners.pls import pls_path
from milkspec_models.learners.search import (
    compare_candidates,
    find_candidates,
    fit_candidate,
)
from milkspec_models.preprocessing.fold import Fold
from milkspec_models.validation.metrics import rmse
from tests.calibration import planted


def fold_of(dataset):
    samples = np.arange(len(dataset.rows))
    return Fold(dataset.training_data(samples // 4), dataset.inputs.wavelengths_nm)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_pls_path_is_scikit_learns(random):
    x, y = random.normal(size=(40, 8)), random.normal(size=40)
    path = pls_path(x - x.mean(axis=0), y - y.mean(), 8)
    for components in (1, 3, 8):
        expected = PLSRegression(components, scale=False).fit(x, y).coef_[0]
        assert path[:, components - 1] == pytest.approx(expected)


@pytest.mark.parametrize(("kernel", "linear"), [(True, True), (True, False), (False, True)])
def test_the_gradient_is_that_of_the_score(random, kernel, linear):
    z, y, groups = random.normal(size=(30, 4)), random.normal(size=30), random.integers(9, size=30)
    evidence = Evidence(z, np.array([3, 2, 1, 0.2]), y, groups, kernel, linear)
    settings = random.normal(size=5) / 2
    expected = approx_fprime(settings, lambda at: evidence.score(at)[0], 1e-6)
    assert evidence.score(settings)[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("columns", [3, 50])
def test_leaving_a_group_out_in_closed_form_equals_fitting_without_it(random, columns):
    design, y = random.normal(size=(30, columns)), random.normal(size=30)
    groups = random.integers(5, size=30)
    answers = _Ridge(design, y, groups).left_out(design, groups)
    for group in range(5):
        rest = groups != group
        noise = np.eye(rest.sum()) + GROUP_VARIANCE * np.equal.outer(groups[rest], groups[rest])
        weights = np.linalg.solve(design[rest] @ design[rest].T + noise, y[rest])
        assert answers[~rest] == pytest.approx(design[~rest] @ design[rest].T @ weights)


def test_the_kernel_learns_a_curve_that_ridge_regression_cannot():
    dataset, fresh = planted(400), planted(100, seed=1)  # more than are stored or tuned on
    x, y = np.log(dataset.X), np.sin(3 * dataset.y)
    with_kernel, without = (
        rmse(learn.fit(x, y).predict(np.log(fresh.X)), np.sin(3 * fresh.labels["fat"]))
        for learn in (GaussianProcess(), GaussianProcess(kernel=False))
    )
    assert with_kernel < 0.7 * without


def test_a_learner_far_behind_gives_up():
    dataset = planted()
    entered = fold_of(dataset), 0, Candidate("pls", "raw")
    perfect = replace(fit_candidate(*entered), held_out=dataset.y)
    assert fit_candidate(*entered, leader=perfect) is None


def test_outliers_are_removed_when_that_helps():
    dataset = planted(100)
    dataset.rows[[5, 40, 77]] *= 4
    fold = fold_of(dataset)
    _, (winner,) = compare_candidates(fold, 0, find_candidates(["pls"], ["raw"], has_bands=True))
    assert {5, 40, 77} <= set(fold.outliers(winner.entry.candidate.contamination))


def test_the_top_of_a_skewed_target_is_not_doubted():
    dataset = planted(200)
    cells = replace(dataset, labels={"cells": np.exp(2 * dataset.labels["fat"])})
    assert len(fold_of(cells).trusted(0)) == 200


def test_a_blend_keeps_to_its_budget():
    fold = fold_of(planted())
    _, fits = compare_candidates(fold, 0, find_candidates((), (), has_bands=True))
    assert len(blend(fold, 0, fits, SizeBudget(5, 1)).weights) > 1
    (weight,) = blend(fold, 0, fits, SizeBudget(1, 1)).weights.values()
    assert weight == pytest.approx(1, abs=0.02)


def test_repeated_readings_turn_the_components_away_from_their_noise(random):
    dataset = planted()
    wobble = np.sin(np.arange(18))
    readings = tuple(
        row * np.exp(0.2 * random.normal(size=(3, 1)) * wobble) for row in dataset.rows
    )
    components = fold_of(replace(dataset, replicates=readings)).denoised_components("log", 20)
    typical = dataset.rows.mean(axis=0)
    moved = components.program.run(np.array([typical, typical * np.exp(0.2 * wobble)]))
    assert np.abs(moved[1] - moved[0]).argmax() == components.strengths.argmin()
