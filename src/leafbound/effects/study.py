"""The rows of a study, and the checks that a comparison can be made from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln
from scipy.stats import rankdata

from leafbound.features.schema import Schema
from leafbound.features.treatments import Treatment
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.spelling import counted
from leafbound.trees.sample import Sample

FEWEST_IN_ARM, FEWEST_UNITS = 2, 6
_ROWS_FOR_COPIES = 500
# A feature is a copy if chance would make any feature look like one this seldom.
_BY_CHANCE = 1e-5
_SAME_ORDER = 0.9999


@dataclass(frozen=True, eq=False)
class Study:
    """Every array is in the order of the sample, whose y is the outcome."""

    schema: Schema
    sample: Sample
    treatment: Treatment
    instrument: Treatment | None = None
    known: Floats | None = None  # the propensity of whichever of the two was assigned, if the user gave it

    @property
    def assigned(self) -> Treatment:
        """What is taken to be as good as random, given the features."""
        return self.instrument or self.treatment

    @property
    def outcome(self) -> Floats:
        return self.sample.y[:, 0]

    @property
    def is_yes_or_no(self) -> bool:
        """Whether an effect is a difference of two probabilities."""
        return not self.treatment.is_dose and bool(((self.outcome == 0) | (self.outcome == 1)).all())

    @property
    def compared(self) -> list[str]:
        """The name of each arm that is compared with the control. A dose has one, which is empty."""
        return self.treatment.arm_names[1:] or [""]

    def units_among(self, rows: Bools) -> int:
        return int(np.count_nonzero(np.diff(self.sample.unit[rows], prepend=-1)))


def check_study(study: Study) -> None:
    sample, unit = study.sample, study.sample.unit_name.removesuffix("s")
    if study.instrument and len(study.treatment.arms) > 2:
        raise ValueError("An instrument serves one comparison. Keep two arms of the treatment, or give it as a dose.")
    for title, given in _titled(study):
        for arm, name in enumerate(given.arm_names):
            if (count := study.units_among(given.values == arm)) < FEWEST_IN_ARM:
                raise ValueError(
                    f"The arm {name!r} of the {title} has only {counted(count, unit)}, so its error cannot be "
                    "measured. Merge it with another arm, or drop it."
                )
    if sample.unit_count < FEWEST_UNITS:
        raise ValueError(f"An effect needs at least {FEWEST_UNITS} {unit}s, and there are {sample.unit_count}.")


def check_features(study: Study) -> None:
    """Refuse a feature that gives away the treatment, the instrument or the outcome."""
    names, sample = study.schema.column_names, study.sample
    for title, given in _titled(study):
        for values in given.columns.T[len(given.arms) == 2 :]:
            copies = _same_order(sample.X, values) if given.is_dose else _separating(study, values > 0)
            if len(copies):
                raise ValueError(
                    f"The feature {names[copies[0]]!r} is the {title}, or decides it: rows that agree in it cannot be "
                    "compared. Leave it out of the features."
                )
    equal = np.flatnonzero((sample.X[:_ROWS_FOR_COPIES] == sample.y[:_ROWS_FOR_COPIES]).all(axis=0))
    for j in equal if sample.y_variance.any() else ():
        if not sample.level_counts[j] and np.array_equal(sample.X[:, j], study.outcome):
            raise ValueError(f"The feature {names[j]!r} is the outcome itself. Leave it out of the features.")


def _titled(study: Study) -> Iterator[tuple[str, Treatment]]:
    yield "treatment", study.treatment
    if study.instrument:
        yield "instrument", study.instrument


def _same_order(X: Floats, dose: Floats) -> Ints:
    if len(X) < 2 * FEWEST_UNITS:
        return np.empty(0, np.int64)
    rows = np.append(np.arange(min(len(X), _ROWS_FOR_COPIES)), [dose.argmin(), dose.argmax()])
    ranks = rankdata(np.nan_to_num(np.column_stack([X[rows], dose[rows]])), axis=0) - (len(rows) + 1) / 2
    sizes = np.linalg.norm(ranks, axis=0)
    return np.flatnonzero(np.abs(ranks[:, -1] @ ranks[:, :-1]) > _SAME_ORDER * sizes[-1] * sizes[:-1])


def _separating(study: Study, is_in: Bools) -> list[int]:
    """The features by which a cut, the gaps or a set of levels parts the rows in an arm from all the others."""
    sample, inside, outside = study.sample, study.units_among(is_in), study.units_among(~is_in)
    log_ways = gammaln(inside + outside + 1) - gammaln(inside + 1) - gammaln(outside + 1)

    def parts(j: int, most: int | None) -> bool:
        a, b = (sample.X[rows[:most], j] for rows in sides)
        if levels := sample.level_counts[j]:
            return levels * np.log(2) + np.log(sample.X.shape[1] / _BY_CHANCE) < log_ways and not np.isin(a, b).any()
        if np.isnan(a).all() or np.isnan(b).all():
            return not (np.isnan(a).any() and np.isnan(b).any())
        return bool(np.nanmax(a) < np.nanmin(b) or np.nanmax(b) < np.nanmin(a))

    sides = np.flatnonzero(is_in), np.flatnonzero(~is_in)
    is_telling = log_ways > np.log(2 * sample.X.shape[1] / _BY_CHANCE)
    return [j for j in range(sample.X.shape[1] * is_telling) if parts(j, _ROWS_FOR_COPIES) and parts(j, None)]
