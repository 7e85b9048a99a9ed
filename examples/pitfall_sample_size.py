"""A leaf's variance is σ²/m, where m counts the rows that it averages. The table's n does not enter.

Here f = 0 and σ² = 1, so all error is variance. The table grows 64-fold while the leaves keep their 16 rows.
"""

import numpy as np
from picture import picture

from leafbound import Grid, HonestForestRegressor

rng, m, z = np.random.default_rng(0), 16, 1.96

with picture() as (left, right):
    sizes, table = 256 * 4 ** np.arange(4), []
    for n in sizes:
        X, Y = (np.arange(n)[:, None] + 0.5) / n, rng.normal(size=(n, 30))  # 30 repeats, one in each column
        tree = HonestForestRegressor(1, partition=Grid(n // m, shift=False), domain=(0, 1)).fit(X, Y)
        error = tree.predict(X[::m])
        table.append((np.mean(error**2), np.mean(abs(error) < z / m**0.5), np.mean(abs(error) < z / n**0.5)))
        print("n = {:5}: variance {:.4f}; ±1.96σ/√m covers {:.0%}, ±1.96σ/√n covers {:.0%}".format(n, *table[-1]))

    variance, by_leaf, by_table = np.transpose(table)
    left.loglog(sizes, np.full(len(sizes), 1 / m), color="C1", label="σ²/m")
    left.loglog(sizes, variance, "o", color="C0", label="true variance")
    left.loglog(sizes, 1 / sizes, "--", color="C3", label="σ²/n")
    left.set(title="More rows, the same leaves", xlabel="training rows", ylabel="variance of a prediction")
    left.legend()

    right.semilogx(sizes, 100 * by_leaf, "o-", color="C1", label="±1.96σ/√m")
    right.semilogx(sizes, 100 * by_table, "o--", color="C3", label="±1.96σ/√n")
    right.set(title="Two 95% intervals", xlabel="training rows", ylabel="coverage (%)", ylim=(0, 100))
    right.legend(loc="center right")
