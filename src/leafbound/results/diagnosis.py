"""What limits a fit, and what to do about it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leafbound.docstrings import documented
from leafbound.features.grouping import likely_groups
from leafbound.learners.tuning.curve import RiskCurve
from leafbound.learners.tuning.pilot import CertifiedCurve, Pilot
from leafbound.model import Model
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_bars
from leafbound.results.findings import Finding, found, next_steps, sentences
from leafbound.results.localization import limited_by
from leafbound.results.outlook import Gain, Outlook, outlook
from leafbound.results.scores import auc, deviance, log_loss
from leafbound.results.tabular import Columns, Prose
from leafbound.results.wild import WildRows, renumbered, wild_findings, wild_rows
from leafbound.runtime.arrays import Floats
from leafbound.spelling import figure
from leafbound.theory.statements import Modulus
from leafbound.trees.grower import Grower
from leafbound.trees.sample import TYPICAL_ROWS
from leafbound.uncertainty.certified import CertifiedErrors
from leafbound.uncertainty.refutation import StatementCheck

# A step is named if it removes the first share of the error. Under the second, new features are the better hope.
_WORTH_NAMING, _NEGLIGIBLE = 0.02, 0.05
# A projected gain in certified risk that is smaller than this may be the pilot's own noise.
_WORTH_A_REFIT = 0.15
# Groups are worth naming if there would be at most this share as many as there are units now.
_FEWER_UNITS = 0.9


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Prose):
    """The error on a new row is noise + approximation + sampling, in squared units of y.

    With several outputs, each figure is their sum.

    Attributes
    ----------
    oob_mse, oob_score
        The measured out-of-bag squared error, and R².
    forward_mse
        The squared error on the next tenth of the rows in time, of refits to earlier rows. None without a time.
    log_loss, auc, deviance
        Out of bag: the first two for classes, and the mean Poisson deviance for a count or a rate. Else None.
    noise, noise_range
        The mean of Var[Y | x], and a range (low, high) that holds it nine times in ten. Neither is ever certified.
    doubling_gain
        The share of the error that twice the rows would remove: `.estimate`, from `.lower` to `.upper`.
    approximation, sampling
        The mean over training rows of the squared bias, and of the variance. If certified they are upper
        limits, so the three terms can add up to more than `oob_mse`.
    limited_by
        The larger of those two.
    min_samples_leaf, best_leaf_size
        The leaf size in use, and the one that `curve` favours.
    curve
        The plain forest's out-of-bag error against leaf size: `.leaf_size`, `.mse` and `.std_error`.
    findings, steps
        What was found, and what to do next, the most gainful first. Each has a `kind` and its `figures`.
    verdict, advice
        The same, as sentences.
    basis
        Whether `approximation` and `sampling` are "certified" or "estimated".
    certified_curve
        The certified risk that a refit would have at other scales: `.multiple` of the cells' volume, and `.risk`.
    bias_shares
        Each feature's share of the worst bias.
    statement_check
        The statements, and what the data say of them. Like the two above, None unless certified.
    wild
        If a few responses carry most of the error: their `.rows`, `.share`, `.mse_without` and `.score_without`.

    Examples
    --------
    >>> forest.diagnose().basis
    'estimated'
    """

    oob_mse: float
    oob_score: float
    noise: float
    noise_range: tuple[float, float]
    doubling_gain: Gain
    approximation: float
    sampling: float
    limited_by: str
    min_samples_leaf: int
    best_leaf_size: int
    curve: RiskCurve
    findings: tuple[Finding, ...]
    steps: tuple[Finding, ...]
    verdict: tuple[str, ...]
    advice: tuple[str, ...]
    basis: str
    certified_curve: CertifiedCurve | None = None
    bias_shares: dict[str, float] | None = None
    statement_check: StatementCheck | None = None
    log_loss: float | None = None
    auc: float | None = None
    deviance: float | None = None
    forward_mse: float | None = None
    wild: WildRows | None = None

    def in_file(self, numbers: Mapping[str, int]) -> "Diagnosis":
        """With its findings and steps naming rows by their numbers in a file.

        Parameters
        ----------
        numbers : dict
            The file's number for each row's position. Positions are text, as in JSON.

        Returns
        -------
        Diagnosis
            A copy.

        Examples
        --------
        >>> forest.diagnose().in_file({}).basis
        'estimated'
        """
        findings, steps = (tuple(renumbered(each, numbers) for each in own) for own in (self.findings, self.steps))
        return replace(self, findings=findings, steps=steps, verdict=sentences(findings), advice=sentences(steps))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the three parts of the squared error.

        Examples
        --------
        >>> ax = forest.diagnose().plot()
        """
        parts = np.array([self.noise, self.approximation, self.sampling])
        labels = ["noise", f"approximation ({self.basis})", f"sampling ({self.basis})"]
        return draw_bars(labels, parts, np.arange(3) > 0, figure, "squared error on a new row", "", ax)

    def _blocks(self) -> Iterable[str | Columns]:
        yield " ".join(self.verdict)
        yield next_steps(self.advice)
        if curve := self.certified_curve:
            roots = np.sqrt([curve.approximation, curve.sampling, curve.risk])
            yield "What a refit would certify at other scales (projected from pilot trees):"
            yield {"cell volume ×": curve.multiple, "bias": roots[0], "sd": roots[1], "rmse": roots[2]}
            return
        sizes = self.curve.leaf_size
        shown = np.unique(np.linspace(0, len(sizes) - 1, 9).round().astype(int))
        shown = np.union1d(shown, np.flatnonzero(sizes == self.best_leaf_size))
        yield "The plain forest's out-of-bag error by leaf size (estimated):"
        yield {"leaf size": sizes[shown], "rmse": np.sqrt(self.curve.mse[shown])}


