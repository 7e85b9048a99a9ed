"""Small studies whose true effect is known."""

import numpy as np
import pandas as pd
from scipy.special import expit

from leafbound import CausalForest


def observational(seed=0, rows=600, effect=lambda X: 2.0 * (X.a > 0.5), chance=lambda X: expit(3 * X.b - 1.5)):
    """The features, outcome and treatment. `b` moves both of those."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["a", "b", "c"])
    w = 1 * (rng.random(rows) < np.asarray(chance(X)))
    return X, np.asarray(3 * X.b + w * effect(X) + rng.normal(size=rows)), w


def causal(*data, seed=0, **keywords):
    return CausalForest(20, n_jobs=1, random_state=seed).fit(*data, **keywords)


def covered(limits, truth):
    return np.mean((limits[:, 0] <= truth) & (truth <= limits[:, 1]))


def holds(answer, truth):
    return bool(np.all((answer.lower <= truth) & (truth <= answer.upper)))
