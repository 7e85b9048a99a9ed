"""How a model does on new data, beside what its out-of-bag rows promised."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from leafbound.model import Model
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.scores import auc, deviance, log_loss
from leafbound.results.tabular import Prose, text_table
from leafbound.runtime.arrays import Floats
from leafbound.spelling import figure
from leafbound.trees.sample import Queries
from leafbound.weights.weights import ROW_BUDGET

# Clearly worse is worse by this many standard errors, and by this share of the out-of-bag figure.
_STANDARD_ERRORS, _MATERIAL = 2.5, 0.1


@dataclass(frozen=True, repr=False)
class Evaluation(Prose):
    """A regressor on new data. Each `oob_` figure is the same for the training rows. Outputs are averaged.

    Attributes
    ----------
    rows, level
        The number of new rows, and the level of the response interval.
    mse
        The weighted mean squared error.
    deviance
        The mean Poisson deviance, if y is a count or a rate. Else None.
    coverage, width
        The share of responses inside the interval for a new Y, and its mean width.
    outside
        The share of the new rows that are unlike the training data: see `localize`.
    worse
        Whether the error or the coverage is clearly worse than out of bag.
    verdict
        The findings, as sentences.
    """

    rows: int
    level: float
    mse: float
    oob_mse: float
    coverage: float
    oob_coverage: float
    width: float
    oob_width: float
    outside: float
    worse: bool
    verdict: tuple[str, ...]
    basis: str = "estimated"
    deviance: float | None = None
    oob_deviance: float | None = None

    def text(self) -> str:
        lines = {
            "root mean square error": (figure(self.mse**0.5), figure(self.oob_mse**0.5)),
            f"coverage of the {100 * self.level:g}% interval": (f"{self.coverage:.1%}", f"{self.oob_coverage:.1%}"),
            "mean width": (figure(self.width), figure(self.oob_width)),
        }
        if self.deviance is not None and self.oob_deviance is not None:
            lines["mean Poisson deviance"] = figure(self.deviance), figure(self.oob_deviance)
        return _side_by_side(lines, self.verdict)


@dataclass(frozen=True, repr=False)
class ClassEvaluation(Prose):
    """A classifier on new data. `brier` is the squared error of the probabilities, summed over the classes.

    `auc` is the mean over the classes of each against the rest, or None if the rows are all of one class.
    The other fields are as in `Evaluation`.
    """

    rows: int
    brier: float
    oob_brier: float
    accuracy: float
    oob_accuracy: float
    log_loss: float
    oob_log_loss: float
    auc: float | None
    oob_auc: float | None
    outside: float
    worse: bool
    verdict: tuple[str, ...]
    basis: str = "estimated"

    def text(self) -> str:
        lines = {
            "Brier score": (figure(self.brier), figure(self.oob_brier)),
            "accuracy": (f"{self.accuracy:.1%}", f"{self.oob_accuracy:.1%}"),
            "log loss": (figure(self.log_loss), figure(self.oob_log_loss)),
        }
        if self.auc is not None and self.oob_auc is not None:
            lines["AUC"] = f"{self.auc:.3f}", f"{self.oob_auc:.3f}"
        return _side_by_side(lines, self.verdict)


def evaluate_regression(model: Model, X: Floats, y: Floats, weight: Floats | None, level: float) -> Evaluation:
    def losses(queries: Queries, y: Floats) -> Floats:
        lower, upper = np.moveaxis(model.new_response.interval(queries, level, "both"), -1, 0)
        return np.stack([(y - model.predict(queries)) ** 2, (y < lower) | (y > upper), upper - lower]).mean(axis=2).T

    (mse, missed, width), (oob_mse, oob_missed, oob_width), worse = _compare(model, losses, X, y, weight)
    findings = [found("worse_error", new=mse, old=oob_mse)] if worse[0] else []
    if worse[1] and missed > 1 - level:
        findings.append(found("too_narrow", coverage=1 - missed))
    outside = _share_outside(model, X, weight)
    verdict, figures = sentences(_concluded(findings, len(X), outside)), (mse, oob_mse, 1 - missed, 1 - oob_missed)
    told = Evaluation(len(X), level, *figures, width, oob_width, outside, bool(findings), verdict)
    if not model.estimand.is_count:
        return told
    new, old = (deviance(*rows) for rows in _new_and_old(model, X, y, weight))
    return replace(told, deviance=new, oob_deviance=old)


def evaluate_classes(model: Model, X: Floats, y: Floats, weight: Floats | None) -> ClassEvaluation:
    """`y` holds class indicators. A row of zeros is a class that training did not have, and is always missed."""

    def losses(queries: Queries, y: Floats) -> Floats:
        probabilities = model.predict(queries)
        brier = ((y - probabilities) ** 2).sum(axis=1) + 1 - y.sum(axis=1)
        return np.column_stack([brier, 1 - y[np.arange(len(y)), probabilities.argmax(axis=1)]])

    (brier, missed), (oob_brier, oob_missed), worse = _compare(model, losses, X, y, weight)
    outside = _share_outside(model, X, weight)
    findings = _concluded([found("worse_brier", new=brier, old=oob_brier)] if worse[0] else [], len(X), outside)
    if unknown := np.count_nonzero(~y.any(axis=1)):
        findings.append(found("unknown_class", rows=unknown))
    new, old = _new_and_old(model, X, y, weight)
    scores = brier, oob_brier, 1 - missed, 1 - oob_missed, log_loss(*new), log_loss(*old), auc(*new), auc(*old)
    return ClassEvaluation(len(X), *scores, outside, worse[0], sentences(findings))


def _new_and_old(
    model: Model, X: Floats, y: Floats, weight: Floats | None
) -> list[tuple[Floats, Floats, Floats | None]]:
    """The responses, predictions and weights of the new rows, and of the training rows out of bag."""
    return [(y, model.predict(Queries(X)), weight), (model.sample.y, model.blend.out_of_bag, model.sample.weight)]


def _compare(
    model: Model, losses: Callable[[Queries, Floats], Floats], X: Floats, y: Floats, weight: Floats | None
) -> tuple[list[float], list[float], list[bool]]:
    """Each loss's mean on the new rows and out of bag, and whether it is clearly worse.

    The new mean varies as it would for rows grouped like the training rows, or more if its own losses say so.
    """
    sample = model.sample
    training, fresh = losses(sample.leading(), sample.y), losses(Queries(X), y)
    new, out_of_bag = np.average(fresh, axis=0, weights=weight), sample.mean(training)
    oob_variance = sample.standard_error(training) ** 2
    row_variance = np.maximum(
        oob_variance * _effective_rows(sample.weight, sample.size),
        np.average((fresh - new) ** 2, axis=0, weights=weight),
    )
    std_error = np.sqrt(oob_variance + row_variance / _effective_rows(weight, len(X)))
    worse = new - out_of_bag > np.maximum(_STANDARD_ERRORS * std_error, _MATERIAL * out_of_bag)
    return new.tolist(), out_of_bag.tolist(), worse.tolist()


def _effective_rows(weight: Floats | None, rows: int) -> float:
    return rows if weight is None else 1 / ((weight / weight.sum()) ** 2).sum()


def _share_outside(model: Model, X: Floats, weight: Floats | None) -> float:
    novelty = model.novelty
    outside = model.weights.collect(Queries(X), lambda block: novelty.codes(block) != 0, ROW_BUDGET)
    return float(np.average(outside, weights=weight))


def _concluded(faults: list[Finding], rows: int, outside: float) -> list[Finding]:
    return [*faults, found("shifted" if faults else "not_worse"), found("outside", rows=rows, share=outside)]


def _side_by_side(lines: dict[str, tuple[str, str]], verdict: tuple[str, ...]) -> str:
    new, out_of_bag = np.array(list(lines.values())).T
    table = text_table({"estimated": np.array(list(lines)), "new data": new, "out of bag": out_of_bag})
    return f"{table}\n\n{' '.join(verdict)}"
