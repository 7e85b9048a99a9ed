"""The terms that each feature offers. None of them depends on the response."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from leafbound.constants import smooth as C
from leafbound.learners.smooth.terms import Curve, Expansion
from leafbound.runtime.arrays import Floats, Ints

# A slope is followed for this part of a feature's range past the data.
_REACH = 0.25
# An even split of the rows by a mark of this height has variance 1, as a line has.
_MARK = 2.0
# Larger values count as this, so that no range overflows.
_LARGEST = 1e307
_LEAST_VARIANCE = 1e-9


class Basis(NamedTuple):
    shared: Curve  # the plain ridge's columns, which have one prior variance for all features; the focused kernel's too
    own: list[Curve]  # each has a prior variance of its own
    scores: Curve  # the broad kernel's inputs


def feature_bases(X: Floats, level_counts: Ints, favoured: Ints) -> list[Basis]:
    """A basis for each feature that varies. Only the `favoured` features have terms of their own."""
    categories, numbers = int(np.sum(level_counts[favoured] > C.FEW_LEVELS)), int(np.sum(level_counts[favoured] == 0))
    most_levels = max(C.LEVEL_BUDGET // max(categories, 1), C.FEW_LEVELS)
    spline_columns = min(C.SPLINE_BUDGET // max(numbers, 1), C.SPLINE_COLUMNS)
    bases = []
    for feature, levels in enumerate(level_counts):
        own = feature in favoured
        if levels:
            basis = _category_basis(feature, X[:, feature], most_levels if own else C.SHARED_LEVELS)
        else:
            basis = _number_basis(feature, X[:, feature], spline_columns if own else 0)
        if basis:
            bases.append(basis if own else basis._replace(own=[]))
    return bases


def _category_basis(feature: int, codes: Floats, most: int) -> Basis | None:
    """Indicators of the commonest levels. All other levels, seen or not, are as one."""
    counts = np.bincount(codes.astype(np.int64))
    common = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))]
    if not len(common) or counts.max() == len(codes):
        return None
    knots = np.unique(common[:, None] + np.array([-1.0, 0.0, 1.0]))
    indicators = (np.append(knots, np.nan)[:, None] == common).astype(np.float64)
    if counts[common].sum() == len(codes):
        # No row speaks for an unseen level, so it is put at the mean of the others.
        indicators[~indicators.any(axis=1)] = counts[common] / len(codes)
    leading = _MARK * indicators[:, : min(C.SHARED_LEVELS, np.count_nonzero(counts) - 1)]
    shared, own, scores = (Curve(feature, knots, values) for values in (leading, indicators, _MARK * indicators))
    return Basis(shared, [own], scores)


def _number_basis(feature: int, x: Floats, spline_columns: int) -> Basis | None:
    """A line in the values, one in their normal scores if they are skewed, a spline, and a mark for missing cells."""
    ordered = observed_values(x)
    if not len(ordered):
        return None
    lowest, span, missing = ordered[0], ordered[-1] - ordered[0], len(ordered) < len(x)
    if not span:
        mark = Curve(feature, np.array([0.0, 1.0]), np.array([[0.0], [0.0], [_MARK]]))
        return Basis(mark, [mark], mark) if missing else None

    inner, mass = quantile_knots(ordered, C.KNOTS if spline_columns else C.FEW_KNOTS)
    # Where the offset dwarfs the range, rounding must not merge the outer knots with their neighbours.
    outer = np.nextafter([lowest - _REACH * span, ordered[-1] + _REACH * span], [-np.inf, np.inf])
    knots, unit = np.concatenate([outer[:1], inner, outer[1:]]), (ordered - lowest) / span
    line = ((knots - lowest) / span - unit.mean()) / unit.std()
    score = ndtri(np.cumsum(mass) - mass / 2)
    score = (score - mass @ score) / np.sqrt(mass @ (score - mass @ score) ** 2)
    scored = Expansion([Curve(0, inner, np.append(score, 0.0)[:, None])])(ordered[:, None])[:, 0]
    skewed = scored @ (unit - unit.mean()) < C.SKEWED_BELOW * len(unit) * unit.std() * scored.std()

    def term(values: Floats, marked: bool = False) -> Curve:
        """From values at all the knots, or at the inner ones and flat past them."""
        values = values.reshape(len(values), -1)
        table = np.zeros((len(knots) + 1, values.shape[1] + marked))
        flat_ends = np.concatenate([values[:1], values, values[-1:]])
        table[:-1, : values.shape[1]] = values if len(values) == len(knots) else flat_ends
        table[-1, -1] = _MARK * marked
        return Curve(feature, knots, table)

    own = [term(line), term(score)] if skewed else [term(line)]
    if spline_columns and len(inner) > 2:
        own.append(term(_spline(score if skewed else line[1:-1], mass, spline_columns)))
    if missing:
        own.append(Curve(feature, knots, np.append(np.zeros(len(knots)), _MARK)[:, None]))
    return Basis(term(score if skewed else line, missing), own, term(score, missing))


def observed_values(x: Floats) -> Floats:
    """In rising order."""
    ordered = np.sort(x)
    return ordered[: np.searchsorted(ordered, np.nan)].clip(-_LARGEST, _LARGEST)


def quantile_knots(ordered: Floats, most: int) -> tuple[Floats, Floats]:
    """Knots at quantiles that crowd towards the tails, and the share of the rows that each stands for."""
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) > most:
        even = np.linspace(0, 1, most)
        probability = (even + np.sin(even * np.pi / 2) ** 2) / 2
        distinct = np.unique(ordered[np.rint(probability * (len(ordered) - 1) + 1e-6).astype(np.int64)])
    below, through = np.searchsorted(ordered, distinct), np.searchsorted(ordered, distinct, "right")
    edges = np.concatenate([[0], (through[:-1] + below[1:]) / 2, [len(ordered)]])
    return distinct, np.diff(edges) / len(ordered)


def _spline(t: Floats, mass: Floats, most: int) -> Floats:
    """The leading principal components, at the knots t, of a random smooth curve less its best line."""
    root = np.sqrt(mass)
    lines = np.linalg.qr(np.column_stack([root, root * t]))[0]
    off_lines = np.eye(len(t)) - lines @ lines.T
    covariance = off_lines @ (np.abs(t[:, None] - t) ** C.SPLINE_POWER * np.outer(root, root)) @ off_lines
    variances, curves = np.linalg.eigh(covariance)
    count = min(most, len(t) - 2)
    variances = np.maximum(variances[-count:], _LEAST_VARIANCE)
    return curves[:, -count:] * np.sqrt(variances / variances.sum()) / root[:, None]
