"""Averaging B trees does not divide the variance by B, because the trees average the same responses.

With σ² = 1 a forest's variance is exactly Σw². Shifted grids of width h tend to a triangular kernel, for which that
is (2/3)/(nh): two thirds of one tree's, however many trees there are.
"""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor

n, cells = 2000, 10
X, y = (np.arange(n)[:, None] + 0.5) / n, np.random.default_rng(0).normal(size=n)
queries = np.linspace(0.2, 0.8, 61)[:, None]
one_tree = cells / n

with picture() as (left, right):
    counts, variance = 2 ** np.arange(10), []
    for trees in counts:
        forest = HonestForestRegressor(trees, partition=Grid(cells), domain=(0, 1), random_state=0).fit(X, y)
        weights = forest.weights(queries).toarray()
        variance.append((weights**2).sum(axis=1).mean())
        print(f"{trees:3} trees: variance {variance[-1]:.5f}, {variance[-1] / one_tree:.2f} of one tree's")
        if trees in (1, 4, 512):
            colour = {1: "0.75", 4: "0.4", 512: "C0"}[trees]
            left.plot(X, weights[len(queries) // 2], color=colour, label=f"B = {trees}")
    left.set(title="The weights of the query x = 0.5", xlabel="row's x", ylabel="weight", xlim=(0.35, 0.65))
    left.legend()

    right.loglog(counts, np.full(len(counts), one_tree), color="C1", label="σ²/m")
    right.loglog(counts, variance, "o-", color="C0", label="true variance")
    right.loglog(counts, one_tree / counts, "--", color="C3", label="σ²/(mB)")
    right.set(title="The variance levels off", xlabel="trees, B", ylabel="variance of a prediction")
    right.legend()
