"""Small models that use every stage, on made-up spectra with a sensor's whole-number steps."""

from functools import cache

import numpy as np

from milkspec_head.bands import WAVELENGTHS_NM
from milkspec_head.formulas import FUNCTIONS, KERNELS, REDUCTIONS
from milkspec_models.learners.convert import to_stages
from milkspec_models.learners.paper import fit_estimator, make_estimator
from milkspec_models.model import Inputs, Model, Target
from milkspec_models.model.program import Program
from milkspec_models.model.stages import (
    LEAF,
    Apply,
    Clip,
    Derived,
    Kernel,
    Linear,
    Neighbours,
    Reduce,
    Scale,
)

BANDS = tuple(range(18))
DERIVED = Derived(np.array(WAVELENGTHS_NM, dtype=float))


def spectra(count=190, seed=0):
    """Rows of 18 bands, and six noisy targets on scales as far apart as density's and water's."""
    random = np.random.default_rng(seed)
    causes = random.normal(size=(count, 6))
    shapes = np.cos(np.outer(np.arange(6), np.linspace(0, 3, 18))) * 0.02
    rows = np.round(0.5 + causes @ shapes + random.normal(0, 0.002, (count, 18)), 4)
    signal = causes + 0.3 * np.roll(causes, 1, axis=1) ** 2 + random.normal(0, 0.2, (count, 6))
    return rows, signal * [0.8, 0.3, 0.5, 0.003, 0.05, 12] + [4, 3.2, 8.5, 1.03, -0.52, 20]


def as_model(program, values, rows, names=None, board="pi"):
    """Each value stands for its own interval too, and input 0 for the novelty."""
    program.outputs = (*(value for value in values for _ in range(3)), 0)
    names = names or [f"target_{i}" for i in range(len(values))]
    targets = tuple(Target(name, "screening", 1.0, "test") for name in names)
    wavelengths_nm = WAVELENGTHS_NM if program.inputs == 18 else range(400, 400 + program.inputs)
    return Model(Inputs("reflectance", tuple(wavelengths_nm)), targets, program, rows, board)


def add_estimator(program, estimator, reads):
    """Append a fitted estimator, and return the number of its value."""
    for stage in to_stages(estimator):
        reads = program.add(stage, reads)
    return reads[0]


class Fitted:
    """Estimators on the same features, and the model that should agree with them."""

    def __init__(self, estimators, features="fusion", count=190, fit=fit_estimator, targets=None):
        self.rows, labels = spectra(count)
        self.labels = labels[:, targets or range(len(estimators))]
        program = Program(18)
        made = () if features == "raw" else program.add(DERIVED, BANDS)
        self.reads = made if features == "derived" else BANDS + made
        self._features = Program(18, list(program.steps), self.reads)
        x = self._features.run(self.rows)
        self.estimators = [fit(e, x, y) for e, y in zip(estimators, self.labels.T, strict=True)]
        values = [add_estimator(program, estimator, self.reads) for estimator in self.estimators]
        self.model = as_model(program, values, self.rows)

    def errors(self, outputs, rows):
        """Of each row's values against the estimators', as shares of the targets' ranges."""
        x = self._features.run(rows)
        expected = np.column_stack([estimator.predict(x) for estimator in self.estimators])
        return np.abs(np.array(outputs)[:, :-1:3] - expected) / np.ptp(self.labels, axis=0)


@cache
def paper_learners(features):
    keys = {"rf": 8, "gb": 30, "ada": 25, "knn": None, "xgb": 60}
    return Fitted([make_estimator(key, trees) for key, trees in keys.items()], features)


def around_thresholds(model, splits=40):
    """Training rows that reach a split on a band, moved to either side of its threshold."""
    random = np.random.default_rng(1)
    rows = []
    for step in model.program.steps:
        trees = step.stage
        if not hasattr(trees, "roots"):
            continue
        x = model.program.trace(model.examples)[:, step.reads].astype(np.float32)
        for _ in range(splits):
            sample, node = random.integers(len(x)), random.choice(trees.roots)
            path = []
            while trees.feature[node] != LEAF:
                path.append(node)
                left = x[sample, trees.feature[node]] <= trees.value[node]
                node = node + 1 if left else trees.right[node]
            path = [node for node in path if step.reads[trees.feature[node]] < model.program.inputs]
            if not path:
                continue
            node = random.choice(path)
            at = trees.value[node]
            above = float(np.nextafter(np.float32(at), np.float32(np.inf)))
            halfway = (at + above) / 2
            for value in (
                at,
                np.nextafter(halfway, at),
                halfway,
                np.nextafter(halfway, above),
                above,
            ):
                rows.append(model.examples[sample].copy())
                rows[-1][step.reads[trees.feature[node]]] = value
    return np.array(rows)


@cache
def other_stages():
    """Every stage but trees and every formula, each with values among the outputs."""
    random = np.random.default_rng(2)
    rows, _ = spectra(40)
    rows[1] = rows[0]  # two stored points at distance zero
    program = Program(18)
    scaled = program.add(Scale(rows.mean(axis=0), 1 / rows.std(axis=0)), BANDS)
    clipped = program.add(Clip(np.full(18, -1.0), np.linspace(0.1, 2, 18)), scaled)
    weights = random.normal(size=(18, 3)) * (random.random((18, 3)) < 0.7) * [0.3, 0.3, 0]
    scores = program.add(Linear(weights, np.array([0.5, -0.5, 2.0])), clipped)
    values = [*scores, *program.add(DERIVED, BANDS)]
    for name in FUNCTIONS:
        values += program.add(Apply(name), scores[:2])
    for name in REDUCTIONS:
        values += program.add(Reduce(name), scores)
    points = program.trace(rows)[:, scaled]
    for name in KERNELS:
        kernel = Kernel(name, points, np.array([0.02, 0.3]), random.normal(size=(2, 40, 2)))
        values += program.add(kernel, scaled)
    values += program.add(Neighbours(rows, random.normal(size=(40, 2)), 5), BANDS)
    model = as_model(program, values, rows)
    program.outputs = (*values, 0)
    return model
