"""The columns of the ridge: a constant, the additive terms, the kernel, and the tangents to the kernel's metric."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from leafbound.constants import smooth as C
from leafbound.learners.smooth.basis import Basis
from leafbound.learners.smooth.metric import NUGGET
from leafbound.learners.smooth.ridge import Prior
from leafbound.learners.smooth.similarity import gradients, similarities
from leafbound.learners.smooth.surface import Surface
from leafbound.learners.smooth.terms import Curve, Expansion, grid_of, sum_by_feature
from leafbound.runtime.arrays import Bools, Floats

# Past this many, the shared columns are replaced by their leading principal components.
_MOST_SHARED = 768
_ROWS_FOR_CENTRE = 4096
# The groups of columns: the constant, the shared terms, each own term, and last the kernel.
_SHARED, _FIRST_OWN = 1, 2


class FirstLook(NamedTuple):
    """The small fit that learned the metric."""

    free: Bools  # the entries of the projection that it learned
    landmarks: Floats
    alpha: Floats


class Kernel(NamedTuple):
    inputs: Expansion
    projection: Floats  # (inputs, rank)
    landmarks: Floats  # (landmarks, rank)
    pilot: FirstLook | None = None

    def columns(self, X: Floats) -> list[Floats]:
        """The similarities, and then the derivatives of the fit in each learned entry of the metric."""
        inputs = self.inputs(X)
        points = inputs @ self.projection
        if self.pilot is None:
            return [similarities(points, self.landmarks)]
        slopes = gradients(points, self.pilot.landmarks, self.pilot.alpha) * np.linalg.norm(self.projection, axis=0)
        which_input, which_axis = np.nonzero(self.pilot.free)
        return [similarities(points, self.landmarks), inputs[:, which_input] * slopes[:, which_axis]]


def choose_landmarks(points: Floats, precision: float) -> Floats:
    """The points, less those whose value the others predict more closely than data of this precision could tell."""
    tolerance = np.clip(1 / precision, 10 * NUGGET, 0.1)
    _, pivots, rank, _ = lapack.dpstrf(similarities(points, points), tol=tolerance, lower=True)
    return points[pivots[:rank] - 1]


@dataclass(frozen=True, eq=False)
class Design:
    shared: Expansion
    rotation: Floats | None  # (shared columns, components)
    own: Expansion
    kernel: Kernel | None = None

    def __call__(self, X: Floats) -> list[Floats]:
        """The columns, in blocks."""
        shared = self.shared(X) if self.rotation is None else self.shared(X) @ self.rotation
        return [np.ones((len(X), 1)), shared, self.own(X), *(self.kernel.columns(X) if self.kernel else [])]

    @property
    def shared_width(self) -> int:
        return self.shared.width if self.rotation is None else self.rotation.shape[1]

    def prior(self, price: float) -> Prior:
        """Where the search for the additive terms' variances starts."""
        own = np.repeat(np.arange(len(self.own.terms)), np.diff(self.own.column_bounds))
        group = np.concatenate([[0], np.full(self.shared_width, _SHARED), _FIRST_OWN + own])
        variance = np.array([np.inf, 1 / max(self.shared.width, 1), *[C.FIRST_VARIANCE] * len(self.own.terms)])
        prices = np.array([1, 1.0, *[price] * len(self.own.terms)])
        return Prior(group, variance, prices, np.empty((0, 0)))

    def keeping(self, prior: Prior) -> tuple["Design", Prior]:
        """Without the additive terms that have left the model."""
        own = Expansion([term for term, tau in zip(self.own.terms, prior.variance[_FIRST_OWN:], strict=True) if tau])
        design = replace(self, own=own) if prior.variance[_SHARED] else Design(Expansion([]), None, own)
        kept = (prior.variance > 0) | (np.arange(len(prior.variance)) == _SHARED)
        return design, design.prior(1)._replace(variance=prior.variance[kept], price=prior.price[kept])

    def with_kernel(self, kernel: Kernel, prior: Prior, variance: float) -> tuple["Design", Prior]:
        among = similarities(kernel.landmarks, kernel.landmarks) + NUGGET * np.eye(len(kernel.landmarks))
        group = np.append(prior.group, np.full(len(among), len(prior.variance)))
        joint = Prior(group, np.append(prior.variance, variance), np.append(prior.price, 1.0), among)
        return replace(self, kernel=kernel), joint

    def additive_terms(self, beta: Floats) -> list[Curve]:
        """Each feature's additive effect under each column of coefficients."""
        _, shared, own, _ = np.split(beta, np.cumsum([1, self.shared_width, self.own.width]))
        shared = shared if self.rotation is None else self.rotation @ shared
        return sum_by_feature(self.shared.times(shared) + self.own.times(own))

    def surface(self, beta: Floats, X: Floats) -> Surface:
        """The function with these (columns, fits) coefficients, its terms centred on the leading rows of X."""
        fits, kernel = beta.shape[1], self.kernel
        landmarks = kernel.landmarks if kernel else np.empty((0, 0))
        rank = landmarks.shape[1]
        terms = [term._replace(values=term.values @ np.eye(fits, fits + rank)) for term in self.additive_terms(beta)]
        if kernel:
            placed = kernel.inputs.times(kernel.projection @ np.eye(rank, fits + rank, fits))
            terms = sum_by_feature(terms + [term for term in placed if term.values.any()])
        means = np.array([term.mean(X[:_ROWS_FOR_CENTRE]) for term in terms]).reshape(len(terms), fits + rank)
        centred = [term.values - mean for term, mean in zip(terms, means, strict=True)]
        values, centre = np.concatenate([np.empty((0, fits + rank)), *centred]), means.sum(axis=0)
        return Surface(
            *grid_of(terms),
            intercept=beta[0] + centre[:fits],
            additive=values[:, :fits].T.copy(),
            coordinates=values[:, fits:].copy(),
            landmarks=(landmarks - centre[fits:]).T.copy(),
            alpha=beta[len(beta) - len(landmarks) :].T.copy(),
        )


def additive_design(bases: list[Basis], X: Floats) -> Design:
    shared, rotation = Expansion([basis.shared for basis in bases]), None
    if shared.width > min(_MOST_SHARED, 2 * len(X)):
        rotation = np.linalg.qr(shared(X[:_MOST_SHARED]).T)[0]
    return Design(shared, rotation, Expansion([term for basis in bases for term in basis.own]))
