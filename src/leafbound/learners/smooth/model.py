"""The fitted smooth part, and its answers on the scale of y."""

from dataclasses import dataclass

import numpy as np

from leafbound.learners.links import Link
from leafbound.learners.smooth.surface import Surface
from leafbound.runtime.arrays import Floats
from leafbound.runtime.blas import one_blas_thread
from leafbound.runtime.threads import run_all

_BLOCK = 4096
# Contributions hold a value for each query, feature and axis.
_CELLS_FOR_CONTRIBUTIONS = 1 << 17


@dataclass(frozen=True, eq=False)
class SmoothFit:
    """One surface for each output. Two classes share one, which is the log odds of the second."""

    link: Link
    surfaces: tuple[Surface, ...]
    limits: Floats  # (2, surfaces): the lowest and the highest margin
    metric_deviation: Floats  # (surfaces,): the margin's typical error from the metric, which the folds share
    out_of_bag: Floats  # (rows, outputs)

    def predict(self, X: Floats) -> Floats:
        """The mean of y: (queries, outputs)."""
        if len(X) > _BLOCK:
            return np.concatenate(run_all(self.predict, _pieces(X, _BLOCK)))
        return self.mean(self._margins(X, 1)[:, 0])

    def mean_and_variance(self, X: Floats) -> tuple[Floats, Floats]:
        """`predict`, and the jackknife's estimate of its variance over the folds."""
        margins = self._margins(X, len(self.surfaces[0].intercept))
        whole, folds = margins[:, :1], self.mean(margins[:, 1:])
        steps, count = np.diag(self.metric_deviation), folds.shape[1]
        by_metric = (self.mean(whole + steps) - self.mean(whole - steps)) / 2
        folds -= np.einsum("qfo->qo", folds)[:, None] / count
        variance = (1 - 1 / count) * np.einsum("qfo,qfo->qo", folds, folds) + (by_metric**2).sum(axis=1)
        return self.mean(whole[:, 0]), variance

    @property
    def baseline(self) -> Floats:
        """The prediction where every term is at its mean: (outputs,)."""
        return self.mean(self._start)

    def contributions(self, X: Floats) -> Floats:
        """Moves that add up to the prediction less the baseline: (queries, features, outputs)."""
        with one_blas_thread:
            size = int(np.clip(_CELLS_FOR_CONTRIBUTIONS // X.shape[1], 1, _BLOCK))
            return np.concatenate(run_all(self._contributions, _pieces(X, size)))

    def mean(self, margins: Floats) -> Floats:
        """From the surfaces' values, on the last axis, to the outputs."""
        return self.link.mean(self._for_link(self._limited(margins)))

    def _margins(self, X: Floats, fits: int) -> Floats:
        if len(self.surfaces) == 1:
            return self.surfaces[0](X, fits)[:, :, None]
        return np.stack([surface(X, fits) for surface in self.surfaces], axis=-1)

    def _limited(self, margins: Floats) -> Floats:
        return np.minimum(np.maximum(margins, self.limits[0]), self.limits[1])

    def _for_link(self, margins: Floats) -> Floats:
        return margins * [0, 1] if self.link is Link.SOFTMAX and len(self.surfaces) == 1 else margins

    @property
    def _start(self) -> Floats:
        return np.array([surface.baseline for surface in self.surfaces])

    def _contributions(self, X: Floats) -> Floats:
        moves = np.stack([surface.contributions(X) for surface in self.surfaces], axis=-1)
        start, end = (self._for_link(self._limited(eta)) for eta in (self._start, self._margins(X, 1)))
        # The limits bend each margin alone, so its moves are all scaled by one secant.
        total = moves.sum(axis=1, keepdims=True)
        secant = np.divide(end - start, total, out=np.zeros(end.shape), where=total != 0)
        return self.link.moves_of_mean(start, moves * secant)


def _pieces(X: Floats, size: int) -> list[Floats]:
    return [X[start : start + size] for start in range(0, max(len(X), 1), size)]
