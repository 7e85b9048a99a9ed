"""Improves on a plain forest with local slopes and boosting, and blends the three by out-of-bag error."""

from dataclasses import fields
from itertools import combinations

import numpy as np

from leafbound.inference.blend import BlendedModel
from leafbound.inference.chains import disagreement
from leafbound.inference.local_linear import LocalLinear
from leafbound.inference.model import Model
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Grower
from leafbound.tuning.boosting import CHAINS, boost
from leafbound.tuning.slopes import choose_slopes

_MOST_ROWS = 50_000
# A further part must lower the summed squared error by this many noise variances.
_PART_PRICE = 2.0
# Chains try half the features at a node, which spreads their steps over more of them.
_CHAIN_FEATURES = 0.5


def improve(plain: Model, grower: Grower, boosting: bool) -> BlendedModel:
    """Add a local linear part and, if asked, a boosted one. A part that does not help is dropped."""
    sample, fit, plan = plain.sample, plain.fits[0], plain.plan
    queries = sample.leading(_MOST_ROWS)
    y = fit.y[: queries.size]
    slopes = choose_slopes(grower, fit.y, fit.gains, plan, plain.forest.tree_count)
    boosted = boost(grower, fit.y, plan.feature_share * _CHAIN_FEATURES) if boosting else None

    errors, parts, chain_noise = np.zeros((len(y), 3)), [0], 0.0
    errors[:, 0] = fit.predict(queries) - y
    if slopes:
        errors[:, 1] = LocalLinear(slopes, sample, fit.y).predict(queries) - y
        parts.append(1)
    if boosted:
        held_out, variance, _ = disagreement(boosted.fitted[: queries.size], sample, queries)
        errors[:, 2] = held_out - y
        # One chain predicts a training row, but their mean will predict new ones, without this much noise.
        chain_noise = float(sample.mean(variance)) * (1 - 1 / CHAINS)
        parts.append(2)
    gram = sample.mean(errors[:, :, None] * errors[:, None, :])
    gram[2, 2] -= min(chain_noise, gram[2, 2] / 2)
    shares = _best_shares(gram, parts, price=_PART_PRICE / min(sample.unit_count, len(y)))
    chains = boosted.chains if boosted and shares[2] else ()
    kept = {field.name: getattr(plain, field.name) for field in fields(Model)}
    return BlendedModel(**kept, slopes=slopes if shares[1] else None, chains=chains, shares=shares)


def _best_shares(gram: Floats, parts: list[int], price: float) -> Floats:
    """The shares a ≥ 0, summing to one, that minimise aᵀ·gram·a × (1 + price × the number of parts)."""
    best, lowest = np.eye(3)[0], gram[0, 0] * (1 + price)
    for count in range(1, len(parts) + 1):
        for chosen in map(list, combinations(parts, count)):
            solution = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], np.ones(count))[0]
            if solution.min() > 0:
                shares = np.zeros(3)
                shares[chosen] = solution / solution.sum()
                if (error := shares @ gram @ shares * (1 + price * count)) < lowest:
                    best, lowest = shares, error
    return best
