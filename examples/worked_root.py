"""A rough function in four dimensions: f(x) = √x₁, with β = ½, L = 1 and σ² = 4.

Spread n = q⁵ rows evenly over q⁴ cubes. Then δ = 2/q and m = q, so the bound is 6/q = 6/n^(1/5).
"""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor, rates
from leafbound.studies import PROBLEMS

root, rng = PROBLEMS["root"], np.random.default_rng(0)
queries, _ = root.sample(2000, rng)


def histogram(q):
    """One tree of q⁴ cubes, with q rows in a line along x₁ in each."""
    shape = np.array([q**2, q, q, q])
    X = (np.indices(shape).reshape(4, -1).T + 0.5) / shape
    y = root.f(X) + rng.normal(0, 2, len(X))
    return HonestForestRegressor(1, partition=Grid(q, shift=False), **root.statements).fit(X, y)


with picture() as (left, right):
    sides, bound, risk = np.array([3, 4, 6, 8]), [], []
    for q in sides:
        local = histogram(q).localize(queries)
        bound.append(local.leaf_bound.max())
        risk.append(np.mean((local.prediction - root.f(queries)) ** 2))
        print(f"q = {q}, n = {q**5}: leaf bound {bound[-1]:.4f}, 6/q = {6 / q:.4f}, true risk {risk[-1]:.4f}")
    left.loglog(sides**5, bound, "o-", color="C1", label="leaf bound, $6n^{-1/5}$")
    left.loglog(sides**5, risk, "o-", color="C0", label="true risk")
    left.set(title="135 times the rows, for 3/8 of the bound", xlabel="training rows", ylabel="mean squared error")
    left.set_yticks([0.5, 1, 2], ["0.5", "1", "2"])
    left.set_yticks([], minor=True)
    left.legend()

    features = np.arange(1, 7)
    for beta, colour in ((0.5, "C1"), (1, "C0")):
        factor = [2 ** (1 / rates.minimax_exponent(beta, d)) for d in features]
        right.semilogy(features, factor, "o-", color=colour, label=f"β = {beta}")
    print(f"Halving the bound takes {2 ** (1 / root.exponent):.0f} times the rows.")
    right.annotate("this example", (4, 32), (2.4, 60), arrowprops={"arrowstyle": "->", "shrinkB": 5})
    right.set(title="The price of halving the bound", xlabel="features", ylabel="times the rows")
    right.set_yticks(2 ** np.arange(1, 8), 2 ** np.arange(1, 8))
    right.set_yticks([], minor=True)
    right.legend()
