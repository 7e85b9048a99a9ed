"""How much of a model's error is noise, and how much a better learner or more rows would remove. All is estimated."""

from typing import NamedTuple

import numpy as np

from leafbound.constants.models import (
    CLASS_NOISE_BY_RISK,
    EXPONENTS,
    GAIN_MARGINS,
    LEAST_NOISE,
    MOST_FALL,
    NEXT_DOUBLING,
    NOISE_BY_CHANCE,
    NOISE_BY_RISK,
)
from leafbound.model import Model
from leafbound.runtime.arrays import Floats

_ROWS_COMPARED = 50_000


class Gain(NamedTuple):
    """A share of the squared error on new rows. More rows can do harm by chance, so `lower` may be negative."""

    estimate: float
    lower: float
    upper: float


class Outlook(NamedTuple):
    """Squared errors, summed over the outputs."""

    mse: float
    noise: float
    noise_range: tuple[float, float]
    sampling: float
    lead: float  # by which the best blend's error is lower, if clearly so
    doubling_gain: Gain

    @property
    def approximation(self) -> float:
        return max(self.mse - self.noise - self.sampling, 0.0)

    def gain(self, multiple: float) -> Gain:
        """Of this multiple of the rows, from 2 up, if the risk goes on falling as n^−γ."""
        if not self.mse:
            return self.doubling_gain
        slowest, usual, fastest = ((1 - multiple**-exponent) / (1 - 2**-exponent) for exponent in EXPONENTS)
        estimate, lower, upper = self.doubling_gain
        estimate = min(usual * estimate, 1 - self.noise / self.mse)
        lower = min(fastest * lower, estimate) if lower > 0 else lower
        return Gain(estimate, lower, min(slowest * upper, 1 - self.noise_range[0] / self.mse))


def outlook(model: Model) -> Outlook:
    """Data bound the noise from above, by the best blend's error. That blend's risk says how far below it lies."""
    sample, squares = model.sample, model.blend.residuals**2
    mse, typical = float(model.blend.oob_mse.sum()), model.estimated.typical
    if not mse:
        return Outlook(0.0, 0.0, (0.0, 0.0), 0.0, 0.0, Gain(0.0, 0.0, 0.0))
    lead, lead_error, best_squares = np.zeros(squares.shape[1]), 0.0, squares
    if model.best is not model.blend:
        best_squares = model.estimand.residuals(model.best.predict(sample.leading(_ROWS_COMPARED))) ** 2
        leads = squares[: len(best_squares)] - best_squares
        lead, lead_error = sample.mean(leads), _error_of_sum(model, leads)
    best = sample.mean(best_squares) if len(best_squares) == sample.size else np.maximum(model.blend.oob_mse - lead, 0)
    best = np.minimum(best, model.blend.oob_mse)
    risk = float((best * _share_not_noise(model, typical.of_centre, best_squares)).sum())
    least, chance = float(best.sum()), _error_of_sum(model, best_squares) * np.sqrt(len(best_squares) / sample.size)

    noise, rise = max(least - risk, 0.0), least * np.expm1(NOISE_BY_CHANCE[1] * chance / least) if least else 0.0
    by_risk = CLASS_NOISE_BY_RISK if np.isfinite(model.blend.range.upper).all() else NOISE_BY_RISK
    low = max(noise - np.hypot(by_risk[0] * risk, NOISE_BY_CHANCE[0] * chance), 0)
    high = noise + np.hypot(by_risk[1] * risk, rise)
    sampling = (mse - noise) * (sample.mean(typical.variance).sum() / (sample.mean(typical.of_prediction).sum() or 1))
    return Outlook(
        mse=mse,
        noise=noise,
        noise_range=(float(low), float(high)),
        sampling=float(min(sampling, mse - noise)),
        lead=mse - least if mse - least > 2 * lead_error else 0.0,
        doubling_gain=_doubling_gain(model, mse, 1 - noise / mse, 1 - low / mse),
    )


def _share_not_noise(model: Model, risk: Floats, squares: Floats) -> Floats:
    """For each output. A residual is the sum of two errors, and shares itself between them as their variances say."""
    mean, squares = model.sample.mean, squares[: len(risk)]
    whole = mean(squares)
    noise = np.maximum(whole - mean(np.minimum(risk, squares + whole)), LEAST_NOISE * whole)
    share = np.divide(risk, risk + noise, out=np.zeros_like(risk), where=risk > 0)
    return np.minimum(mean(share * (share * squares + noise)) / np.where(whole > 0, whole, 1), 1)


def _doubling_gain(model: Model, mse: float, removable: float, most: float) -> Gain:
    """`removable` is the share of the error that is not noise, and `most` its upper limit."""
    fall, fall_error = (float(figure.sum()) / mse for figure in model.fall)
    estimate = NEXT_DOUBLING * np.sqrt(removable * min(fall, MOST_FALL * removable))
    chance = _error_of_sum(model, model.blend.residuals**2) / mse
    margin = np.linalg.norm(np.multiply(GAIN_MARGINS, [estimate, fall_error / (1 + fall), chance * np.sqrt(removable)]))
    return Gain(float(estimate), float(estimate - margin), float(min(estimate + margin, most)))


def _error_of_sum(model: Model, values: Floats) -> float:
    return float(model.sample.standard_error(values.sum(axis=1, keepdims=True))[0])
