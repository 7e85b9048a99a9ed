"""What limits a fit, and what to do about it."""

import textwrap
from dataclasses import dataclass, replace

import numpy as np

from leafbound.inference import advice
from leafbound.inference.certified import CertifiedModel
from leafbound.inference.curve import RiskCurve
from leafbound.inference.estimated import TYPICAL_ROWS, EstimatedFit
from leafbound.inference.fit import Fit, limited_by
from leafbound.inference.model import Model
from leafbound.inference.refutation import StatementCheck
from leafbound.inference.scales import CertifiedCurve, Pilot
from leafbound.inference.tabular import text_table
from leafbound.trees.grower import Grower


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
        steps = (textwrap.fill(step, 96, initial_indent="- ", subsequent_indent="  ") for step in self.advice)
        verdict = textwrap.fill(" ".join(self.verdict), 96)
        return "\n\n".join([verdict, "\n".join(["What to do next:", *steps]), self._curve_as_text()])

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
    sample = model.sample
    errors = [fit.errors(sample.leading(TYPICAL_ROWS)) for fit in fits]
    approximation = float(sum(sample.mean(error.approximation) for error in errors))
    sampling = float(sum(sample.mean(error.sampling) for error in errors))
    mse, variance = float(model.oob_mse.sum()), float(model.y_variance.sum())
    noise = max(mse - approximation - sampling, 0.0)
    if approximation + sampling > mse:  # The excess cannot pass the whole.
        approximation, sampling = (term * mse / (approximation + sampling) for term in (approximation, sampling))
    score = 1 - mse / variance if variance > 0 else 1.0
    return Diagnosis(
        oob_mse=mse,
        oob_score=score,
        noise=noise,
        approximation=approximation,
        sampling=sampling,
        limited_by=str(limited_by(approximation, sampling)),
        min_samples_leaf=model.plan.occupancy,
        best_leaf_size=model.curve.best_leaf_size,
        curve=model.curve,
        verdict=(advice.accuracy(model, mse, score), *advice.estimated_limits(model, noise, approximation, sampling)),
        advice=tuple(advice.estimated_steps(model, noise, approximation, sampling)),
        basis=model.basis,
    )


def _certified(model: CertifiedModel, estimated: Diagnosis) -> Diagnosis:
    """The estimated diagnosis, with certified terms and the advice that goes with them."""
    sample, outputs = model.sample, len(model.fits)
    variance, queries = model.noise.max_sd**2, sample.leading(TYPICAL_ROWS)
    exposure = model.weights.collect(
        queries, lambda piece: np.column_stack(model.certificate.exposure(piece)), model.fits[0].budget
    )
    parts, squares = exposure[:, :-1], exposure[:, -1]
    approximation, sampling = float(sample.mean(parts.sum(axis=1) ** 2)), variance * float(sample.mean(squares))
    mean_parts = sample.mean(parts)
    shares = mean_parts / (mean_parts.sum() or 1)
    pilot = Pilot(Grower(sample, model.seed), model.forest.tree_count)
    curve = pilot.certified_curve(model.plan, model.smoothness.resolve(model.schema.names), variance)
    return replace(
        estimated,
        approximation=outputs * approximation,
        sampling=outputs * sampling,
        limited_by=str(limited_by(approximation, sampling)),
        verdict=(estimated.verdict[0], *advice.certified_limits(model, queries.size, approximation, sampling)),
        advice=tuple(advice.certified_steps(model, curve, shares)),
        certified_curve=replace(curve, approximation=outputs * curve.approximation, sampling=outputs * curve.sampling),
        bias_shares=dict(zip(model.schema.names, shares.tolist(), strict=True)),
        statement_check=model.check,
    )
