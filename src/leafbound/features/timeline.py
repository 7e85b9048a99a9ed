"""When each training row happened."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from leafbound.features.encoding import learn_feature
from leafbound.features.schema import Schema
from leafbound.features.vectors import read_columns
from leafbound.runtime.arrays import Floats, Ints


class Timeline(NamedTuple):
    times: Floats  # one for each row; NaN where it is not known
    column: int | None  # the feature that holds them, and so tells how late a query is

    def of(self, rows: Ints | slice) -> "Timeline":
        return Timeline(self.times[rows], self.column)


def read_timeline(time: Any, schema: Schema, matrix: Floats) -> Timeline | None:
    """From a feature's name or position, or one value for each row. By default, from the date that runs latest."""
    if time is None:
        dates = [j for j in schema.dates if not np.isnan(matrix[:, j]).all()]
        time = max(dates, key=lambda j: np.nanmedian(matrix[:, j]), default=None)
        if time is None:
            return None
    if isinstance(time, str | Integral):
        column = schema.index(time if isinstance(time, str) else int(time))
        feature, times = schema.features[column], matrix[:, column]
    else:
        columns, column = read_columns(time, "time"), None
        if len(columns) != 1 or len(columns[0].missing) != len(matrix):
            raise ValueError(f"time must name a column of X, or hold one value for each of its {len(matrix):,} rows.")
        feature = learn_feature("time", columns[0], np.ones(len(matrix), bool))
        times = feature.encode(columns[0])
    if feature.kind == "category" and not feature.ordered:
        raise ValueError(f"The time, {feature.name!r}, holds text that has no order. Convert it to dates or numbers.")
    return Timeline(times, column)
