"""The best linear summary of the effect: least squares of the scores on centred features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from leafbound.effects.assumptions import assumptions, overlap_faults
from leafbound.effects.averages import Effects, Entry, arm_label, effects, reach_of
from leafbound.effects.model import CausalModel
from leafbound.effects.terms import terms_of
from leafbound.runtime.arrays import Floats
from leafbound.runtime.limits import check_memory

_MOST_LEVELS, _MOST_TERMS, _UNITS_PER_TERM = 30, 500, 3
_COLLINEAR = 1e-7


def project(model: CausalModel, features: Sequence[int], level: float) -> Effects:
    sample, entries = model.study.sample, []
    names, Z, scales = _design(model, features)
    weight = sample.row_weights / sample.row_weights.sum()
    triangle: Any = np.linalg.qr(Z * np.sqrt(weight)[:, None], mode="r")
    if (is_idle := np.abs(triangle.diagonal()) < _COLLINEAR).any():
        raise ValueError(f"{names[is_idle.argmax()]!r} is constant, or follows from the terms before it. Leave it out.")
    inverse = np.linalg.inv(triangle)
    factors = Z @ (inverse @ inverse.T) * weight[:, None]
    for k in range(len(model.comparisons)):
        scores, average, arm = model.scores(k), model.average(k), arm_label(model, k)
        coefficients = scores.values @ factors
        left = (scores.values - Z @ coefficients) * np.sqrt(sample.unit_count / (sample.unit_count - len(names)))
        entries.append(Entry(arm, names[0], average, reach_of(model)))
        for name, coefficient, own, scale in list(zip(names, coefficients, factors.T, scales, strict=True))[1:]:
            slope = scores.with_error(coefficient / scale, own * left / scale, own / scale)
            entries.append(Entry(arm, name, slope.beside(average)))
    faults = (fault for k in range(len(model.comparisons)) for fault in overlap_faults(model, k))
    return effects(entries, level, findings=(*faults, *assumptions(model)))


def _design(model: CausalModel, features: Sequence[int]) -> tuple[list[str], Floats, Floats]:
    """The terms' names, their standardised columns, and the scales of those."""
    sample = model.study.sample
    most = min(_MOST_TERMS, sample.unit_count // _UNITS_PER_TERM)
    names, columns, scales = ["intercept"], [np.ones(sample.size)], [1.0]
    for name, values in (term for j in features for term in terms_of(model.study, j, _MOST_LEVELS)):
        if len(names) >= most:
            raise ValueError(f"{sample.unit_count:,} {sample.unit_name} allow {most:,} terms. Name fewer features.")
        check_memory(32 * sample.size * len(names), "This projection", "Name fewer features.")
        centred = values / 2 - sample.mean(values / 2)
        names.append(name)
        scales.append(2 * np.abs(centred).max() or 1.0)
        columns.append(centred / (scales[-1] / 2))
    return names, np.column_stack(columns), np.array(scales)
