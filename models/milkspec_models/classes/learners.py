"""The classifiers of the cube and micrograph papers, and the settings that each may choose from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from milkspec_models.arrays import Floats
from milkspec_models.learners.paper import SEED

_NEIGHBOURS = 5
_TREES = 100


@dataclass(frozen=True)
class ClassLearner:
    title: str
    make: Callable[..., Any]  # (x, **settings) to an unfitted estimator
    cost_s: float  # of one fit on 160 samples, roughly
    grid: tuple[dict[str, Any], ...] = ({},)  # the simplest first, since the first wins a tie
    can_be_saved: bool = True
    most_samples: int | None = None


def _grid(**choices: Any) -> tuple[dict[str, Any], ...]:
    return tuple(ParameterGrid(choices))


def _plain(kind: Any, **fixed: Any) -> Callable[..., Any]:
    return lambda x, **settings: kind(**fixed, **settings)


_seeded = partial(_plain, random_state=SEED)


def _neighbours(x: Floats) -> Any:
    return KNeighborsClassifier(min(_NEIGHBOURS, len(x)), weights="distance")


def _rbf_svm(x: Floats, cost: float, sharpness: float) -> Any:
    return SVC(C=cost, gamma=sharpness / (x.var(axis=0).sum() or 1), class_weight="balanced")


def _vote(x: Floats) -> Any:
    members = {
        "logistic": LogisticRegression(),
        "bagging": BaggingClassifier(n_estimators=_TREES, random_state=SEED),
        "rf": RandomForestClassifier(_TREES, random_state=SEED),
    }
    return VotingClassifier(list(members.items()))


_NETWORKS: tuple[dict[str, Any], ...] = (
    {"hidden_layer_sizes": (100,), "alpha": 0.01},
    {"hidden_layer_sizes": (50, 50), "alpha": 0.001},
    *(
        {"hidden_layer_sizes": (10, 10, 10), "solver": solver, "activation": activation}
        for solver in ("lbfgs", "adam", "sgd")
        for activation in ("tanh", "logistic", "relu")
        if (solver, activation) != ("lbfgs", "relu")
    ),
)

CLASS_LEARNERS = {
    "lda": ClassLearner(
        "linear discriminant",
        _plain(LinearDiscriminantAnalysis, solver="lsqr", shrinkage=0.01),
        0.003,
    ),
    "knn": ClassLearner("nearest neighbours", _neighbours, 0.003),
    "svm-linear": ClassLearner(
        "linear SVM",
        _plain(LinearSVC, dual=False, class_weight="balanced"),
        0.01,
        _grid(C=[10.0**power for power in range(-3, 4)]),
    ),
    "svm": ClassLearner(
        "RBF SVM", _rbf_svm, 0.005, _grid(cost=[1, 10, 100, 1000], sharpness=[0.03, 0.3, 3])
    ),
    "tree": ClassLearner(
        "decision tree", _seeded(DecisionTreeClassifier), 0.003, _grid(max_depth=[3, 5, None])
    ),
    "rf": ClassLearner(
        "random forest", _seeded(RandomForestClassifier), 0.1, _grid(max_depth=[3, 5, 7, None])
    ),
    "ada": ClassLearner(
        "AdaBoost",
        _seeded(AdaBoostClassifier),
        0.08,
        ({}, {"learning_rate": 0.95}, {"n_estimators": 100}),
        can_be_saved=False,
    ),
    "bagging": ClassLearner(
        "bagged trees", _seeded(BaggingClassifier), 0.08, _grid(n_estimators=[10, 100])
    ),
    "perceptron": ClassLearner("perceptron", _seeded(Perceptron), 0.003),
    "sgd": ClassLearner(
        "linear SVM by SGD", _seeded(SGDClassifier), 0.004, _grid(penalty=["l2", "elasticnet"])
    ),
    "ridge": ClassLearner("ridge classifier", _plain(RidgeClassifier), 0.003),
    "mlp": ClassLearner("neural network", _seeded(MLPClassifier), 0.07, _NETWORKS),
    "gp": ClassLearner(
        "Gaussian process",
        _plain(GaussianProcessClassifier),
        0.03,
        can_be_saved=False,
        most_samples=2_000,
    ),
    "vote": ClassLearner("vote of logistic regression, bagging and a forest", _vote, 0.25),
}
