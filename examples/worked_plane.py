"""A plane over the unit square: f(x) = x₁ + x₂, with L = √2 and σ² = 1.

Spread n = q⁴ rows evenly over q² square cells. Then δ = √2/q and m = q², so the bound is 5/q² = 5/√n.
"""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor
from leafbound.studies import PROBLEMS, rate_study

plane, rng = PROBLEMS["plane"], np.random.default_rng(0)


def histogram(q):
    """One tree of q × q cells, fitted to a lattice of q⁴ rows."""
    X = (np.indices((q**2, q**2)).reshape(2, -1).T + 0.5) / q**2
    y = plane.f(X) + rng.normal(size=len(X))
    return X, HonestForestRegressor(1, partition=Grid(q, shift=False), **plane.statements).fit(X, y)


with picture() as (left, right):
    for q in (2, 4, 8):
        X, tree = histogram(q)
        print(f"q = {q}, n = {len(X)}: leaf bound {tree.localize(X).leaf_bound.max():.4f}, 5/q² = {5 / q**2:.4f}")

    X, tree = histogram(4)
    cells = left.imshow(tree.predict(X).reshape(16, 16).T, extent=(0, 1, 0, 1), origin="lower", cmap="Blues")
    left.plot(*X.T, "k.", markersize=1.5)
    left.figure.colorbar(cells, label="leaf mean")
    left.set(title="16 cells of 16 rows", xlabel="$x_1$", ylabel="$x_2$")

    # Random rows, and a forest of shifted grids that chooses its own scale.
    forest = HonestForestRegressor(30, partition="grid", **plane.statements)
    study = rate_study(plane, forest, sizes=(256, 1024, 4096, 16384), repeats=5, random_state=rng)
    print(f"\n{study}")
    study.plot(right).set_title("A forest on random rows")
