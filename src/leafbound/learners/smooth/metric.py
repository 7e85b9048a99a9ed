"""Learns the kernel's metric: the projection L that turns a row of inputs x into the point z = xL.

L climbs the evidence of a small model: a few given columns, and a kernel ridge on a few landmarks. It is first
diagonal, then full if that pays. Inputs and directions that do not earn their price are dropped.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize

from leafbound.constants import smooth as C
from leafbound.learners.smooth.ridge import cholesky
from leafbound.learners.smooth.similarity import similarities
from leafbound.runtime.arrays import Bools, Floats

NUGGET = 1e-7
_LOG_VARIANCE_RANGE = (-10.0, 16.0)


class LearnedMetric(NamedTuple):
    projection: Floats  # L: (inputs, rank)
    free: Bools  # the entries of L that are learned; the others are zero
    log_variance: float  # of the kernel's prior, in units of the noise
    loss: float = np.inf  # minus the log evidence


class Evidence:
    """The marginal likelihood of y = given·γ + Σ α k(z, c) + noise, with the size of the noise profiled out."""

    def __init__(
        self, inputs: Floats, given: Floats, y: Floats, weight: Floats, count: float, least_noise: float
    ) -> None:
        self.inputs, self.count, self.least_noise = inputs, count, least_noise
        self.landmarks = inputs[:: -(-len(y) // C.METRIC_LANDMARKS)]
        self.root = np.sqrt(weight)[:, None]
        self.y = y * self.root[:, 0]
        self.given = given.shape[1]
        self.design = np.hstack([given * self.root, np.zeros((len(y), len(self.landmarks)))])

    def without_kernel(self) -> float:
        given = self.design[:, : self.given]
        return self._solve(given, np.eye(self.given))[0]

    def loss(self, metric: LearnedMetric) -> float:
        return self._forward(metric)[0]

    def fit(self, metric: LearnedMetric) -> tuple[Floats, Floats]:
        """α, and the fitted values."""
        beta = self._forward(metric)[2]
        return beta[self.given :], self.design @ beta / self.root[:, 0]

    def loss_and_gradient(self, metric: LearnedMetric) -> tuple[float, Floats, float]:
        """The loss, and its derivatives in the projection and in the log variance."""
        loss, factor, beta, noise, across, among = self._forward(metric)
        kernel, precision = slice(self.given, None), np.exp(-metric.log_variance)
        covariance, alpha = _inverse(factor)[:, kernel], beta[kernel]
        # The derivative in the kernel's columns is design·covariance - residual·αᵀ/σ².
        by_across = self.design @ covariance
        blas.dger(-1 / noise, alpha, self.y - self.design @ beta, a=by_across.T, overwrite_a=True)
        by_across *= self.design[:, kernel]
        by_across *= across
        by_among = ((covariance[kernel] + np.outer(alpha, alpha / noise)) * precision - _inverse(cholesky(among))) / 2
        scatter = _scatter(self.inputs, self.landmarks, by_across)
        scatter += _scatter(self.landmarks, self.landmarks, by_among * among**2)
        return loss, -2 * scatter @ metric.projection, -float(np.vdot(by_among, among))

    def _forward(self, metric: LearnedMetric) -> tuple[float, Floats, Floats, float, Floats, Floats]:
        centres = self.landmarks @ metric.projection
        across = similarities(self.inputs @ metric.projection, centres)
        among = similarities(centres, centres) + NUGGET * np.eye(len(centres))
        np.multiply(across, self.root, out=self.design[:, self.given :])
        penalty = np.eye(self.design.shape[1])
        penalty[self.given :, self.given :] = among * np.exp(-metric.log_variance)
        return *self._solve(self.design, penalty), across, among

    def _solve(self, design: Floats, penalty: Floats) -> tuple[float, Floats, Floats, float]:
        factor, cross, total = cholesky(design.T @ design + penalty), self.y @ design, self.y @ self.y
        beta = lapack.dpotrs(factor, cross, lower=True)[0]
        residual = total - beta @ cross
        noise = max(residual / self.count, self.least_noise)
        occam = np.log(factor.diagonal()).sum() - np.log(cholesky(penalty).diagonal()).sum()
        return (self.count * np.log(noise) + residual / noise) / 2 + occam, factor, beta, noise


def _inverse(factor: Floats) -> Floats:
    """The inverse of the matrix that has this Cholesky factor."""
    root = lapack.dtrtri(factor, lower=True)[0]
    return root.T @ root


def _scatter(rows: Floats, landmarks: Floats, weight: Floats) -> Floats:
    """Σ weight[i, l] (x_i - c_l)(x_i - c_l)ᵀ."""
    sums = weight @ np.column_stack([landmarks, np.ones(len(landmarks))])
    cross = rows.T @ sums[:, :-1]
    return (rows.T * sums[:, -1]) @ rows + (landmarks.T * weight.sum(axis=0)) @ landmarks - cross - cross.T


def learn_metric(evidence: Evidence, scales: Floats) -> LearnedMetric | None:
    """Starts from a diagonal metric with these scales. None if no kernel earns its price."""
    baseline = evidence.without_kernel()
    diagonal = _climb(evidence, LearnedMetric(np.diag(scales), np.eye(len(scales), dtype=bool), 0.0), C.METRIC_STEPS)
    if diagonal.loss > baseline - C.KERNEL_PRICE:
        return None
    best = diagonal = _prune(evidence, diagonal, C.INPUT_PRICE)
    used = diagonal.free.any(axis=1)
    if used.sum() > 1:
        full = _climb(evidence, diagonal._replace(free=np.outer(used, np.ones(used.sum(), bool))), C.METRIC_STEPS // 3)
        if diagonal.loss - full.loss > C.ENTRY_PRICE * used.sum() * (used.sum() - 1) / 4:
            full = _principal_axes(_climb(evidence, full, C.METRIC_STEPS))
            full = _climb(evidence, _prune(evidence, full, C.ENTRY_PRICE * used.sum()), C.METRIC_STEPS // 2)
            best = min(diagonal, full, key=_priced)
    return best if _priced(best) < baseline - C.KERNEL_PRICE else None


def _priced(metric: LearnedMetric) -> float:
    """Turning the axes changes no distance, so that many entries of a full metric are free of charge."""
    inputs, rank = metric.free.any(axis=1).sum(), metric.free.shape[1]
    entries = max(metric.free.sum() - rank * (rank - 1) // 2 - inputs, 0)
    return float(metric.loss + C.INPUT_PRICE * inputs + C.ENTRY_PRICE * entries)


def _climb(evidence: Evidence, start: LearnedMetric, steps: int) -> LearnedMetric:
    """The best metric that a quasi-Newton search meets in so many evaluations."""
    met = []
    # The search's first step has length one, which should change the metric by only a part of itself.
    unit = np.linalg.norm(start.projection) / 3

    def objective(parameters: Floats) -> tuple[float, Floats]:
        projection = np.zeros(start.free.shape)
        projection[start.free] = unit * parameters[:-1]
        metric = LearnedMetric(projection, start.free, float(np.clip(parameters[-1], *_LOG_VARIANCE_RANGE)))
        loss, by_projection, by_variance = evidence.loss_and_gradient(metric)
        met.append(metric._replace(loss=loss))
        if len(met) >= steps or _has_stalled([metric.loss for metric in met]):
            raise StopIteration
        return loss, np.append(unit * by_projection[start.free], by_variance * (metric.log_variance == parameters[-1]))

    with suppress(StopIteration):
        first = np.append(start.projection[start.free] / unit, start.log_variance)
        minimize(objective, first, jac=True, method="L-BFGS-B")
    return min(met, key=lambda metric: metric.loss)


def _has_stalled(losses: list[float]) -> bool:
    return len(losses) > C.PATIENCE + 1 and min(losses[: -C.PATIENCE]) - min(losses) < C.LEAST_CLIMB


def _principal_axes(metric: LearnedMetric) -> LearnedMetric:
    return metric._replace(projection=metric.projection @ np.linalg.svd(metric.projection, full_matrices=False)[2].T)


def _prune(evidence: Evidence, metric: LearnedMetric, price: float) -> LearnedMetric:
    """Drops the shortest axes for as long as each is worth less than the price."""
    order = np.argsort(-np.linalg.norm(metric.projection, axis=0), kind="stable")
    metric = metric._replace(projection=metric.projection[:, order], free=metric.free[:, order])
    while metric.free.shape[1] > 1:
        fewer = metric._replace(projection=metric.projection[:, :-1], free=metric.free[:, :-1])
        if (loss := evidence.loss(fewer)) > metric.loss + price:
            break
        metric = fewer._replace(loss=loss)
    return metric
