"""What limits a fit, and what to do about it."""

import textwrap
from dataclasses import dataclass

import numpy as np

from leafbound.inference.curve import RiskCurve
from leafbound.inference.estimated import TYPICAL_ROWS
from leafbound.inference.model import Model
from leafbound.inference.tabular import figure, text_table

# Below this share of the error, nothing that a better fit removes would be noticed.
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The error on a new row is noise + approximation + sampling, in squared units of y.

    With several outputs, each figure is their sum.

    Attributes
    ----------
    oob_mse, oob_score
        The measured out-of-bag squared error, and R².
    noise
        What is left of `oob_mse` after the two terms below. It is always an estimate.
    approximation, sampling
        The mean over training rows of the squared bias, and of the variance.
    limited_by
        The larger of those two.
    min_samples_leaf, best_leaf_size
        The leaf size in use, and the one that `curve` favours.
    curve
        The plain forest's out-of-bag error against leaf size: `.leaf_size`, `.mse` and `.std_error`.
    verdict, advice
        The findings, and what to do next, as sentences.
    basis
        Whether `approximation` and `sampling` are "certified" or "estimated".
    """

    oob_mse: float
    oob_score: float
    noise: float
    approximation: float
    sampling: float
    limited_by: str
    min_samples_leaf: int
    best_leaf_size: int
    curve: RiskCurve
    verdict: tuple[str, ...]
    advice: tuple[str, ...]
    basis: str

    def __repr__(self) -> str:
        sizes = self.curve.leaf_size
        shown = np.unique(np.linspace(0, len(sizes) - 1, 9).round().astype(int))
        shown = np.union1d(shown, np.flatnonzero(sizes == self.best_leaf_size))
        curve = text_table({"leaf size": sizes[shown], "rmse": np.sqrt(self.curve.mse[shown])})
        advice = (textwrap.fill(step, 96, initial_indent="- ", subsequent_indent="  ") for step in self.advice)
        return "\n\n".join(
            [
                textwrap.fill(" ".join(self.verdict), 96),
                "\n".join(["What to do next:", *advice]),
                f"The plain forest's out-of-bag error by leaf size (estimated):\n{curve}",
            ]
        )


def diagnose(model: Model) -> Diagnosis:
    sample, curve = model.sample, model.curve
    errors = [fit.errors(sample.leading(TYPICAL_ROWS)) for fit in model.fits]
    approximation = float(sum(sample.mean(error.approximation) for error in errors))
    sampling = float(sum(sample.mean(error.sampling) for error in errors))
    mse, variance = float(model.oob_mse.sum()), float(model.y_variance.sum())
    if model.basis == "estimated" and approximation + sampling > mse:  # The excess cannot pass the whole.
        approximation, sampling = (term * mse / (approximation + sampling) for term in (approximation, sampling))
    noise = max(mse - approximation - sampling, 0.0)
    score = 1 - mse / variance if variance > 0 else 1.0
    return Diagnosis(
        oob_mse=mse,
        oob_score=score,
        noise=noise,
        approximation=approximation,
        sampling=sampling,
        limited_by="approximation" if approximation > sampling else "sampling",
        min_samples_leaf=model.plan.occupancy,
        best_leaf_size=curve.best_leaf_size,
        curve=curve,
        verdict=tuple(_verdict(model, mse, score, noise, approximation, sampling)),
        advice=tuple(_advice(model, mse, approximation, sampling)),
        basis=model.basis,
    )


def _verdict(model: Model, mse: float, score: float, noise: float, approximation: float, sampling: float) -> list[str]:
    if not model.y_variance.any():
        return ["The response is constant, so every prediction is that constant."]
    unseen = "groups" if model.sample.grouped else "rows"
    explained = f"explains {score:.0%}" if score > 0.005 else "explains none"
    sentences = [
        f"On {unseen} that it has not seen, the model typically misses by {figure(mse**0.5)} (out-of-bag root "
        f"mean square error), and {explained} of the variance of the response."
    ]
    if not len(model.forest.splits):
        sentences.append("No tree made a split, so the forest predicts the mean response everywhere.")
    if mse > 0:
        sentences.append(
            f"An estimated {noise / mse:.0%} of the squared error is noise that these features cannot explain, "
            f"{approximation / mse:.0%} is approximation (leaves too wide to follow the response), and "
            f"{sampling / mse:.0%} is sampling (too few rows behind each prediction)."
        )
        larger = "approximation" if approximation > sampling else "sampling"
        sentences.append(f"Of the part that can be removed, {larger} is the larger. These figures are estimated.")
    return sentences


def _advice(model: Model, mse: float, approximation: float, sampling: float) -> list[str]:
    curve, used, steps = model.curve, model.plan.occupancy, []
    nearest = np.abs(np.log(curve.leaf_size / used)).argmin()
    loss = curve.mse[nearest] - curve.mse.min()
    if model.measured_curve is None and loss > 2 * curve.std_error[nearest]:
        steps.append(
            f"Set min_samples_leaf to {curve.best_leaf_size:,} instead of {used:,}, or leave it at 'auto': that "
            f"would lower the squared error by about {figure(100 * loss / curve.mse[nearest])}%."
        )
    more = "groups" if model.sample.grouped else "rows"
    if approximation + sampling <= _NEGLIGIBLE * mse:
        steps.append(f"Measure new features. The error is nearly all noise, so more {more} or tuning gain little.")
    elif approximation > sampling:
        steps.append(
            "Try the boosted or the local linear forest. Both remove bias that a leaf's mean cannot, "
            "and so does dropping features that do not matter."
        )
    else:
        steps.append(f"Collect more {more}, above all where the intervals are widest.")
    return steps