def diagnose(model: Model, pooled: Outlook | None = None, more_steps: Sequence[Finding] = ()) -> Diagnosis:
    """With the `pooled` outlook of several shards, the model is the first of them, and all is estimated."""
    sample, ahead = model.sample, pooled or outlook(model)
    variance, (kind, scores) = float(sample.y_variance.sum()), _scores(model)
    score = 1 - ahead.mse / variance if variance > 0 else 1.0
    forward_mse = float(model.forward().mse.sum()) if model.timeline else None
    findings = [found(kind, units=sample.unit_name, mse=ahead.mse, score=score, **scores)]
    findings += [*_limits(model, ahead), *_in_time(model, forward_mse, ahead.mse), *_dependence(model)]
    told = Diagnosis(
        oob_mse=ahead.mse,
        oob_score=score,
        noise=ahead.noise,
        noise_range=ahead.noise_range,
        doubling_gain=ahead.doubling_gain,
        approximation=ahead.approximation,
        sampling=ahead.sampling,
        limited_by=str(limited_by(ahead.approximation, ahead.sampling)),
        min_samples_leaf=model.plan.occupancy,
        best_leaf_size=model.curve.best_leaf_size,
        curve=model.curve,
        findings=tuple(findings) if variance else (found("constant"),),
        steps=tuple(_steps(model, ahead, more_steps)) if ahead.mse else (),
        verdict=(),
        advice=(),
        basis="estimated" if pooled else model.basis,
        log_loss=scores.get("log_loss"),
        auc=scores.get("auc"),
        deviance=scores.get("deviance"),
        forward_mse=forward_mse,
    )
    if model.certified and model.check and not pooled:
        told = _certified(model, model.certified, model.check, told)
    if not pooled and (wild := wild_rows(model)):
        # Those rows are most of what passes for noise, so checking them comes first, and new features would not help.
        finding, step = wild_findings(wild, ahead.mse)
        steps = step, *(each for each in told.steps if each.kind != "new_features")
        told = replace(told, wild=wild, findings=(told.findings[0], finding, *told.findings[1:]), steps=steps)
    return replace(told, verdict=sentences(told.findings), advice=sentences(told.steps))


def _scores(model: Model) -> tuple[str, dict[str, float | None]]:
    """The kind of finding that says how good the fit is, and the further scores that suit y."""
    rows = model.sample.y, model.blend.out_of_bag, model.sample.weight
    if model.estimand.is_probability:
        return "class_accuracy", {"log_loss": log_loss(*rows), "auc": auc(*rows)}
    if model.outputs > 1:
        return "joint_accuracy", {}
    return ("count_accuracy", {"deviance": deviance(*rows)}) if model.estimand.is_count else ("accuracy", {})


def _limits(model: Model, ahead: Outlook) -> Iterator[Finding]:
    if model.blend.is_plain and not len(model.forest.splits):
        yield found("no_split")
    if not (mse := ahead.mse):
        return
    low, high = (min(end / mse, 1) for end in ahead.noise_range)
    yield found("noise" if low else "noise_hidden", noise=ahead.noise / mse, low=low, high=high)
    if ahead.noise < (1 - _WORTH_NAMING) * mse:
        term = str(limited_by(ahead.approximation, ahead.sampling))
        yield found("error_shares", approximation=ahead.approximation / mse, sampling=ahead.sampling / mse, term=term)
    yield found("doubling", units=model.sample.unit_name, **ahead.doubling_gain._asdict())


def _in_time(model: Model, forward_mse: float | None, oob_mse: float) -> Iterator[Finding]:
    if forward_mse is not None:
        kind = "forward" if model.outputs == 1 else "joint_forward"
        yield found(kind, mse=forward_mse, oob_mse=oob_mse)
        if len(model.forward().stand_ins) > 1:
            yield found("steadied")


