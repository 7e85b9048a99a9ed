"""Columns that look like the labels of groups. Only the user knows whether new rows will come from new groups."""

from dataclasses import dataclass

import numpy as np

from leafbound.features.names import is_named_like_id
from leafbound.features.repeats import row_hashes
from leafbound.features.schema import Schema
from leafbound.runtime.arrays import Floats

_MOST_VARYING = 3
_MOST_PAIRS = 2_000


@dataclass(frozen=True)
class Grouping:
    """Rows that agree in all of `columns` form `groups` groups."""

    columns: list[str]
    groups: int


def likely_groups(schema: Schema, X: Floats) -> Grouping | None:
    """Features whose values repeat in small clusters, if any."""
    X = X[:, : len(schema.features)]
    return _by_label(schema, X) or _by_repeated_values(schema.names, X)


def _by_label(schema: Schema, X: Floats) -> Grouping | None:
    """An ID that repeats, or else a category with many levels of few rows each."""
    named, unnamed = [], []
    for feature, values in zip(schema.features, X.T, strict=True):
        identifies = is_named_like_id(feature.name)
        if not (feature.levels or (identifies and not (values % 1 > 0).any())):
            continue
        missing = np.isnan(values) | (values == feature.code_of(None) if feature.levels else False)
        if missing.sum() < len(X) / 10:
            groups = len(np.unique(values))
            if identifies and 10 <= groups < 0.9 * len(X) and len(X) <= groups**2 * 10:
                named.append(Grouping([feature.name], groups))
            elif groups >= 50 and 1.5 <= len(X) / groups <= 10:
                unnamed.append(Grouping([feature.name], groups))
    return max(named or unnamed, key=lambda grouping: grouping.groups, default=None)


def _by_repeated_values(names: list[str], X: Floats) -> Grouping | None:
    """All columns but a few, if together they repeat far more than chance would have them."""
    if len(names) < 2 or len(X) < 20:
        return None
    varying = _varying_columns(X, min(_MOST_VARYING, (len(names) - 1) // 2))
    kept = [j for j in range(len(names)) if j not in varying]
    shared = X[:, kept]
    sizes = np.unique(row_hashes(shared), return_counts=True)[1]
    clustered = sizes[(sizes > 1) & (sizes <= max(20, len(X) // 10))].sum()
    if len(sizes) < 10 or clustered < len(X) / 2:
        return None
    # Discrete features repeat by chance, and go on doing so when each column is shuffled by itself.
    # Correlated ones repeat more than that, so some column must also take many values.
    shuffled = row_hashes(np.random.default_rng(0).permuted(shared, axis=0))
    if len(np.unique(shuffled)) < 0.8 * len(X) or all(len(np.unique(x)) < min(20, len(sizes)) for x in shared.T):
        return None
    return Grouping([names[j] for j in kept], len(sizes))


def _varying_columns(X: Floats, most: int) -> set[int]:
    """The columns, `most` at most, in which nearly equal rows often differ.

    Deal the columns into most + 1 bands. Two rows that differ in `most` columns or fewer agree in some
    whole band, so sorting by each band's hash brings such pairs together.
    """
    differences = []
    for band in range(most + 1):
        hashes = row_hashes(X[:, band :: most + 1])
        order = np.argsort(hashes)
        ties = np.flatnonzero(np.diff(hashes[order]) == 0)
        ties = ties[:: len(ties) // _MOST_PAIRS + 1]
        first, second = order[ties], order[ties + 1]
        differs = X[first].view(np.uint64) != X[second].view(np.uint64)
        differences.append(differs[differs.sum(axis=1) <= most])
    near = np.concatenate(differences)
    counts = near.sum(axis=0)
    return {int(position) for position in np.argsort(-counts)[:most] if counts[position] > len(near) / 3}
