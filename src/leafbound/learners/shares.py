"""The candidates' shares of a blend, from their out-of-bag errors.

Least squares alone follows the noise in those errors. So the shares a ≥ 0, which sum to one, minimise

    aᵀGa + s²·(pull·‖a − a₀‖² + price × the number of parts − aᵀh)

Here G holds the errors' mean products, s² is the noise variance over the number of units, h holds any head
starts, and a₀ falls exponentially with each candidate's own error.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import softmax

from leafbound.constants.models import PART_PRICE, SHARE_PULL, SHARE_TEMPERATURE
from leafbound.estimands.estimand import Estimand
from leafbound.learners.part import Part
from leafbound.runtime.arrays import Floats


def choose_shares(estimand: Estimand, fits: Sequence[Floats], kinds: Sequence[type[Part]]) -> Floats:
    """From each candidate's out-of-bag fit to the same leading rows. Of candidates that tie, the last wins."""
    sample, variance = estimand.sample, estimand.sample.y_variance
    if len(fits) == 1 or not variance.any():
        return np.eye(len(fits))[-1]
    # Outputs count alike, whatever their units, unless they share them.
    scale = np.sqrt(variance.sum() if estimand.is_probability else np.where(variance > 0, variance, np.inf))
    errors = np.stack([estimand.residuals(fit) / scale for fit in fits], axis=-1)
    gram = sample.mean(np.einsum("roa,rob->rab", errors, errors))
    # Only the noise at the rows where the candidates disagree can sway the shares.
    noise, disagreement = (errors @ _minimise(gram, 0)) ** 2, errors.var(axis=-1)
    swaying = sample.mean(noise * disagreement).sum()
    if not swaying > 0:
        return _minimise(gram, 0)
    unit = swaying / sample.mean(disagreement).sum() / min(sample.unit_count, len(errors))
    head_starts = np.array([kind.head_start for kind in kinds])
    gram += unit * (head_starts.max() - (head_starts[:, None] + head_starts) / 2)
    prior = softmax(-gram.diagonal() / (SHARE_TEMPERATURE * unit) - np.log([kinds.count(kind) for kind in kinds]))
    from_prior = np.eye(len(gram)) - prior[:, None]
    return _minimise(gram + SHARE_PULL * unit * from_prior.T @ from_prior, PART_PRICE * unit)


def _minimise(form: Floats, price: float) -> Floats:
    """The shares with the least aᵀ·form·a + price × the number of parts."""
    best, lowest = np.eye(len(form))[-1], form[-1, -1] + price
    for count in range(1, len(form) + 1):
        for chosen in map(list, combinations(range(len(form)), count)):
            solution = np.linalg.lstsq(form[np.ix_(chosen, chosen)], np.ones(count))[0] if count > 1 else np.ones(1)
            if solution.min() > 0:
                shares = np.zeros(len(form))
                shares[chosen] = solution / solution.sum()
                if (error := shares @ form @ shares + price * count) < lowest:
                    best, lowest = shares, error
    return best