def _dependence(model: Model) -> Iterator[Finding]:
    """What ties rows together, beyond the groups that were declared."""
    sample = model.sample
    if sample.has_repeats:
        yield found("repeats", rows=sample.size, units=sample.unit_count)
    if sample.has_repeats or not sample.grouped:
        grouping = likely_groups(model.schema, sample.X)
        if grouping and grouping.groups < _FEWER_UNITS * sample.unit_count:
            yield found("likely_groups", groups=grouping.groups, columns=grouping.columns)


def _steps(model: Model, ahead: Outlook, more: Sequence[Finding]) -> list[Finding]:
    """Ranked by the share of the error that each would remove. What new features would is not known."""
    curve, used, units = model.curve, model.plan.occupancy, model.sample.unit_name
    nearest, steps = np.abs(np.log(curve.leaf_size / used)).argmin(), [*more]
    loss, can_be_set = curve.mse[nearest] - curve.mse.min(), model.blend.is_plain and model.plan.partition == "cart"
    if model.measured_curve is None and can_be_set and not more and loss > 2 * curve.std_error[nearest]:
        steps.append(found("change_leaf_size", best=curve.best_leaf_size, used=used, gain=loss / curve.mse[nearest]))
    if ahead.lead > _WORTH_NAMING * ahead.mse:
        several = model.outputs > 1 and not model.estimand.is_probability
        steps.append(found("use_boosted", gain=ahead.lead / ahead.mse, outputs=1 + several))
    surely_noise = ahead.noise_range[0] / ahead.mse
    if ahead.doubling_gain.estimate > _WORTH_NAMING or surely_noise < 0.5:
        steps.append(found("more_rows", units=units, gain=ahead.doubling_gain.estimate))
    if surely_noise >= 0.5:
        steps.append(found("new_features", noise=surely_noise))
    return sorted(steps, key=lambda step: -step.figures.get("gain", _NEGLIGIBLE))


def _certified(model: Model, certified: CertifiedErrors, check: StatementCheck, estimated: Diagnosis) -> Diagnosis:
    """The estimated diagnosis, with certified terms and the advice that goes with them."""
    sample, outputs, modulus = model.sample, model.outputs, check.smoothness.resolve(model.schema.names)
    variance, queries = check.noise.max_sd**2, sample.leading(TYPICAL_ROWS)
    parts, squares = model.weights.collect(queries, certified.certificate.worst_case, certified.budget)
    approximation, sampling = float(sample.mean(parts.sum(axis=1) ** 2)), variance * float(sample.mean(squares))
    shares, larger = sample.mean(parts) / (sample.mean(parts).sum() or 1), str(limited_by(approximation, sampling))
    pilot = Pilot(Grower(sample, model.seed), model.estimand, model.forest.tree_count)
    curve = pilot.certified_curve(model.plan, modulus, variance)

    findings, steps = [found("stated", smoothness=check.smoothness, noise=check.noise)], [found("raise_statements")]
    if not check.refuted:
        rows = queries.size if queries.size < sample.size else None
        terms = {"risk": approximation + sampling, "approximation": approximation, "sampling": sampling, "term": larger}
        findings = [found("certified_risk", rows=rows, outputs=outputs, **terms), findings[0]._replace(kind="assumed")]
        steps = list(_certified_steps(model, modulus, curve, shares))
    return replace(
        estimated,
        approximation=outputs * approximation,
        sampling=outputs * sampling,
        limited_by=larger,
        findings=(estimated.findings[0], *findings, found("statement_check", check=check)),
        steps=tuple(steps),
        certified_curve=replace(curve, approximation=outputs * curve.approximation, sampling=outputs * curve.sampling),
        bias_shares=dict(zip(model.schema.names, shares.tolist(), strict=True)),
        statement_check=check,
    )


def _certified_steps(model: Model, modulus: Modulus, curve: CertifiedCurve, shares: Floats) -> Iterator[Finding]:
    best, now = curve.risk.argmin(), curve.risk[curve.multiple == 1][0]
    if curve.risk[best] < (1 - _WORTH_A_REFIT) * now:
        yield found("change_scale", multiple=curve.multiple[best], gain=1 - curve.risk[best] / now)
    if model.plan.partition == "cart":
        yield found("avoid_cart")
    if len(shares) > 1 and shares.any():
        yield found(
            "restate", feature=model.schema.names[shares.argmax()], share=shares.max(), euclidean=modulus.euclidean
        )
    rate = 2 / (2 + (1 / modulus.exponents[modulus.constants > 0]).sum())
    yield found("certify_more", units=model.sample.unit_name, gain=1 - 2**-rate)
