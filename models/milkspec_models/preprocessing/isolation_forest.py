"""scikit-learn's IsolationForest with seed 42, without the overhead that is most of its time.

Contamination only places a threshold on the scores, so one forest serves them all.
"""

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.random import sample_without_replacement

from milkspec_models.arrays import Floats

_SEED = 42
_SEED_LIMIT = np.iinfo(np.int32).max
_MAX_SAMPLES = 256  # that one tree sees


def isolation_scores(rows: Floats, trees: int) -> Floats:
    """`IsolationForest(trees).fit(rows).score_samples(rows)`, to the last bit."""
    x = np.ascontiguousarray(rows, dtype=np.float32)
    (samples, features), seen = x.shape, min(len(x), _MAX_SAMPLES)
    random = np.random.RandomState(_SEED)
    noise = random.uniform(size=samples)  # a tree needs a target, though it splits at random
    random.seed(_SEED)
    seeds = random.randint(_SEED_LIMIT, size=trees)
    depth = int(np.ceil(np.log2(seen)))
    tree = ExtraTreeRegressor(max_features=1, max_depth=depth, random_state=random)
    unbuilt, depths, weights = _usual_depths(seen), np.zeros(samples), None
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for seed in seeds:
            if seen < samples:
                random.seed(seed)
                # The forest shuffles its features first, which moves the generator on.
                sample_without_replacement(features, features, random_state=random)
                drawn = sample_without_replacement(samples, seen, random_state=random)
                weights = np.bincount(drawn, minlength=samples).astype(float)
            random.seed(seed)
            random.seed(random.randint(_SEED_LIMIT))
            grown = tree.fit(x, noise, sample_weight=weights, check_input=False).tree_
            paths = grown.compute_node_depths() + unbuilt[grown.n_node_samples] - 1.0
            depths += paths[grown.apply(x)]
    return np.asarray(-(2 ** -(depths / (trees * unbuilt[seen]))))


def is_outlier(scores: Floats, contamination: float) -> NDArray[np.bool_]:
    return np.asarray(scores < np.percentile(scores, 100.0 * contamination))


def _usual_depths(most: int) -> Floats:
    """By size of leaf, how much deeper it would have grown (Liu, Ting and Zhou, 2008, eq. 1)."""
    sizes = np.arange(3, most + 1)
    deeper = 2.0 * (np.log(sizes - 1.0) + np.euler_gamma) - 2.0 * (sizes - 1.0) / sizes
    return np.concatenate([[0.0, 0.0, 1.0], deeper])
