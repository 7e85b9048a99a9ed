"""How a model does on new data, beside what its out-of-bag rows promised."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from leafbound.docstrings import documented
from leafbound.model import Model
from leafbound.results.drift import Moved, find_moved
from leafbound.results.findings import Finding, found, sentences
from leafbound.results.scores import auc, deviance, log_loss
from leafbound.results.segments import By, Losses, Segments, falling_short, measure_segments
from leafbound.results.tabular import Columns, Prose
from leafbound.runtime.arrays import Floats
from leafbound.spelling import figure
from leafbound.trees.sample import Queries

# Clearly worse is worse by this many standard errors, and by this share of the out-of-bag figure.
_STANDARD_ERRORS, _MATERIAL = 2.5, 0.1
_MOST_NAMED = 5


class NewRows(NamedTuple):
    """Labelled rows, as a model's sample would hold them."""

    X: Floats
    y: Floats  # (rows, outputs). For classes, indicators: a row of zeros is a class that training did not have.
    weight: Floats | None

    def counted(self) -> tuple[Floats, Floats, Floats]:
        """Those of positive weight, with a largest weight of 1."""
        weight = np.ones(len(self.X)) if self.weight is None else self.weight / self.weight.max()
        kept = slice(None) if weight.all() else weight > 0
        return self.X[kept], self.y[kept], weight[kept]


@documented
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
        The mean Poisson deviance, if y is a count or a rate. Else None. A prediction of zero counts as 2.2e-16.
    coverage, width
        The share of responses inside the interval for a new Y, and its mean width.
    outside
        The share of the new rows that are unlike the training data: see `localize`.
    worse
        Whether the error, or the share of misses, is above its out-of-bag figure by 2.5 standard errors and by a tenth.
    verdict
        The findings, as sentences.
    moved
        The features that moved since training, the furthest first. Each has its `feature` and `distance`, and the
        `event` whose `share` of the new rows differs most from its `training_share`.
    segments
        With `by`, the same figures in each segment. Else None.

    Examples
    --------
    >>> forest.evaluate(X_new, y_new + 1).worse
    True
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
    moved: tuple[Moved, ...] = ()
    segments: Segments | None = None

    def _blocks(self) -> Iterable[str | Columns]:
        return _as_blocks(self.figures(), self.segments, self.verdict)

    def figures(self) -> dict[str, tuple[str, str]]:
        """The table that prints above the verdict.

        Returns
        -------
        dict
            For each figure's name, its text on the new rows and out of bag.

        Examples
        --------
        >>> len(forest.evaluate(X_new, y_new).figures()) > 2
        True
        """
        lines = {
            "root mean square error": (figure(self.mse**0.5), figure(self.oob_mse**0.5)),
            f"coverage of the {100 * self.level:g}% interval": (f"{self.coverage:.1%}", f"{self.oob_coverage:.1%}"),
            "mean width": (figure(self.width), figure(self.oob_width)),
        }
        if self.deviance is not None and self.oob_deviance is not None:
            lines["mean Poisson deviance"] = figure(self.deviance), figure(self.oob_deviance)
        return lines


