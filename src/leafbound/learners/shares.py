"""The candidates' shares of a blend, from their out-of-bag errors.

Least squares alone follows the noise in those errors. So the shares a ≥ 0, which sum to one, minimise

    aᵀGa + s²·(pull·‖a − a₀‖² + price × the number of parts)

Here G holds the errors' mean products, s² is the noise variance over the number of units, and a₀ falls
exponentially with each candidate's own error.
"""

from itertools import combinations

import numpy as np
from scipy.special import softmax

from leafbound.constants.models import PART_PRICE, SHARE_PULL, SHARE_TEMPERATURE
from leafbound.learners.part import Contest
from leafbound.runtime.arrays import Floats


def choose_shares(contest: Contest) -> Floats:
    """Of candidates that tie, the last wins."""
    sample, candidates = contest.sample, contest.candidates
    last = np.eye(len(candidates))[-1]
    if len(candidates) == 1 or not sample.y_variance.any():
        return last
    scale = np.sqrt(sample.y_variance.sum())
    errors = np.stack([contest.errors(candidate) / scale for candidate in candidates], axis=-1)
    gram = sample.mean(np.einsum("roa,rob->rab", errors, errors))
    # Only the noise at the rows where the candidates disagree can sway the shares.
    noise, disagreement = (errors @ _minimise(gram, 0)) ** 2, errors.var(axis=-1)
    swaying = sample.mean(noise * disagreement).sum()
    if not swaying > 0:
        return _minimise(gram, 0)
    unit = swaying / sample.mean(disagreement).sum() / min(sample.unit_count, len(errors))
    tags = [candidate.part.tag for candidate in candidates]
    prior = softmax(-gram.diagonal() / (SHARE_TEMPERATURE * unit) - np.log([tags.count(tag) for tag in tags]))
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
