"""What limits a fit, and what to do about it."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np

from leafbound.inference.certified import CertifiedModel
from leafbound.inference.curve import RiskCurve
from leafbound.inference.estimated import TYPICAL_ROWS, EstimatedFit
from leafbound.inference.fit import Fit
from leafbound.inference.model import Model
from leafbound.inference.refutation import StatementCheck
from leafbound.inference.scales import CertifiedCurve, Pilot
from leafbound.inference.tabular import figure, text_table
from leafbound.runtime.arrays import Floats
from leafbound.trees.grower import Grower

# Below this share of the error, nothing that a better fit removes would be noticed.
_NEGLIGIBLE = 0.05
# A projected gain in certified risk that is smaller than this may be the pilot's own noise.
_WORTH_A_REFIT = 0.15


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """The error on a new row is noise + approximation + sampling, in squared units of y.

    With several outputs, each figure is their sum.

    Attributes
    ----------
    oob_mse, oob_score
        The measured out-of-bag squared error, and R².
    noise
        What is left of `oob_mse` after estimates of the two terms below. It is never certified.
    approximation, sampling
        The mean over training rows of the squared bias, and of the variance. If certified they are upper
        limits, so the three terms can add up to more than `oob_mse`.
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
    certified_curve
        The certified risk that a refit would have at other scales: `.multiple` of the cells' volume, and `.risk`.
    bias_shares
        Each feature's share of the worst bias.
    statement_check
        The statements, and what the data say of them. Like the two above, None unless certified.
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
    certified_curve: CertifiedCurve | None = None
    bias_shares: dict[str, float] | None = None
    statement_check: StatementCheck | None = None

    def __repr__(self) -> str:
        advice = (textwrap.fill(step, 96, initial_indent="- ", subsequent_indent="  ") for step in self.advice)
        verdict = textwrap.fill(" ".join(self.verdict), 96)
        return "\n\n".join([verdict, "\n".join(["What to do next:", *advice]), self._curve_as_text()])

    def _curve_as_text(self) -> str:
        if curve := self.certified_curve:
            roots = np.sqrt([curve.approximation, curve.sampling, curve.risk])
            table = text_table({"cell volume ×": curve.multiple, "bias": roots[0], "sd": roots[1], "rmse": roots[2]})
            return f"What a refit would certify at other scales (projected from pilot trees):\n{table}"
        sizes = self.curve.leaf_size
        shown = np.unique(np.linspace(0, len(sizes) - 1, 9).round().astype(int))
        shown = np.union1d(shown, np.flatnonzero(sizes == self.best_leaf_size))
        table = text_table({"leaf size": sizes[shown], "rmse": np.sqrt(self.curve.mse[shown])})
        return f"The plain forest's out-of-bag error by leaf size (estimated):\n{table}"


def diagnose(model: Model) -> Diagnosis:
    if not isinstance(model, CertifiedModel):
        return _estimated(model, model.fits)
    fits: list[Fit] = [EstimatedFit(model.weights, fit.y) for fit in model.fits]
    return _certified(model, _estimated(model, fits))


def _estimated(model: Model, fits: list[Fit]) -> Diagnosis:
    sample, curve = model.sample, model.curve
    errors = [fit.errors(sample.leading(TYPICAL_ROWS)) for fit in fits]
    approximation = float(sum(sample.mean(error.approximation) for error in errors))
    sampling = float(sum(sample.mean(error.sampling) for error in errors))
    mse, variance = float(model.oob_mse.sum()), float(model.y_variance.sum())
    if approximation + sampling > mse:  # The excess cannot pass the whole.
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
    was_chosen = model.measured_curve is not None or model.plan.partition != "cart"
    if not was_chosen and loss > 2 * curve.std_error[nearest]:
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


def _certified(model: CertifiedModel, estimated: Diagnosis) -> Diagnosis:
    """The estimated diagnosis, with certified terms and the advice that goes with them."""
    sample, outputs = model.sample, len(model.fits)
    variance, queries = model.noise.max_sd**2, sample.leading(TYPICAL_ROWS)
    exposure = model.weights.collect(
        queries, lambda piece: np.column_stack(model.certificate.exposure(piece)), model.fits[0].budget
    )
    parts, squares = exposure[:, :-1], exposure[:, -1]
    approximation = outputs * float(sample.mean(parts.sum(axis=1) ** 2))
    sampling = outputs * variance * float(sample.mean(squares))
    mean_parts = sample.mean(parts)
    shares = mean_parts / (mean_parts.sum() or 1)
    pilot = Pilot(Grower(sample, model.seed), model.forest.tree_count)
    curve = pilot.certified_curve(model.plan, model.smoothness.resolve(model.schema.names), variance)
    curve = replace(curve, approximation=outputs * curve.approximation, sampling=outputs * curve.sampling)
    larger = "approximation" if approximation > sampling else "sampling"
    verdict = (
        estimated.verdict[0],
        f"Over the training rows, the root mean square error about E[Y | x] is certified to be at most "
        f"{figure((approximation + sampling) ** 0.5)}, from a bias of at most {figure(approximation**0.5)} and a "
        f"standard deviation of at most {figure(sampling**0.5)}; {larger} is the larger term.",
        f"That assumes: {model.statements}",
        str(model.check),
    )
    return replace(
        estimated,
        approximation=approximation,
        sampling=sampling,
        limited_by=larger,
        verdict=verdict,
        advice=tuple(_certified_advice(model, curve, shares)),
        certified_curve=curve,
        bias_shares=dict(zip(model.schema.names, shares.tolist(), strict=True)),
        statement_check=model.check,
    )


def _certified_advice(model: CertifiedModel, curve: CertifiedCurve, shares: Floats) -> list[str]:
    if model.check.refuted:
        return ["Raise L, max_sd or both until the data no longer refute them, and fit again."]
    steps, best, now = [], curve.risk.argmin(), curve.risk[curve.multiple == 1][0]
    if curve.risk[best] < (1 - _WORTH_A_REFIT) * now:
        steps.append(
            f"Use cells of {curve.multiple[best]:g} times the volume, or leave partition and min_samples_leaf at "
            f"'auto': the certified risk would fall by about {1 - curve.risk[best] / now:.0%}."
        )
    if model.plan.partition == "cart":
        steps.append("Leave partition at 'auto'. CART spends half the rows on splits, which a certificate cannot use.")
    modulus = model.smoothness.resolve(model.schema.names)
    if len(shares) > 1 and shares.any():
        state = "a constant for each feature" if modulus.euclidean else "a smaller constant for it"
        steps.append(
            f"{model.schema.names[shares.argmax()]!r} accounts for {shares.max():.0%} of the worst bias. "
            f"State {state} if you can defend that; sensitivity() shows what L is worth."
        )
    rate = 2 / (2 + (1 / modulus.exponents[modulus.constants > 0]).sum())
    more = "groups" if model.sample.grouped else "rows"
    steps.append(
        f"Collect more {more}. At the best rate, twice as many lower the certified risk by {1 - 2**-rate:.0%}."
    )
    return steps
