"""A small diameter is half of a bound. Narrow cells hold few rows, and their means are noisy."""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor
from leafbound.studies import PROBLEMS

line, rng = PROBLEMS["line"], np.random.default_rng(0)
X = (np.arange(1024)[:, None] + 0.5) / 1024
y = line.f(X) + rng.normal(0, line.noise.max_sd, len(X))

with picture() as (left, right):
    cells, table = 2 ** np.arange(1, 9), []
    for q in cells:
        tree = HonestForestRegressor(1, partition=Grid(q, shift=False), **line.statements).fit(X, y)
        local, weights = tree.localize(X), tree.weights(X)
        bias, variance = weights @ line.f(X) - line.f(X), line.noise.max_sd**2 * (weights**2).sum(axis=1)
        risk = np.mean(bias**2 + variance)
        table.append((risk, (line.smoothness.L * local.diameter.max()) ** 2, local.leaf_bound.max()))
        print("{:3} cells: true risk {:.4f}, L²δ² = {:.5f}, L²δ² + σ²/m = {:.4f}".format(q, *table[-1]))
        if q in (8, 256):
            style = {"color": "C0", "zorder": 3} if q == 8 else {"color": "0.75", "linewidth": 0.8}
            left.plot(X, local.prediction, label=f"{q} cells", **style)
    left.plot(X, line.f(X), "k--", linewidth=1, zorder=4, label="f")
    left.set(title="Narrower is not closer", xlabel="x", ylabel="prediction", ylim=(-2.8, 4.5))
    left.legend(ncols=3, loc="lower right")

    risk, approximation, bound = np.transpose(table)
    right.loglog(cells, bound, color="C1", label="L²δ² + σ²/m")
    right.loglog(cells, risk, "o-", color="C0", label="true risk")
    right.loglog(cells, approximation, "--", color="C3", label="L²δ² alone")
    right.set(title="The diameter term alone is no bound", xlabel="cells", ylabel="mean squared error")
    right.set_xticks(cells, cells)
    right.set_xticks([], minor=True)
    right.legend()
