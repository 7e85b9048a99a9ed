"""What the rules that cut by geometry read, and the cell that they carry down a tree."""

from typing import NamedTuple

import numpy as np

from leafbound.runtime.arrays import Floats, Ints, Seeds
from leafbound.runtime.kernels import step
from leafbound.trees.cells import NO_TWIN, Cell, Metric, whole_space
from leafbound.trees.forest import Splits
from leafbound.trees.randomness import random_bits

PARTITIONS = ("cart", "median", "mondrian", "grid")
CART, MEDIAN, MONDRIAN, GRID = range(4)
# A link is 2 × the parent's number, plus 1 for its right child.
ROOT = -1


class Geometry(NamedTuple):
    """A partition's settings, then one thread's working memory."""

    rule: int
    metric: Metric
    cell_sides: Floats  # (features,): a grid's spacing, or the mean gap between Mondrian cuts
    shift: bool
    max_extent: float  # `max_diameter`, as an extent
    spacing: Floats  # (features,): `cell_sides` as this tree uses them
    phase: Floats  # (features,): this tree's shift, as a part of the spacing
    cell: Cell
    cell_link: Ints  # (1,): the link that leads to `cell`
    depth: Ints  # (features,): the cuts on the way to `cell`
    links: Ints  # (splits,): the link that leads to each split
    before: Floats  # (splits, 2): its cell's ends in the column that it cuts
    times: Floats  # (splits,): when the Mondrian process made it
    low: Floats  # (features,): thresholds from low up to high are still worth trying at this node
    high: Floats
    refusals: Ints  # (features,): how often occupancy has refused a cut at this node


def allocate_geometry(
    partition: str, metric: Metric, cell_sides: Floats | None, shift: bool, max_diameter: float | None, most_leaves: int
) -> Geometry:
    features = len(metric.lower)
    return Geometry(
        rule=PARTITIONS.index(partition),
        metric=metric,
        cell_sides=np.full(features, np.inf) if cell_sides is None else np.array(cell_sides, np.float64),
        shift=bool(shift),
        max_extent=np.inf if max_diameter is None else float(np.power(max_diameter / metric.scale, 1 / metric.root)),
        spacing=np.empty(features),
        phase=np.empty(features),
        cell=whole_space(metric),
        cell_link=np.empty(1, np.int64),
        depth=np.empty(features, np.int64),
        links=np.empty(most_leaves, np.int64),
        before=np.empty((most_leaves, 2)),
        times=np.empty(most_leaves),
        low=np.empty(features),
        high=np.empty(features),
        refusals=np.empty(features, np.int64),
    )


@step
def uniform(random: Seeds) -> float:
    """A number in [0, 1)."""
    return np.int64(random_bits(random) >> np.uint64(11)) * 2.0**-53


@step
def begin_tree(geometry: Geometry, random: Seeds) -> None:
    """Open the cell to the whole space, and draw the tree's shift."""
    geometry.cell_link[0] = ROOT
    for column in range(len(geometry.cell.low)):
        geometry.cell.low[column], geometry.cell.high[column] = -np.inf, np.inf
    for j in range(len(geometry.phase)):
        spacing, phase = geometry.cell_sides[j], uniform(random) if geometry.shift else 0.0
        if geometry.metric.level_counts[j]:
            # All levels are 1 apart, so a tree parts them all or none: as often as it would part two numbers.
            parted = spacing * (phase if geometry.shift else 1.0) < 1
            spacing, phase = min(spacing, 1.0) if parted else np.inf, 0.5
        geometry.spacing[j], geometry.phase[j], geometry.depth[j] = spacing, phase, 0


@step
def enter(geometry: Geometry, splits: Splits, link: int) -> None:
    """Move the cell to the node at the end of `link`: up to its parent, then down one cut."""
    cell, at, parent = geometry.cell, geometry.cell_link[0], link >> 1
    while at != geometry.links[parent]:
        column = splits[at >> 1]["column"]
        cell.low[column], cell.high[column] = geometry.before[at >> 1, 0], geometry.before[at >> 1, 1]
        geometry.depth[geometry.metric.feature[column]] -= 1
        at = geometry.links[at >> 1]
    column, threshold = splits[parent]["column"], splits[parent]["threshold"]
    geometry.before[parent, 0], geometry.before[parent, 1] = cell.low[column], cell.high[column]
    geometry.depth[geometry.metric.feature[column]] += 1
    if link & 1:
        cell.low[column] = threshold
    else:
        cell.high[column] = threshold
    geometry.cell_link[0] = link


@step
def span(geometry: Geometry, j: int) -> tuple[float, float]:
    """The cell's ends along feature j. Missing values lie one domain's width below the domain."""
    metric, cell = geometry.metric, geometry.cell
    low, high, twin = cell.low[j], cell.high[j], metric.twin[j]
    if metric.level_counts[j]:
        return max(low + 0.5, 0.0), min(high - 0.5, metric.level_counts[j] - 1.0)
    lower, upper = metric.lower[j], metric.upper[j]
    if twin == NO_TWIN:
        return max(low, lower), min(high, upper)
    top = min(high, cell.high[twin], upper)
    if low == -np.inf and cell.high[twin] == np.inf:
        return lower - (upper - lower if upper > lower else 1.0), top
    return max(low, cell.low[twin], lower), top
