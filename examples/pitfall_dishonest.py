"""σ²/m needs leaves that were chosen without the responses that they average.

Here f = 0 and σ² = 1, so L = 0 and the whole bound is 1/m. scikit-learn's tree seeks out the cuts that part high
noise from low, and then reports that noise as signal. An honest tree makes such cuts too, but other rows fill them.
"""

import numpy as np
from picture import picture
from sklearn.tree import DecisionTreeRegressor

from leafbound import Holder, HonestForestRegressor, Noise

rng = np.random.default_rng(0)
queries, leaf_sizes = rng.random((500, 10)), np.array([5, 10, 20, 40, 80])


def predictions(tree, repeats=10):
    """The tree's predictions on new tables of pure noise. The truth is 0, so they are also its errors."""
    tables = ((rng.random((1000, 10)), rng.normal(size=1000)) for _ in range(repeats))
    return np.concatenate([tree.fit(X, y).predict(queries) for X, y in tables])


def honest_tree(m):
    stated = {"smoothness": Holder(0), "noise": Noise(1)}
    return HonestForestRegressor(1, min_samples_leaf=m, max_samples=1.0, partition="cart", random_state=0, **stated)


with picture() as (left, right):
    dishonest = {m: predictions(DecisionTreeRegressor(min_samples_leaf=m, random_state=0)) for m in leaf_sizes}
    honest = {m: predictions(honest_tree(m)) for m in leaf_sizes}
    for m in leaf_sizes:
        print(
            f"m = {m:2}: the risk is {m * np.mean(dishonest[m] ** 2):.2f} × σ²/m for scikit-learn's tree, "
            f"and {m * np.mean(honest[m] ** 2):.2f} × σ²/m for the honest tree"
        )

    right.loglog(leaf_sizes, 1 / leaf_sizes, color="C1", label="σ²/m")
    for errors, name, colour in ((dishonest, "scikit-learn's tree", "C3"), (honest, "honest tree", "C0")):
        left.hist(errors[20], np.linspace(-1.2, 1.2, 21), density=True, color=colour, alpha=0.5, label=name)
        right.loglog(leaf_sizes, [np.mean(errors[m] ** 2) for m in leaf_sizes], "o-", color=colour, label=name)
    left.set(title="Predictions of f = 0, with m = 20", xlabel="prediction", ylabel="density")
    right.set(title="Only the honest tree keeps the bound", xlabel="least rows in a leaf, m", ylabel="true risk")
    right.set_xticks(leaf_sizes, leaf_sizes)
    right.set_xticks([], minor=True)
    left.legend(loc="upper left")
    right.legend()