@documented
@dataclass(frozen=True, repr=False)
class ClassEvaluation(Prose):
    """A classifier on new data. Each `oob_` figure is the same for the training rows.

    Attributes
    ----------
    brier
        The squared error of the probabilities, summed over the classes.
    log_loss, accuracy
        A class that training did not have counts as an error, and a probability of zero as 2.2e-16.
    auc
        The mean over the classes of each against the rest, or None if the rows are all of one class.
    rows, outside, worse, verdict, moved, segments
        As in `Evaluation`.

    Examples
    --------
    >>> classifier.evaluate(X_new, y_new > 1.5).accuracy > 0.9
    True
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
    moved: tuple[Moved, ...] = ()
    segments: Segments | None = None

    def _blocks(self) -> Iterable[str | Columns]:
        return _as_blocks(self.figures(), self.segments, self.verdict)

    def figures(self) -> dict[str, tuple[str, str]]:
        """The table that prints above the verdict.

        Returns
        -------
        dict
            For each figure's name, its text on the new rows and out of bag.

        Examples
        --------
        >>> len(classifier.evaluate(X_new, y_new > 1.5).figures()) > 2
        True
        """
        lines = {
            "Brier score": (figure(self.brier), figure(self.oob_brier)),
            "accuracy": (f"{self.accuracy:.1%}", f"{self.oob_accuracy:.1%}"),
            "log loss": (figure(self.log_loss), figure(self.oob_log_loss)),
        }
        if self.auc is not None and self.oob_auc is not None:
            lines["AUC"] = f"{self.auc:.3f}", f"{self.oob_auc:.3f}"
        return lines


def evaluate_regression(model: Model, new: NewRows, level: float, by: By | None = None) -> Evaluation:
    X, y, weight = new.counted()
    losses = row_losses(model, Queries(X), y, level)
    (mse, missed, width), (oob_mse, oob_missed, oob_width), worse = _compare(model, losses, weight, level)
    faults = [found("worse_error", new=mse, old=oob_mse)] if worse[0] else []
    if worse[1] and missed > 1 - level:
        faults.append(found("too_narrow", coverage=1 - missed))
    later = _later(model, X, weight)
    outside, moved = _share_outside(model, X, weight), _moved(model, X, weight, bool(later))
    findings = _concluded(faults, len(new.X), outside, moved, later)
    if by and (short := falling_short(by, losses, weight, level, model.sample.size / model.sample.unit_count)):
        findings.append(found("short_segments", by=by.name, segments=short))
    figures = mse, oob_mse, 1 - missed, 1 - oob_missed, width, oob_width, outside
    segments = measure_segments(by, losses, weight) if by else None
    told = Evaluation(len(new.X), level, *figures, bool(faults), sentences(findings), moved=moved, segments=segments)
    if not model.estimand.is_count:
        return told
    fresh, old = (deviance(*rows) for rows in _new_and_old(model, X, y, weight))
    return replace(told, deviance=fresh, oob_deviance=old)


def evaluate_classes(model: Model, new: NewRows, level: float, by: By | None = None) -> ClassEvaluation:
    X, y, weight = new.counted()
    losses = row_losses(model, Queries(X), y, level)
    (brier, missed), (oob_brier, oob_missed), worse = _compare(model, losses, weight, level)
    later = _later(model, X, weight)
    outside, moved = _share_outside(model, X, weight), _moved(model, X, weight, bool(later))
    faults = [found("worse_brier", new=brier, old=oob_brier)] if worse[0] else []
    findings = _concluded(faults, len(new.X), outside, moved, later)
    if unknown := np.count_nonzero(~y.any(axis=1)):
        findings.append(found("unknown_class", rows=unknown))
    fresh, old = _new_and_old(model, X, y, weight)
    scores = brier, oob_brier, 1 - missed, 1 - oob_missed, log_loss(*fresh), log_loss(*old), auc(*fresh), auc(*old)
    segments = measure_segments(by, losses, weight) if by else None
    return ClassEvaluation(len(new.X), *scores, outside, worse[0], sentences(findings), moved=moved, segments=segments)


def row_losses(model: Model, queries: Queries, y: Floats, level: float) -> Losses:
    """Training rows are judged by the intervals that they calibrated, whatever newer rows have done since."""
    prediction = model.predict(queries)
    if model.estimand.is_probability:
        brier = ((y - prediction) ** 2).sum(axis=1) + 1 - y.sum(axis=1)
        return Losses(brier, 1 - y[np.arange(len(y)), prediction.argmax(axis=1)])
    response = model.new_response if queries.rows is None else model.trained_response
    lower, upper = np.moveaxis(response.interval(queries, level, "both"), -1, 0)
    return Losses(*np.stack([(y - prediction) ** 2, (y < lower) | (y > upper), upper - lower]).mean(axis=2))


def _new_and_old(
    model: Model, X: Floats, y: Floats, weight: Floats | None
) -> list[tuple[Floats, Floats, Floats | None]]:
    """The responses, predictions and weights of the new rows, and of the training rows out of bag."""
    return [(y, model.predict(Queries(X)), weight), (model.sample.y, model.blend.out_of_bag, model.sample.weight)]


def _compare(model: Model, losses: Losses, weight: Floats, level: float) -> tuple[list[float], list[float], list[bool]]:
    """Each loss's mean on the new rows and out of bag, and whether it is clearly worse.

    The new mean varies as it would for rows grouped like the training rows, or more if its own losses say so.
    """
    sample = model.sample
    training, fresh = (
        np.column_stack([loss for loss in each if loss is not None])
        for each in (row_losses(model, sample.leading(), sample.y, level), losses)
    )
    new, out_of_bag = np.average(fresh, axis=0, weights=weight), sample.mean(training)
    oob_variance = sample.standard_error(training) ** 2
    row_variance = np.maximum(
        oob_variance * _effective_rows(sample.weight, sample.size),
        np.average((fresh - new) ** 2, axis=0, weights=weight),
    )
    std_error = np.sqrt(oob_variance + row_variance / _effective_rows(weight, len(fresh)))
    worse = new - out_of_bag > np.maximum(_STANDARD_ERRORS * std_error, _MATERIAL * out_of_bag)
    return new.tolist(), out_of_bag.tolist(), worse.tolist()


def _effective_rows(weight: Floats | None, rows: int) -> float:
    return rows if weight is None else 1 / ((weight / weight.sum()) ** 2).sum()


def _moved(model: Model, X: Floats, weight: Floats | None, is_later: bool) -> tuple[Moved, ...]:
    """Time moves by its nature."""
    timed = {model.schema.column_names[j] for j in model.timed} if is_later else set()
    return tuple(each for each in find_moved(model.schema, model.sample, X, weight) if each.feature not in timed)


def _later(model: Model, X: Floats, weight: Floats | None) -> Finding | None:
    if not (model.clock and (share := np.average(model.clock.is_later(X), weights=weight))):
        return None
    kind = "later_classes" if model.estimand.is_probability else "later"
    return found(
        kind, share=share, mse=model.forward().mse.sum() / (1 if model.estimand.is_probability else model.outputs)
    )


def _share_outside(model: Model, X: Floats, weight: Floats | None) -> float:
    return float(np.average(model.novelty(Queries(X)) != 0, weights=weight))


def _concluded(
    faults: list[Finding], rows: int, outside: float, moved: tuple[Moved, ...], later: Finding | None
) -> list[Finding]:
    findings = [
        *faults,
        later or found("shifted" if faults else "not_worse"),
        found("outside", rows=rows, share=outside),
    ]
    if not moved:
        return [*findings, found("none_moved")]
    named = [each.feature for each in moved]
    return [
        *findings,
        found("moved", features=named),
        *(found("move", **each._asdict()) for each in moved[:_MOST_NAMED]),
    ]


def _as_blocks(
    figures: dict[str, tuple[str, str]], segments: Segments | None, verdict: tuple[str, ...]
) -> Iterable[str | Columns]:
    new, old = np.array(list(figures.values())).T
    yield {"estimated": np.array(list(figures)), "new data": new, "out of bag": old}
    if segments:
        yield segments._shown()
    yield " ".join(verdict)
