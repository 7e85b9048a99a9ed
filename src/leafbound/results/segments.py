"""A model's error and coverage in each segment of a table."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from leafbound.docstrings import documented
from leafbound.features.columns import Column
from leafbound.features.encoding import Feature, learn_feature
from leafbound.features.schema import Schema
from leafbound.features.tables import as_table
from leafbound.features.vectors import read_columns, response_name
from leafbound.plots.canvas import Axes
from leafbound.plots.diagnostics import draw_bars
from leafbound.results.tabular import Columns, Tabular
from leafbound.results.values import Cut, cut
from leafbound.runtime.arrays import Bools, Floats, Ints
from leafbound.spelling import figure, listing

RANGES, MOST_LEVELS = 5, 100
# A segment is short if it misses this many times the share allowed, which chance does to any segment this seldom.
_MATERIAL, _CHANCE = 1.25, 0.01


class Losses(NamedTuple):
    """Of each row, averaged over the outputs."""

    squared: Floats  # for classes, the Brier score
    missed: Floats  # by the interval for a new Y, or by the most probable class
    width: Floats | None = None  # of that interval


class By(NamedTuple):
    name: str
    cut: Cut


@documented
@dataclass(frozen=True, eq=False, repr=False)
class Segments(Tabular):
    """One entry for each segment. A regressor has `mse`, `coverage` and `width`, and a classifier the other two.

    The verdict names a segment whose interval misses a quarter more often than the level allows, if chance would do
    that to any segment less than once in a hundred times. Missing values have their own segment.

    Attributes
    ----------
    by
        The name of the column.
    segment
        A level, or a range that includes its upper end.
    rows
        The number of rows. The other figures are weighted means, as in `evaluate`.

    Examples
    --------
    >>> forest.evaluate(X_new, y_new, by=X_new[:, 1] > 0.5).segments.mse.shape
    (2,)
    """

    _rows_shown = 1000

    by: str
    segment: np.ndarray
    rows: Ints
    mse: Floats | None = None
    coverage: Floats | None = None
    width: Floats | None = None
    brier: Floats | None = None
    accuracy: Floats | None = None

    def spelled(self) -> dict[str, list[str]]:
        """The columns that follow `segment`, as text.

        Returns
        -------
        dict
            A list of texts for each column's heading.

        Examples
        --------
        >>> len(forest.evaluate(X_new, y_new, by=X_new[:, 1] > 0.5).segments.spelled())
        4
        """
        rmse = None if self.mse is None else np.sqrt(self.mse)
        figures = {"rmse": rmse, "coverage": self.coverage, "width": self.width}
        figures |= {"Brier score": self.brier, "accuracy": self.accuracy}
        return {"rows": [f"{count:,}" for count in self.rows]} | {
            name: [f"{value:.1%}" if name in ("coverage", "accuracy") else figure(value) for value in values]
            for name, values in figures.items()
            if values is not None
        }

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each segment's root mean square error, or its Brier score.

        Examples
        --------
        >>> ax = forest.evaluate(X_new, y_new, by=X_new[:, 1] > 0.5).segments.plot()
        """
        name, error = ("Brier score", np.asarray(self.brier)) if self.mse is None else ("rmse", np.sqrt(self.mse))
        return draw_bars(list(self.segment), error, error == error.max(), figure, name, self.by, ax)

    def _shown(self) -> Columns:
        return {f"by {self.by}": self.segment} | {name: np.array(cells) for name, cells in self.spelled().items()}


def read_by(by: Any, X: Any, schema: Schema, weight: Floats | None) -> By | None:
    """From a column of X, by name or position, or from one value for each row. Rows of weight zero are left out."""
    if by is None:
        return None
    table = as_table(X)
    names = table.names or schema.names
    keep = np.ones(table.shape[0], bool) if weight is None else weight / weight.max() > 0
    if not isinstance(by, str | int | np.integer):
        return by_values(by, keep)
    if by not in (names if isinstance(by, str) else range(len(names))):
        raise ValueError(f"by={by!r} is no column of X. Its columns are {listing(names)}.")
    position = names.index(by) if isinstance(by, str) else int(by)
    return _by_column(names[position], table.column(position, f"Column {names[position]!r}"), keep)


def by_values(by: Any, keep: Bools) -> By:
    """From one value for each row, of which those that `keep` marks are cut."""
    columns = read_columns(by, "by")
    if len(columns) != 1 or len(columns[0].missing) != len(keep):
        raise ValueError(f"by must name a column of X, or hold one value for each of its {len(keep):,} rows.")
    return _by_column(response_name(by) or "segment", columns[0], keep)


def _by_column(name: str, column: Column, keep: Bools) -> By:
    feature = learn_feature(name, column, keep)
    return by_feature(feature, feature.encode(column)[keep])


def by_feature(feature: Feature, x: Floats, levels: int = MOST_LEVELS, fewest_rows: int = 1) -> By:
    ranges = int(np.clip(len(x) // fewest_rows, 1, RANGES))
    return By(feature.name, cut(feature, x, ranges, levels, fewest_rows))


def measure_segments(by: By, losses: Losses, weight: Floats) -> Segments:
    part, labels = by.cut

    def mean(values: Floats) -> Floats:
        return np.bincount(part, weight * values) / np.bincount(part, weight)

    named = by.name, np.array(labels, object), np.bincount(part)
    if losses.width is None:
        return Segments(*named, brier=mean(losses.squared), accuracy=1 - mean(losses.missed))
    return Segments(*named, mean(losses.squared), 1 - mean(losses.missed), mean(losses.width))


def falling_short(by: By, losses: Losses, weight: Floats, level: float, unit_size: float) -> list[str]:
    """The segments whose intervals clearly cover less than `level`, the worst first.

    `unit_size` is the number of rows that are worth one independent row.
    """
    part, labels = by.cut
    total, allowed = np.bincount(part, weight), 1 - level
    missed = np.bincount(part, weight * losses.missed) / total
    units = total**2 / np.bincount(part, weight**2) / unit_size
    # The arcsine makes a share's variance 1/4n, and its tail nearly normal even for few rows.
    excess = 2 * np.sqrt(units) * (np.arcsin(np.sqrt(missed.clip(0, 1))) - np.arcsin(np.sqrt(allowed)))
    is_short = (excess > -ndtri(_CHANCE / len(labels))) & (missed > _MATERIAL * allowed)
    return [labels[k] for k in np.argsort(-missed, kind="stable") if is_short[k]]
