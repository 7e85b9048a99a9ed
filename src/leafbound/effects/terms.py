"""Features as the columns of a linear model."""

from collections.abc import Iterator

import numpy as np

from leafbound.effects.study import Study
from leafbound.results.values import MISSING, RARER, commonest, spelled
from leafbound.runtime.arrays import Floats


def terms_of(
    study: Study, j: int, levels: int, fewest_rows: int = 1, every_level: bool = False
) -> Iterator[tuple[str, Floats]]:
    """A number as it is, with its gaps at its mean and marked; or the commonest levels, each against the first."""
    feature, x = study.schema.features[j], study.sample.X[:, j]
    if study.sample.level_counts[j]:
        common = commonest(np.bincount(x.astype(np.int64)), levels, fewest_rows)
        shown = np.sort(common[not every_level or len(common) == 2 :]).astype(float)
        for code, label in zip(shown, spelled(feature, shown), strict=True):
            yield f"{feature.name} = {label}", (x == code).astype(float)
        if len(common) and not (is_common := np.isin(x, common)).all():
            yield f"{feature.name} = {RARER}", (~is_common).astype(float)
    elif not (is_missing := np.isnan(x)).all():
        yield feature.name, np.where(is_missing, study.sample.columns.mean[j], x)
        if is_missing.any():
            yield f"{feature.name} = {MISSING}", is_missing.astype(float)
