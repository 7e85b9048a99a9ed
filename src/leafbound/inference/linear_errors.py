"""Answers to linear questions, with limits for each alone or for a whole curve."""

from functools import partial
from typing import cast

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from leafbound.inference.batches import NOMINAL_THREADS
from leafbound.inference.certified import CertifiedFit
from leafbound.inference.estimated import EstimatedFit
from leafbound.inference.fit import Errors, Fit
from leafbound.inference.linear import Questions, by_unit, signed_weights
from leafbound.inference.linear_estimated import Calibrated
from leafbound.inference.weights import Piece
from leafbound.runtime.arrays import Floats
from leafbound.runtime.threads import blocks, run_all

_QUESTIONS_AT_A_TIME = 1024
_BAND_DRAWS = 20_000


def linear_answers(fit: Fit, questions: Questions, alpha: float, extra_variance: Floats | None = None) -> Floats:
    """The estimate, standard error, lower and upper limit of each question: (4, questions).

    Given `extra_variance`, the questions are the points of one curve, and the limits hold for all at once.
    """
    fit.prepare()
    band = extra_variance is not None
    errors_of = (
        partial(_certified, fit) if isinstance(fit, CertifiedFit) else Calibrated(cast(EstimatedFit, fit), questions)
    )
    pieces = [slice(None)] if band else blocks(questions.count, _QUESTIONS_AT_A_TIME, 16, NOMINAL_THREADS)
    results = run_all(lambda block: errors_of(_at_least_one_query(questions, block)), pieces)
    errors = Errors(*np.concatenate([np.stack(errors) for errors, _ in results], axis=1))
    if extra_variance is not None:
        scores = results[0][1]
        alpha = alpha / questions.count if scores is None else _pointwise_alpha(scores, alpha)
        errors = errors._replace(margin=errors.margin if scores is None else np.sqrt(errors.margin**2 + extra_variance))
    return np.vstack([errors.prediction, errors.margin, fit.limits(errors, 1 - alpha, "both").T])


def _at_least_one_query(questions: Questions, block: slice) -> Questions:
    part = questions.take(block)
    return part if len(part.X) else Questions(questions.X[:1], sparse.csr_array((part.count, 1)))


def _certified(fit: CertifiedFit, questions: Questions) -> tuple[Errors, None]:
    """The bias is at most Σ|a_q| b(x_q), and the variance at most σ² Σ_units (Σ|cᵢ|)²."""

    def visit(piece: Piece) -> tuple[Piece, Floats]:
        """A query whose weights were thinned is left out of c, and adds its own standard deviation instead."""
        errors, exact = fit.errors_at(piece), piece.kept == 1
        figures = [errors.prediction, np.sqrt(errors.approximation), np.sqrt(errors.sampling) * ~exact]
        return piece._replace(weights=piece.weights * np.repeat(exact, np.diff(piece.bounds))), np.column_stack(figures)

    signed, figures = signed_weights(fit.weights, questions, visit, fit.budget)
    bias, loose = (abs(questions.coefficients) @ figures[:, 1:]).T
    totals = abs(signed) @ by_unit(fit.sample, np.ones(fit.sample.size))
    sd = fit.noise.max_sd * np.sqrt((totals**2).sum(axis=1)) + loose
    nothing = np.zeros(questions.count)
    return Errors(questions.coefficients @ figures[:, 0], bias**2, sd**2, nothing, nothing, sd), None


def _pointwise_alpha(scores: sparse.csr_array, alpha: float) -> float:
    """The α at each point at which a Gaussian curve with these scores' correlation escapes with probability α."""
    covariance = (scores @ scores.T).toarray()
    sd = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.where(np.outer(sd, sd) > 0, np.outer(sd, sd), 1))
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    largest = np.abs(np.random.default_rng(0).standard_normal((_BAND_DRAWS, len(sd))) @ root).max(axis=1)
    return float(np.clip(2 * ndtr(-np.quantile(largest, 1 - alpha)), alpha / len(sd), alpha))
