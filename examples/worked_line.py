"""When approximation is the bottleneck: f(x) = 2x, with L = 2 and σ² = 3.

Cells of width n^(−1/6) that hold n^(2/3) rows or more give the bound 4/n^(1/3) + 3/n^(2/3). The first term sets the
rate, and fuller leaves cannot change it. Narrower ones can: the best scale reaches 2/3.
"""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor, rates
from leafbound.studies import PROBLEMS, rate_study

line, sizes = PROBLEMS["line"], np.arange(2, 7) ** 6


def histograms(power):
    """For each n, one tree with n^power cells."""
    return lambda n: HonestForestRegressor(1, partition=Grid(round(n**power), shift=False), **line.statements)


with picture() as panels:
    for n in (64, 10**6):
        bound = rates.risk_bound(L=2, beta=1, diameter=n ** (-1 / 6), noise_variance=3, occupancy=n ** (2 / 3))
        print(f"n = {n}: {bound}")
    print(f"Exponent {rates.risk_exponent(1 / 3, 2 / 3):.3f}, limited by {rates.limiting_term(1 / 3, 2 / 3)}")

    for ax, root in zip(panels, (6, 3), strict=True):
        study = rate_study(line, histograms(1 / root), sizes=sizes, repeats=6, random_state=0)
        print(f"\nCells of width n^(-1/{root})\n{study}")
        study.plot(ax).set_title(f"Cells of width $n^{{-1/{root}}}$")
        ax.set_xticks(sizes[::2], [f"{n:,}" for n in sizes[::2]])
        ax.set_ylim(1e-4, 2)
