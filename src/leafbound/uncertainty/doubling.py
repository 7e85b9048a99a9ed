"""How far a model's error fell when its rows last doubled, from refits to a part of them."""

from collections.abc import Callable

import numpy as np

from leafbound.constants.models import EXPONENTS, ROWS_FOR_TWO
from leafbound.learners.blend import Blend
from leafbound.learners.rivals import affordable_rows
from leafbound.runtime.arrays import Floats
from leafbound.trees.sample import TYPICAL_ROWS, Queries, Sample
from leafbound.uncertainty.estimated import gauged
from leafbound.uncertainty.risk import Fall, ratio

_FEWEST_UNITS = 2


def measure_fall(blend: Blend, refit: Callable[[Sample], Blend]) -> Fall:
    """Each refit predicts rows that it did not see, which the model itself predicts out of bag.

    Their difference in squared error is unbiased, and noisy. The squared distance between the two predictions reads no
    response, and would equal it if the model made the best use of its rows. The fall is the mean of the two.
    """
    sample = blend.plain.sample
    if sample.unit_count < 2 * _FEWEST_UNITS:
        return Fall(blend.oob_mse, blend.oob_mse)
    used = sample.head(2 * affordable_rows(sample), 2 * _FEWEST_UNITS)
    _, middle, end = used.fold_bounds(2)
    pairs = [(np.arange(middle, end), np.arange(middle)), (np.arange(middle), np.arange(middle, end))]
    pairs = pairs if end <= ROWS_FOR_TWO else pairs[:1]
    refits = [(refit(sample.take(taught)), judges) for taught, judges in pairs]
    theirs = np.concatenate([other.predict(Queries(sample.X[judges])) for other, judges in refits])
    ours, residuals = blend.predict(sample.leading(len(theirs))), blend.plain.estimand.residuals
    drops = residuals(theirs) ** 2 - residuals(ours) ** 2
    size = (np.maximum(sample.mean(drops) + blend.oob_excess(), 0) + sample.mean((theirs - ours) ** 2)) / 2
    last = _last_doubling(refits[0][0], blend) if end < sample.size else 1.0
    return Fall(last * size, last * sample.standard_error(drops))


def _last_doubling(small: Blend, whole: Blend) -> Floats:
    """Its part of the fall from the small sample to the whole, if the risk falls as n^−γ. Their gauges give γ."""
    growth = whole.plain.sample.unit_count / small.plain.sample.unit_count
    shrinkage = ratio(gauged_risk(small), gauged_risk(whole))
    exponent = np.clip(np.log(np.maximum(shrinkage, 1)) / np.log(growth), EXPONENTS[0], EXPONENTS[-1])
    return (2**exponent - 1) / (growth**exponent - 1)


def gauged_risk(blend: Blend) -> Floats:
    """The mean over typical rows, as the parts' own gauges have it."""
    sample = blend.plain.sample
    gauges, formula = gauged(blend, blend, sample.unit_count)
    sums = gauges(sample.leading(TYPICAL_ROWS))
    return sample.mean(formula.levelled(blend.plain.estimand, sums).risks(sums).of_centre)
