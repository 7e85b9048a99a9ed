"""Ridge regression from sums of products, with a prior variance for each group of columns.

The coefficients of group g have prior N(0, σ² τ_g S_g⁻¹). MacKay's update τ ← βᵀSβ / (σ² × degrees of freedom)
climbs the evidence. Charging a price for a group's first degree of freedom sends τ to zero unless the group's
squared z-score is above that price, so a group without an effect leaves the model.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leafbound.runtime.arrays import Floats, Ints
from leafbound.runtime.kernels import kernel

# Added to the diagonal in proportion, so that rounding cannot make a sum of squares indefinite.
_JITTER, _LEAST_DIAGONAL = 1e-11, 1e-12
# A group with fewer degrees of freedom than this leaves.
_LEAST_FREEDOM = 0.02


class Moments(NamedTuple):
    """Weighted sums of products of the columns, the first of which is constant, and the response."""

    gram: Floats  # (columns + 1, columns + 1), with the response last
    effective_size: float  # the number of independent rows that they are worth
    least_noise: float  # a lower bound on σ²

    def without(self, other: "Moments") -> "Moments":
        return Moments(self.gram - other.gram, self.effective_size - other.effective_size, self.least_noise)


class Prior(NamedTuple):
    group: Ints  # (columns,)
    variance: Floats  # τ: (groups,); 0 for a group that has left, and infinite for one without a penalty
    price: Floats  # (groups,)
    structure: Floats  # S of the last group, or empty. Every other S is the identity.

    @property
    def active(self) -> Ints:
        """The columns of the groups that have not left."""
        return np.flatnonzero(self.variance[self.group])

    @property
    def active_structure(self) -> Floats:
        return self.structure if self.variance[-1] else np.empty((0, 0))


class Posterior(NamedTuple):
    beta: Floats  # (the prior's columns,)
    with_extras: Floats  # (the moments' columns,): the mean if the further columns take part too


def posterior(moments: Moments, prior: Prior, extra_precision: float) -> Posterior:
    """The factor of the smaller model is the leading block of the larger one's, so both cost one factorisation."""
    columns, active = len(moments.gram) - 1, prior.active
    kept = np.append(active, np.arange(len(prior.group), columns))
    factor = _factor(moments, prior, kept, extra_precision)
    forward = lapack.dtrtrs(factor, moments.gram[-1, kept], lower=True)[0]
    both = np.column_stack([forward * (np.arange(len(kept)) < len(active)), forward])
    means = np.zeros((columns, 2))
    means[kept] = lapack.dtrtrs(factor, both, lower=True, trans=1)[0]
    return Posterior(means[: len(prior.group), 0], means[:, 1])


def learn_variances(moments: Moments, prior: Prior, rounds: int) -> Prior:
    """The prior after so many updates."""
    for _ in range(rounds):
        kept, structure = prior.active, prior.active_structure
        group, cross, start = prior.group[kept], moments.gram[-1, kept], len(kept) - len(structure)
        factor = _factor(moments, prior, kept, 0.0)
        beta = lapack.dpotrs(factor, cross, lower=True)[0]
        noise = max((moments.gram[-1, -1] - beta @ cross) / max(moments.effective_size - 1, 1), moments.least_noise)
        covariance = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]  # Only its lower triangle is filled.
        traces, sizes = covariance.diagonal().copy(), beta**2
        traces[start:] = (
            2 * np.einsum("ji,ij->i", covariance[start:, start:], structure) - traces[start:] * structure.diagonal()
        )
        sizes[start:] = beta[start:] * (structure @ beta[start:])
        freedom = np.bincount(group, 1 - traces / prior.variance[group], len(prior.variance))
        charged = np.maximum(freedom + (prior.price - 1) * np.minimum(freedom, 1), _LEAST_FREEDOM)
        variance = np.maximum(np.bincount(group, sizes, len(freedom)), 0) / (noise * charged)
        variance[(freedom < _LEAST_FREEDOM) | (variance < _LEAST_DIAGONAL)] = 0
        prior = prior._replace(variance=np.where(np.isinf(prior.variance), np.inf, variance))
    return prior


def cholesky(matrix: Floats) -> Floats:
    """The lower factor of a matrix that is positive semidefinite but for rounding."""
    padding = _JITTER * (np.abs(matrix.diagonal()) + _LEAST_DIAGONAL)
    while np.isfinite(padding).all():
        padded = matrix.copy()
        padded.flat[:: len(matrix) + 1] += padding
        factor, failed = lapack.dpotrf(padded.T, lower=True, overwrite_a=True)
        if not failed:
            return factor
        padding *= 100
    raise FloatingPointError("The smooth part's sums of products are not finite.")


def _factor(moments: Moments, prior: Prior, kept: Ints, extra_precision: float) -> Floats:
    """Of the posterior precision of the kept columns: the prior's active ones, and then any extras."""
    active, structure = prior.active, prior.active_structure
    precision = np.full(len(kept), extra_precision)
    precision[: len(active)] = 1 / prior.variance[prior.group[active]]
    matrix = np.empty((len(kept), len(kept)))
    _penalise(moments.gram, kept, precision, structure, len(active) - len(structure), matrix)
    return cholesky(matrix)


@kernel
def _penalise(gram: Floats, kept: Ints, precision: Floats, structure: Floats, start: int, matrix: Floats) -> None:
    for i in range(len(kept)):
        for j in range(len(kept)):
            matrix[i, j] = gram[np.uint64(kept[i]), np.uint64(kept[j])]
        if start <= i < start + len(structure):
            for j in range(len(structure)):
                matrix[i, np.uint64(start + j)] += precision[i] * structure[i - start, j]
        else:
            matrix[i, i] += precision[i]
