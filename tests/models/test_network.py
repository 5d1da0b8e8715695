import numpy as np
import pytest
from scipy.optimize import approx_fprime

from milkspec_models.learners.bayesian_network import BayesianNetwork, forward


def test_the_slopes_are_those_of_the_output():
    random = np.random.default_rng(0)
    z, weights = random.normal(size=(6, 2)), random.normal(size=3 + 2 * 3 + 2)
    numeric = approx_fprime(weights, lambda tried: forward(tried, z, 2)[0])
    assert forward(weights, z, 2)[1] == pytest.approx(numeric, abs=1e-5)


def test_a_curve_is_learnt_down_to_its_noise_and_the_doubt_is_honest():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (650, 3))
    y = 1.03 + 0.003 * (np.sin(2 * x[:, 0]) + x[:, 1] + random.normal(0, 0.1, len(x)))
    predicted, sd = BayesianNetwork().fit(x[:150], y[:150]).predict_with_sd(x[150:])
    errors = predicted - y[150:]
    assert errors.std() < 0.003 * 0.13
    assert 0.85 < np.mean(np.abs(errors) < 1.645 * sd) < 0.96


def test_the_evidence_keeps_it_from_learning_noise():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(300, 10)), random.normal(size=300)
    predicted = BayesianNetwork().fit(x[:100], y[:100]).predict(x[100:])
    assert np.sqrt(np.mean((predicted - y[100:]) ** 2)) < 1.15 * y[100:].std()


def test_constant_inputs_and_labels_give_the_mean():
    x, y = np.ones((12, 3)), np.arange(12.0)
    assert BayesianNetwork().fit(x, y).predict(x[:1]) == pytest.approx(5.5, abs=0.01)
    assert BayesianNetwork().fit(x * y[:, None], x[:, 0]).predict(x[:1]) == pytest.approx(
        1, abs=0.01
    )
