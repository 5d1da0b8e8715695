"""Every learner and feature set, by the name that users give it.

A learner is a scikit-learn estimator, named here as text so that listing them imports none.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import product
from pkgutil import resolve_name
from typing import Any

from milkspec_models.errors import InputError
from milkspec_models.extras import require_extra

SEED = 42
Names = str | Sequence[str] | None
Settings = tuple[tuple[str, Any], ...]

PAPER_LEARNERS = ("rf", "gb", "ada", "knn", "xgb")
PAPER_FEATURES = ("raw", "derived", "fusion")
CONTAMINATIONS = (0.03, 0.05, 0.07, 0.10)  # the paper's shares of outliers to remove
SELECT = "-select"  # ends the name of a learner that chooses its inputs

FEATURE_SETS = (*PAPER_FEATURES, "log")
CLASS_FEATURE_SETS = {
    "raw": "standardised inputs",
    "whitened": "whitened log inputs",
    "smooth": "smoothed bands",
    "pca": "principal components",
    "smooth-pca": "principal components of smoothed bands",
    "vceae": "the autoencoder's code",
    "smooth-vceae": "the autoencoder's code of smoothed bands",
}


@dataclass(frozen=True)
class Learner:
    title: str
    factory: str  # module:name; a leading dot is this package
    settings: dict[str, Any] = field(default_factory=dict)
    grid: tuple[Settings, ...] = ((),)  # to choose among; the first wins a tie
    can_be_saved: bool = True  # it converts to a program, so `train` may choose it
    feature_sets: tuple[str, ...] = PAPER_FEATURES[::-1]  # for amounts: what `train` tries
    extra: str | None = None  # the optional libraries that it needs
    max_samples: float = math.inf

    def make(self, **settings: Any) -> Any:
        """An unfitted estimator."""
        if self.extra:
            require_extra(self.extra, f"The {self.title}")
        factory = resolve_name(f"{__package__ if self.factory[0] == '.' else ''}{self.factory}")
        return factory(**self.settings | settings)


@dataclass(frozen=True)
class Candidate:
    """One way to learn a target, by names from this catalogue."""

    learner: str
    features: str
    contamination: float = 0.0  # the share of outliers: predicted and scored, but not learnt from
    settings: Settings = ()  # from the learner's grid

    def in_words(self, of_classes: bool = False) -> str:
        if of_classes:
            return f"{CLASSIFIERS[self.learner].title} on {CLASS_FEATURE_SETS[self.features]}"
        removal = f" less {self.contamination:.0%} outliers" if self.contamination else ""
        return f"{REGRESSORS[self.learner].title} on {self.features}{removal}"


def _grid(**choices: Sequence[Any]) -> tuple[Settings, ...]:
    return tuple(tuple(zip(choices, values, strict=True)) for values in product(*choices.values()))


def _process(title: str, **settings: Any) -> Learner:
    return Learner(title, ".gaussian_process:GaussianProcess", settings, feature_sets=("log",))


def _study_only(title: str, factory: str, **more: Any) -> Learner:
    return Learner(title, factory, can_be_saved=False, **more)


_SEEDED = {"random_state": SEED}

REGRESSORS = {
    "gp": _process("Gaussian process"),
    "gp-wide": _process("unguarded Gaussian process", log_target=True, reach=20),
    "kernel": _process("kernel regression", linear=False, log_target=True),
    "ridge": _process("ridge regression", kernel=False),
    "pls": Learner("PLS", ".pls:PLS", feature_sets=("log", "raw")),
    # The milk paper's Table 4, the quickest to try first. It does not give XGBoost's "small grid".
    "xgb": Learner(
        "XGBoost",
        "xgboost:XGBRegressor",
        {"n_estimators": 1800, "max_depth": 3, "learning_rate": 0.03, "reg_lambda": 1.0}
        | {"n_jobs": 1, **_SEEDED},
        _grid(max_depth=(3, 2), learning_rate=(0.03, 0.1)),
    ),
    "knn": Learner("nearest neighbours", ".recipes:neighbours", {"n_neighbors": 7}),
    "rf": Learner("random forest", ".ensembles:RandomForest", {"n_estimators": 1200}),
    "gb": Learner(
        "gradient boosting",
        "sklearn.ensemble:GradientBoostingRegressor",
        {"n_estimators": 100, "learning_rate": 0.1, **_SEEDED},
    ),
    "ada": Learner("AdaBoost", ".ensembles:AdaBoost", {"n_estimators": 400, "learning_rate": 0.05}),
    "ols": _study_only("least squares", ".recipes:least_squares"),
    "svr": _study_only("support vector regression", ".recipes:tuned_svr"),
    "brann": _study_only("Bayesian neural network", ".bayesian_network:BayesianNetwork"),
    "brann-stack": _study_only("Bayesian neural network on the trees", ".recipes:stacked_network"),
    "xgb-stop": _study_only("XGBoost with early stopping", ".recipes:StoppedBoosting"),
    "resnet": _study_only("1D ResNet", ".deep.resnet:ResNet", extra="deep"),
}
SELECTING = ("ols", "pls", "svr", "rf", "gb", "xgb")
REGRESSORS |= {
    key + SELECT: _study_only(
        f"{REGRESSORS[key].title} with selection", ".selection:Selecting", settings={"learner": key}
    )
    for key in SELECTING
}

_DEEP = [(10, 10, 10)]
_NETWORKS = (
    *_grid(hidden_layer_sizes=[(100,)], alpha=[0.01]),
    *_grid(hidden_layer_sizes=[(50, 50)], alpha=[0.001]),
    *_grid(hidden_layer_sizes=_DEEP, solver=["lbfgs"], activation=["tanh", "logistic"]),
    *_grid(
        hidden_layer_sizes=_DEEP, solver=["adam", "sgd"], activation=["tanh", "logistic", "relu"]
    ),
)

# Those of the cube and micrograph papers.
CLASSIFIERS = {
    "lda": Learner(
        "linear discriminant",
        "sklearn.discriminant_analysis:LinearDiscriminantAnalysis",
        {"solver": "lsqr", "shrinkage": 0.01},
    ),
    "knn": Learner(
        "nearest neighbours", "sklearn.neighbors:KNeighborsClassifier", {"weights": "distance"}
    ),
    "svm-linear": Learner(
        "linear SVM",
        "sklearn.svm:LinearSVC",
        {"dual": False, "class_weight": "balanced"},
        _grid(C=[10.0**power for power in range(-3, 4)]),
    ),
    "svm": Learner(
        "RBF SVM",
        "sklearn.svm:SVC",
        {"class_weight": "balanced"},
        _grid(C=[1, 10, 100, 1000], gamma=[0.03, 0.3, 3]),  # gamma for a total variance of 1
    ),
    "tree": Learner(
        "decision tree",
        "sklearn.tree:DecisionTreeClassifier",
        _SEEDED,
        _grid(max_depth=[3, 5, None]),
    ),
    "rf": Learner(
        "random forest",
        "sklearn.ensemble:RandomForestClassifier",
        _SEEDED,
        _grid(max_depth=[3, 5, 7, None]),
    ),
    "ada": _study_only(
        "AdaBoost",
        "sklearn.ensemble:AdaBoostClassifier",
        settings=_SEEDED,
        grid=((), *_grid(learning_rate=[0.95]), *_grid(n_estimators=[100])),
    ),
    "bagging": Learner(
        "bagged trees", "sklearn.ensemble:BaggingClassifier", _SEEDED, _grid(n_estimators=[10, 100])
    ),
    "perceptron": Learner("perceptron", "sklearn.linear_model:Perceptron", _SEEDED),
    "sgd": Learner(
        "linear SVM by SGD",
        "sklearn.linear_model:SGDClassifier",
        _SEEDED,
        _grid(penalty=["l2", "elasticnet"]),
    ),
    "ridge": Learner("ridge classifier", "sklearn.linear_model:RidgeClassifier"),
    "mlp": Learner("neural network", "sklearn.neural_network:MLPClassifier", _SEEDED, _NETWORKS),
    "gp": _study_only(
        "Gaussian process", "sklearn.gaussian_process:GaussianProcessClassifier", max_samples=2_000
    ),
    "vote": Learner("vote of logistic regression, bagging and a forest", ".recipes:vote"),
}


def chosen(what: str, asked: Names, known: Collection[str]) -> list[str]:
    """The names that were asked for, in the list's own order and spelling."""
    names = as_names(asked)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no {what} {unknown[0]!r} here: choose from {', '.join(known)}.")
    return [name for name in known if name in names]


def saveable(learners: dict[str, Learner]) -> list[str]:
    return [name for name, learner in learners.items() if learner.can_be_saved]


def chosen_to_save(asked: Names, learners: dict[str, Learner]) -> list[str]:
    for name in as_names(asked):
        if (learner := learners.get(name)) and not learner.can_be_saved:
            raise InputError(
                f"{name} cannot be saved in a model file: try it with `milkspec study`, or choose "
                f"from {', '.join(saveable(learners))}."
            )
    return chosen("learner", asked, saveable(learners))


def as_names(asked: Names) -> list[str]:
    names = [asked] if isinstance(asked, str) else () if asked is None else asked
    return [name.lower() for name in names]
